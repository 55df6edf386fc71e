#ifndef DTF_FORMATS_ROWS_H
#define DTF_FORMATS_ROWS_H

#include "dtf/Support/LargeFiles.h"
#include "dtf/Support/Tensor.h"

namespace dtf {

/// An array that is taken row by row, from memory or from a file that is never loaded whole.
class Rows {
public:
  explicit Rows(Tensor all) : whole(all.tensorType()), loaded(std::move(all)) {}
  /// An `.npy` of strings or in Fortran order is loaded, since its rows are not stored as they are
  /// used.
  static Result<Rows> openNpy(const std::string &path);

  const TensorType &type() const { return whole; }
  /// Stacks the rows at `indices`, which must be in range.
  Result<Tensor> take(std::span<const int64_t> indices) const;
  Result<Tensor> all() const;

private:
  Rows(TensorType type, InputFile file, uint64_t offset)
      : whole(std::move(type)), file(std::make_shared<InputFile>(std::move(file))), offset(offset) {
  }

  TensorType whole;
  Tensor loaded;
  std::shared_ptr<const InputFile> file;
  uint64_t offset = 0;
};

} // namespace dtf

#endif // DTF_FORMATS_ROWS_H
