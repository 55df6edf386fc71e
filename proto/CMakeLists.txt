dtf_protobuf(sources program)
dtf_protobuf(sources protocol)
dtf_library(Proto SOURCES ${sources} LINKS protobuf::libprotobuf)

dtf_protobuf(tensorflowSources tensorflow)
dtf_library(TensorFlowProto SOURCES ${tensorflowSources} LINKS protobuf::libprotobuf)
