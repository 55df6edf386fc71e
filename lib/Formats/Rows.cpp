#include "dtf/Formats/Rows.h"

#include "dtf/Formats/NumPy.h"
#include "dtf/Support/Files.h"

namespace dtf {

Result<Rows> Rows::openNpy(const std::string &path) {
  constexpr uint64_t maxHeaderBytes = 1 << 16;
  // A pipe has no size, and can be read only once.
  if (isRegularFile(path)) {
    DTF_ASSIGN(InputFile file, InputFile::open(path));
    std::string start(std::min(file.size(), maxHeaderBytes), '\0');
    DTF_TRY(file.read(0, start.data(), start.size()));
    std::optional<NpyLayout> layout = findPlainLayout(start);
    if (layout &&
        product(layout->type.dims) * sizeOf(layout->type.element) <= file.size() - layout->offset)
      return Rows(layout->type, std::move(file), layout->offset);
  }
  DTF_ASSIGN(std::string bytes, readFile(path));
  DTF_ASSIGN(Tensor all, decodeNpy(bytes).within(path));
  return Rows(all);
}

Result<Tensor> Rows::all() const {
  if (!file)
    return loaded;
  DTF_ASSIGN(Tensor tensor, Tensor::allocate(whole.element, whole.dims));
  DTF_TRY(file->read(offset, tensor.data(), tensor.byteSize()));
  return tensor;
}

Result<Tensor> Rows::take(std::span<const int64_t> indices) const {
  Shape shape = whole.dims;
  shape[0] = std::ssize(indices);
  DTF_ASSIGN(Tensor batch, Tensor::allocate(whole.element, shape));
  int64_t rowSize = product(std::span(shape).subspan(1));
  size_t rowBytes = rowSize * sizeOf(whole.element);
  std::byte *to = batch.data();
  for (int64_t index : indices) {
    if (file)
      DTF_TRY(file->read(offset + (index * rowBytes), to, rowBytes));
    else
      copyElements(whole.element, to, loaded.data() + (index * rowBytes), rowSize);
    to += rowBytes;
  }
  return batch;
}

} // namespace dtf
