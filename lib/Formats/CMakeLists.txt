dtf_library(Formats
  SOURCES Bundle.cpp Npy.cpp Npz.cpp TensorConversion.cpp TensorEncoding.cpp TensorText.cpp
          CInterface.cpp Crc32c.cpp DataTypes.cpp Rows.cpp Weights.cpp
          Checkpoints/Folder.cpp Checkpoints/Index.cpp Checkpoints/Part.cpp Checkpoints/Read.cpp
          Checkpoints/Strings.cpp Checkpoints/Write.cpp
          Events/Graph.cpp Events/Summaries.cpp Events/Writer.cpp
  LINKS dtf::Support dtf::Proto absl::strings ${LevelDb} PkgConfig::Zip)
