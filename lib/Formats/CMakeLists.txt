dtf_library(Formats
  SOURCES Bundle.cpp Npy.cpp Npz.cpp TensorConversion.cpp TensorEncoding.cpp TensorText.cpp
          Weights.cpp
  LINKS dtf::Support dtf::Proto PkgConfig::Zip)
