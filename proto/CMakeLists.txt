dtf_protobuf(sources program)
dtf_protobuf(sources control)
dtf_protobuf(sources protocol)
dtf_protobuf(sources tensorflow_logs)
dtf_library(Proto SOURCES ${sources} LINKS protobuf::libprotobuf)

dtf_protobuf(tensorflowSources tensorflow)
dtf_protobuf(tensorflowSources tensorflow_models)
dtf_library(TensorFlowProto SOURCES ${tensorflowSources} LINKS protobuf::libprotobuf)

dtf_protobuf(onnxSources onnx)
dtf_library(OnnxProto SOURCES ${onnxSources} LINKS protobuf::libprotobuf)

dtf_protobuf(inferenceSources inference)
dtf_library(InferenceProto SOURCES ${inferenceSources} LINKS protobuf::libprotobuf)
