// Instructions whose results' sizes depend on the data.

#include "../Kernels.h"

#include <absl/container/flat_hash_map.h>

#include <cmath>

namespace dtf {

/// What makes elements equal; nothing for a NaN, which equals none.
static std::optional<std::string_view> keyAt(const Tensor &input, int64_t index) {
  if (!isFloat(input.type()))
    return bytesAt(input, index);
  double value = visitPlain(
      input.type(), [&]<typename T>(T) { return static_cast<double>(input.values<T>()[index]); });
  if (std::isnan(value))
    return std::nullopt;
  return value == 0 ? std::string_view() : bytesAt(input, index);
}

static Status unique(const Call &call) {
  const Tensor &input = call.input(0);
  DTF_TRY(call.allocateOutput(1, input.shape()));
  std::span<int64_t> positions = call.output(1).values<int64_t>();
  absl::flat_hash_map<std::string_view, int64_t, std::hash<std::string_view>> seen;
  std::vector<int64_t> firsts;
  for (int64_t i = 0; i < input.size(); ++i) {
    std::optional<std::string_view> key = keyAt(input, i);
    int64_t next = std::ssize(firsts);
    positions[i] = key ? seen.try_emplace(*key, next).first->second : next;
    if (positions[i] == next)
      firsts.push_back(i);
  }
  Tensor indices(ElementType::I64, {std::ssize(firsts)},
                 reinterpret_cast<std::byte *>(firsts.data()));
  DTF_ASSIGN(call.output(0), takeRows(input, indices));
  return {};
}

static Status nonzero(const Call &call) {
  const Tensor &input = call.input(0);
  std::span<bool> flags = input.values<bool>();
  DTF_TRY(call.allocateOutput(0, {std::ranges::count(flags, true), std::ssize(input.shape())}));
  int64_t *next = call.output(0).values<int64_t>().data();
  for (int64_t i = 0; i < std::ssize(flags); ++i)
    if (flags[i])
      for (size_t axis = 0; axis < input.rank(); ++axis)
        *next++ = i / sizeFrom(input.shape(), axis + 1) % input.shape()[axis];
  return {};
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Unique &) {
  return makeKernel(Effort::PerElement, unique);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Nonzero &) {
  return makeKernel(Effort::PerElement, nonzero);
}

} // namespace dtf
