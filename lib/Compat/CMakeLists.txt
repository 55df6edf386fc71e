dtf_protobuf(generated tensorflow_master)
dtf_library(Compat
  SOURCES ${generated} CanonicalGraph.cpp CheckpointAudit.cpp GraphSession.cpp
          Master.cpp PeerProcess.cpp QueueRanks.cpp RenamedSession.cpp StandIns.cpp
          StepTrace.cpp Script/Callbacks.cpp Script/Messages.cpp Script/StepServer.cpp
  LINKS dtf::Runtime)
