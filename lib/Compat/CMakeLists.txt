dtf_protobuf(generated tensorflow_master)
dtf_library(Compat
  SOURCES ${generated} CanonicalGraph.cpp CheckpointAudit.cpp GraphSession.cpp
          Master.cpp PeerProcess.cpp
  LINKS dtf::Runtime)
