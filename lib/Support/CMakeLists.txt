dtf_library(Support
  SOURCES Buffer.cpp CacheFolder.cpp CarryPattern.cpp Cluster.cpp CompileOptions.cpp ControlGroups.cpp CudaFolders.cpp
          DeviceName.cpp Document.cpp ElementType.cpp FileLog.cpp Files.cpp Flags.cpp Hash.cpp HugePages.cpp
          InstructionSet.cpp LargeFiles.cpp MemoryLimit.cpp OnDemandThreads.cpp OptionValues.cpp
          SourceFile.cpp StoredBytes.cpp Tensor.cpp Text.cpp Window.cpp CacheSlot.cpp
  LINKS absl::inlined_vector absl::strings nlohmann_json::nlohmann_json OpenSSL::Crypto
        PkgConfig::XxHash PkgConfig::Yaml ${CMAKE_DL_LIBS})
set_source_files_properties(Flags.cpp PROPERTIES
  COMPILE_DEFINITIONS DTF_VERSION="${PROJECT_VERSION}")
