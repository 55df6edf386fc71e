"""Public models as Optimum exports them, which is done once, into $DTF_MODELS."""

import os
import subprocess
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

FOLDER = Path(os.environ.get("DTF_MODELS", Path.home() / ".cache/dtf-models"))
Feeds = dict[str, NDArray[Any]]
_rng = np.random.default_rng(0)


def text(batch: int, length: int) -> Feeds:
    ids = _rng.integers(1000, 20000, (batch, length))
    return {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}


def signal(name: str, *shape: int) -> Feeds:
    return {name: _rng.standard_normal(shape, np.float32)}


class Model(NamedTuple):
    name: str
    repository: str
    # Empty if the repository has the file already.
    task: str
    feeds: Feeds
    file: str = "model.onnx"

    def path(self) -> Path:
        if (path := FOLDER / self.name / self.file).exists():
            return path
        if not self.task:
            hf_hub_download(self.repository, self.file, local_dir=FOLDER / self.name)
        else:
            source = [f"--model={self.repository}", f"--task={self.task}"]
            subprocess.run(["optimum-cli", "export", "onnx", *source, path.parent], check=True)
        return path


class Quantized(Model):
    """A model as ONNX Runtime's static quantizer rewrites it."""

    def path(self) -> Path:
        from onnxruntime import quantization

        if not (path := FOLDER / self.name / self.file).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            samples = iter([self.feeds])
            quantization.quantize_static(
                Model(self.name.removesuffix("_int8"), *self[1:]).path(),
                path,
                SimpleNamespace(get_next=lambda: next(samples, None)),
                per_channel=True,
                activation_type=quantization.QuantType.QUInt8,
            )
        return path


IMAGE = signal("pixel_values", 1, 3, 224, 224)
BERT = Model("bert", "google-bert/bert-base-uncased", "feature-extraction", text(1, 128))
MINILM = Model("minilm", "Xenova/all-MiniLM-L6-v2", "", text(8, 64), "onnx/model.onnx")
MINILM_INT8 = MINILM._replace(name="minilm_int8", file="onnx/model_quantized.onnx")
RESNET = Model("resnet50", "microsoft/resnet-50", "image-classification", IMAGE)
QUANTIZED = [MINILM_INT8, Quantized("resnet50_int8", *RESNET[1:])]
ENCODERS = [
    MINILM,
    BERT,
    Model("vit", "google/vit-base-patch16-224", "image-classification", IMAGE),
    RESNET,
    Model(
        "whisper_encoder",
        "openai/whisper-tiny",
        "automatic-speech-recognition",
        signal("input_features", 1, 80, 3000),
        "encoder_model.onnx",
    ),
    Model(
        "wav2vec2",
        "facebook/wav2vec2-base-960h",
        "automatic-speech-recognition",
        signal("input_values", 1, 32000),
    ),
]
DECODERS = [
    Model("smollm2", "HuggingFaceTB/SmolLM2-135M-Instruct", "text-generation-with-past", {}),
    Model("gpt2", "distilbert/distilgpt2", "text-generation-with-past", {}),
]
