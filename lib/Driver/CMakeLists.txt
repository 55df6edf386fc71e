set(run
  Administer.cpp Calibrate.cpp ChildCompiler.cpp DeviceSurvey.cpp Feeder.cpp LoadedProgram.cpp
  LocalCluster.cpp Prediction.cpp Probes.cpp Profiler.cpp Results.cpp RunFlags.cpp RunProgram.cpp
  Serve.cpp Signals.cpp Terminal.cpp)
list(TRANSFORM run PREPEND Run/)

dtf_protobuf_user(Driver
  SOURCES CompileCache.cpp CompileCommand.cpp CompilerLibrary.cpp FeedShapes.cpp InputFiles.cpp
          Process.cpp ProgramFile.cpp RunCommand.cpp Scheduler.cpp SharedFlags.cpp
          TranslateCommand.cpp ${run}
  LINKS absl::synchronization dtf::Compat dtf::Planner dtf::Training)

# It is apart, so that the other tools need none of the libraries for serving.
dtf_library(ServeDriver
  SOURCES Serve/ProgramWatch.cpp Serve/ServeCommand.cpp Serve/ServeFlags.cpp Serve/Snapshots.cpp
  LINKS dtf::Driver dtf::Serving)
