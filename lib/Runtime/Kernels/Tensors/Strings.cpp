#include "../Kernels.h"

#include <cstdio>

namespace dtf {

template <typename T>
static TensorString format(const std::string &pattern, T value) {
  TensorString text(std::snprintf(nullptr, 0, pattern.c_str(), value), '\0');
  std::snprintf(text.data(), text.size() + 1, pattern.c_str(), value);
  return text;
}

/// The dialect has checked that the pattern is one conversion, which suits the type.
Result<KernelPointer> createKernel(const KernelSetup &, const instr::ToString &attributes) {
  std::string pattern = attributes.format;
  std::string stem = pattern.substr(0, pattern.size() - 1);
  return makeKernel(Effort::PerElement, [pattern, stem](const Call &call) -> Status {
    const Tensor &input = call.input(0);
    DTF_TRY(call.allocateOutput(0, input.shape()));
    visitPlain(input.type(), [&]<typename T>(T) {
      std::ranges::transform(input.values<T>(), call.output(0).values<TensorString>().begin(),
                             [&](T value) {
                               if constexpr (std::is_same_v<T, bool>)
                                 return format(pattern, value ? "true" : "false");
                               else if constexpr (std::is_unsigned_v<T>)
                                 return format(stem + "lu", static_cast<unsigned long>(value));
                               else if constexpr (std::is_integral_v<T>)
                                 return format(stem + "ld", static_cast<long>(value));
                               else
                                 return format(pattern, static_cast<double>(value));
                             });
    });
    return {};
  });
}

static Status joinStrings(const Call &call) {
  Shape shape;
  for (size_t i = 0; i < call.numInputs(); ++i) {
    const Shape &own = call.input(i).shape();
    if (!own.empty() && !shape.empty() && own != shape)
      return invalidArgument("cannot join the shapes ", formatShape(shape), " and ",
                             formatShape(own));
    shape = own.empty() ? shape : own;
  }
  DTF_TRY(call.allocateOutput(0, shape));
  std::span<TensorString> joined = call.output(0).values<TensorString>();
  for (size_t i = 0; i < call.numInputs(); ++i) {
    std::span<TensorString> parts = call.input(i).values<TensorString>();
    for (size_t position = 0; position < joined.size(); ++position)
      joined[position] += parts[position % parts.size()];
  }
  return {};
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::JoinStrings &) {
  return makeKernel(Effort::PerElement, joinStrings);
}

} // namespace dtf
