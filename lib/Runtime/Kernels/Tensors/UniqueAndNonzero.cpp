// Instructions whose results' sizes depend on the data.

#include "../Kernels.h"

#include <absl/container/flat_hash_map.h>

#include <bit>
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

/// Ids are made distinct in every lookup, so they have a table of their own: with linear probing,
/// and at most half full. A slot holds a position among the distinct ones, or -1.
template <typename T>
static Status uniqueIds(const Call &call) {
  std::span<T> ids = call.input(0).values<T>();
  std::span<int64_t> positions = call.output(1).values<int64_t>();
  int bits = std::bit_width(ids.size()) + 1;
  DTF_ASSIGN(Tensor table, Tensor::allocate(ElementType::I32, {int64_t{1} << bits}));
  DTF_ASSIGN(Tensor found, Tensor::allocate(call.input(0).type(), {std::ssize(ids)}));
  std::span<int32_t> slots = table.values<int32_t>();
  std::span<T> distinct = found.values<T>();
  std::ranges::fill(slots, -1);
  int32_t count = 0;
  for (size_t i = 0; i < ids.size(); ++i) {
    constexpr uint64_t goldenRatio = 0x9e3779b97f4a7c15;
    uint64_t hash = static_cast<uint64_t>(ids[i]) * goldenRatio;
    size_t slot = ((hash ^ (hash >> 32)) * goldenRatio) >> (64 - bits);
    while (slots[slot] >= 0 && distinct[slots[slot]] != ids[i])
      slot = (slot + 1) & (slots.size() - 1);
    if (slots[slot] < 0) {
      slots[slot] = count;
      distinct[count++] = ids[i];
    }
    positions[i] = slots[slot];
  }
  call.output(0) = found.reshaped({count});
  return {};
}

static Status unique(const Call &call) {
  const Tensor &input = call.input(0);
  DTF_TRY(call.allocateOutput(1, input.shape()));
  if (input.type() == ElementType::I64 && input.size() < INT32_MAX)
    return uniqueIds<int64_t>(call);
  if (input.type() == ElementType::I32 && input.size() < INT32_MAX)
    return uniqueIds<int32_t>(call);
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
  if (input.rank() == 1) {
    // Each position is written, and then kept or not, since a branch would often be mispredicted.
    const int64_t *end = next + call.output(0).size();
    for (int64_t i = 0; next < end; ++i) {
      *next = i;
      next += flags[i] ? 1 : 0;
    }
    return {};
  }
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
