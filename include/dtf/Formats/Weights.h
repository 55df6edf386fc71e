#ifndef DTF_FORMATS_WEIGHTS_H
#define DTF_FORMATS_WEIGHTS_H

#include "dtf/Formats/NumPy.h"

#include <map>

namespace dtf {

/// The large constants of an `.mlir` file: an `.npz` whose arrays are named by their contents.
class WeightArchive {
public:
  Result<std::string> encode() const;

  /// Returns the name.
  std::string add(const Tensor &value);
  bool empty() const { return arrays.empty(); }

private:
  std::map<std::string, Tensor> arrays;
};

/// Reads such an archive. It fails unless the array has the type, and the contents that its name
/// stands for.
Result<NpzFile::Array> readWeights(const NpzFile &archive, const std::string &name,
                                   const TensorType &type);

} // namespace dtf

#endif // DTF_FORMATS_WEIGHTS_H
