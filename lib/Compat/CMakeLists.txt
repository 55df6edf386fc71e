dtf_protobuf(generated tensorflow_master)
dtf_library(Compat
  SOURCES ${generated} CallThreads.cpp GraphSession.cpp Master.cpp Tensors.cpp
  LINKS dtf::Runtime)
