#include "dtf/Formats/CInterface.h"

#include <algorithm>

namespace dtf {

Result<Tensor> copyFromC(const dtf_tensor &view) {
  ElementType element = elementTypeNumbered(view.element).value_or(ElementType::None);
  if (!isBytes(element) && element != ElementType::String)
    return invalidArgument(view.element, " is not a dtf_element");
  if (view.rank < 0 || (view.rank > 0 && !view.dims))
    return invalidArgument("the tensor has rank ", view.rank, view.dims ? "" : " and no dims");
  DTF_ASSIGN(Tensor tensor, Tensor::allocate(element, Shape(view.dims, view.dims + view.rank)));
  if (tensor.size() == 0)
    return tensor;
  if (!view.data)
    return invalidArgument("the tensor is ", tensor.tensorType().str(), ", but has no data");

  if (element == ElementType::String) {
    const auto *from = static_cast<const dtf_string *>(view.data);
    for (TensorString &text : tensor.values<TensorString>()) {
      if (!from->data && from->size > 0)
        return invalidArgument("a string has ", from->size, " bytes, but no data");
      text = std::string_view(from->data, from->size);
      ++from;
    }
  } else if (element == ElementType::Bool) {
    // Kernels count on 0 and 1, where C takes any byte.
    std::ranges::transform(std::span(static_cast<const uint8_t *>(view.data), tensor.size()),
                           tensor.values<bool>().begin(), [](uint8_t byte) { return byte != 0; });
  } else {
    copyElements(element, tensor.data(), static_cast<const std::byte *>(view.data), tensor.size());
  }
  return tensor;
}

dtf_tensor viewForC(const Tensor &tensor, std::vector<dtf_string> &strings) {
  dtf_tensor view{static_cast<int32_t>(tensor.type()), static_cast<int32_t>(tensor.rank()),
                  tensor.shape().data(), tensor.data()};
  if (tensor.type() != ElementType::String)
    return view;
  strings.clear();
  for (const TensorString &text : tensor.values<TensorString>())
    strings.push_back({text.data(), text.size()});
  view.data = strings.data();
  return view;
}

dtf_tensor viewForC(const TensorType &type) {
  return {static_cast<int32_t>(type.element), static_cast<int32_t>(type.dims.size()),
          type.dims.data(), nullptr};
}

} // namespace dtf
