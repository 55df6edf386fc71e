#ifndef DTF_FORMATS_WEIGHTS_H
#define DTF_FORMATS_WEIGHTS_H

#include "dtf/Support/Tensor.h"

#include <map>

namespace dtf {

/// The large constants of an `.mlir` file: an `.npz` whose arrays are named by their contents.
class WeightArchive {
public:
  static Result<WeightArchive> read(const std::string &path);
  Result<std::string> encode() const;

  /// Returns the name.
  std::string add(const Tensor &value);
  /// Fails unless the array has the type, and the contents that its name stands for.
  Result<Tensor> find(const std::string &name, const TensorType &type) const;
  bool empty() const { return arrays.empty(); }

private:
  std::map<std::string, Tensor> arrays;
};

} // namespace dtf

#endif // DTF_FORMATS_WEIGHTS_H
