dtf_library(Driver
  SOURCES CompileCache.cpp CompileCommand.cpp CompilerLibrary.cpp Entries.cpp Process.cpp
          RunCommand.cpp Scheduler.cpp SharedFlags.cpp TranslateCommand.cpp
          Run/Administer.cpp Run/Calibrate.cpp Run/Probes.cpp Run/ChildCompiler.cpp Run/DeviceSurvey.cpp Run/Feeder.cpp
          Run/LoadedProgram.cpp Run/LocalCluster.cpp
          Run/Profiler.cpp Run/Restore.cpp Run/Results.cpp Run/RunFlags.cpp Run/RunProgram.cpp Run/Serve.cpp
          Run/Signals.cpp Run/Terminal.cpp
  LINKS absl::synchronization dtf::Compat dtf::Planner dtf::Training)
