dtf_library(Training
  SOURCES Attempt.cpp Batches.cpp Checkpointer.cpp Job.cpp Preparation.cpp Quorum.cpp Restore.cpp
          Roster.cpp SavedState.cpp StateClient.cpp Supervisor.cpp
  LINKS dtf::Runtime)
