dtf_tablegen(generated Target/Instructions.td Formats/Instructions.h.inc -gen-instruction-decls)
dtf_protobuf_user(Formats
  SOURCES Bundle.cpp CInterface.cpp Crc32c.cpp DataTypes.cpp Entries.cpp Npy.cpp Npz.cpp Rows.cpp
          SavedItems.cpp TensorConversion.cpp TensorEncoding.cpp TensorProto.cpp TensorText.cpp
          Weights.cpp WholeBundle.cpp WireTensors.cpp
          Checkpoints/Excerpt.cpp
          Checkpoints/Folder.cpp Checkpoints/Index.cpp Checkpoints/Listing.cpp Checkpoints/Names.cpp
          Checkpoints/Part.cpp Checkpoints/Read.cpp Checkpoints/Strings.cpp Checkpoints/Write.cpp
          Events/Graph.cpp Events/Media.cpp Events/Summaries.cpp Events/Writer.cpp
          Images/Image.cpp Images/Jpeg.cpp Images/Png.cpp
          Records/ByteStream.cpp Records/Csv.cpp Records/ExampleParser.cpp Records/FeatureValues.cpp
          Records/MatchFiles.cpp Records/RecordReader.cpp Records/Values.cpp
          Instructions.cpp ${generated}
  LINKS dtf::Support dtf::Proto absl::strings ${DTF_SHARED_LEVELDB} PkgConfig::Zip
        absl::flat_hash_map PkgConfig::Jpeg PkgConfig::Png ZLIB::ZLIB)
