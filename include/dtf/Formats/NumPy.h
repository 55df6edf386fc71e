#ifndef DTF_FORMATS_NUMPY_H
#define DTF_FORMATS_NUMPY_H

// NumPy's .npy and .npz files.

#include "dtf/Support/Tensor.h"

struct zip;

namespace dtf {

struct NamedTensor {
  std::string name;
  Tensor value;
};

/// Reads either byte order and either axis order. Unicode arrays become UTF-8 strings.
Result<Tensor> decodeNpy(std::string_view bytes);

std::optional<size_t> findRank(std::string_view start);

struct NpyLayout {
  TensorType type;
  uint64_t offset;
};
/// From the start of a file: where its elements are, if they are stored just as a tensor holds
/// them.
std::optional<NpyLayout> findPlainLayout(std::string_view start);

/// Writes bf16 as float32 and strings as an `S` array. NumPy drops trailing NULs from those, so if
/// a string has one, all must be of one length, and become a `V` array.
Result<std::string> encodeNpy(const Tensor &tensor);

struct NpzArray {
  std::string name;
  Result<Tensor> value;
  /// Its header may tell this even if its elements cannot be read.
  std::optional<size_t> rank;
};
/// An array that cannot be read does not fail the others.
Result<std::vector<NpzArray>> decodeEachOfNpz(std::string_view bytes);
Result<std::vector<NamedTensor>> decodeNpz(std::string_view bytes);
Result<std::string> encodeNpz(const std::vector<NamedTensor> &tensors);

/// An `.npz` on the disk, of which one thread reads one array at a time.
class NpzFile {
public:
  struct Array {
    Tensor value;
    /// The offset after it. Its elements are just before that, unless they had to be converted.
    uint64_t end = 0;
  };

  static Result<NpzFile> open(const std::string &path);
  Result<Array> read(const std::string &name) const;

private:
  /// The archive owns it.
  std::FILE *file = nullptr;
  std::shared_ptr<zip> archive;
};

} // namespace dtf

#endif // DTF_FORMATS_NUMPY_H
