"""An ONNX model for MLServer, which serving.py starts."""

from typing import Any

import onnxruntime
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceResponse, ResponseOutput


class OnnxModel(MLModel):  # type: ignore[misc]
    async def load(self) -> bool:
        onnxruntime.disable_telemetry_events()
        self.session = onnxruntime.InferenceSession(self.settings.parameters.uri)
        return True

    async def predict(self, request: Any) -> Any:
        feeds = {each.name: NumpyCodec.decode_input(each) for each in request.inputs}
        y = self.session.run(None, feeds)[0]
        output = ResponseOutput(name="y", shape=y.shape, datatype="FP32", data=y.ravel().tolist())
        return InferenceResponse(model_name=self.name, outputs=[output])
