dtf_protobuf_user(Training
  SOURCES Archive.cpp Attempt.cpp Batches.cpp Checkpointer.cpp Freeze.cpp Halting.cpp Hosting.cpp
          Job.cpp Joining.cpp Leaving.cpp Preparation.cpp ProgramState.cpp Quorum.cpp Restore.cpp Roster.cpp
          SavedState.cpp StateClient.cpp Stepper.cpp SummaryLog.cpp Supervisor.cpp WholeVariable.cpp
          WorkerRecord.cpp
  LINKS dtf::Runtime)
