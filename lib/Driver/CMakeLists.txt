dtf_library(Driver
  SOURCES CompileCache.cpp CompileCommand.cpp CompilerLibrary.cpp Entries.cpp Process.cpp
          RunCommand.cpp SharedFlags.cpp TranslateCommand.cpp
  LINKS dtf::Runtime)
