// Instructions that rearrange the indices of a sparse tensor.

#include "../Kernels.h"

#include <algorithm>
#include <numeric>

namespace dtf {

template <typename T>
static void sortRows(const Tensor &matrix, std::span<int64_t> order) {
  std::span<T> elements = matrix.values<T>();
  int64_t width = matrix.shape()[1];
  auto precedes = [&](int64_t a, int64_t b) {
    return std::ranges::lexicographical_compare(elements.subspan(a * width, width),
                                                elements.subspan(b * width, width));
  };
  std::iota(order.begin(), order.end(), 0);
  // Often the rows are in order, or are two such lists end to end.
  auto rest = std::ranges::is_sorted_until(order, precedes);
  if (!std::is_sorted(rest, order.end(), precedes))
    std::stable_sort(rest, order.end(), precedes);
  std::ranges::inplace_merge(order, rest, precedes);
}

static Status argsort(const Call &call) {
  const Tensor &matrix = call.input(0);
  DTF_TRY(call.allocateOutput(0, {matrix.shape()[0]}));
  std::span<int64_t> order = call.output(0).values<int64_t>();
  matrix.type() == ElementType::String ? sortRows<TensorString>(matrix, order)
                                       : sortRows<int64_t>(matrix, order);
  return {};
}

/// Unlike a tensor's, a sparse tensor's elements may be as many as an i64 counts. Nothing if a size
/// is negative, or they are more.
static std::optional<int64_t> denseCountOf(std::span<const int64_t> sizes) {
  int64_t count = 1;
  for (int64_t size : sizes)
    if (size < 0 || __builtin_mul_overflow(count, size, &count))
      return std::nullopt;
  return count;
}

/// `to`, with its -1 worked out.
static Result<Shape> resolveShape(std::span<const int64_t> from, std::span<const int64_t> to) {
  Shape shape(to.begin(), to.end());
  auto *open = std::ranges::find(shape, -1);
  if (open != shape.end())
    *open = 1;
  std::optional<int64_t> count = denseCountOf(from), given = denseCountOf(shape);
  if (count && given && open != shape.end() && *given > 0 && *count % *given == 0)
    *open = *count / *given;
  else if (!count || count != given || open != shape.end())
    return invalidArgument("cannot reshape a sparse tensor from [", strJoin(from), "] to [",
                           strJoin(to), "]");
  return shape;
}

static Status reshapeIndices(const Call &call) {
  const Tensor &indices = call.input(0);
  std::span<const int64_t> from = call.input(1).values<int64_t>();
  if (indices.shape()[1] != std::ssize(from))
    return invalidArgument("indices of shape ", formatShape(indices.shape()),
                           " do not fit the dense shape [", strJoin(from), "]");
  DTF_ASSIGN(Shape to, resolveShape(from, call.input(2).values<int64_t>()));
  DTF_TRY(call.allocateOutput(1, {std::ssize(to)}));
  std::ranges::copy(to, call.output(1).values<int64_t>().begin());
  if (std::ranges::equal(from, to)) {
    call.output(0) = indices;
    return {};
  }
  int64_t entries = indices.shape()[0];
  if (entries > 0 && denseCountOf(to) == 0)
    return invalidArgument("a sparse tensor of shape [", strJoin(from), "] cannot have entries");
  DTF_TRY(call.allocateOutput(0, {entries, std::ssize(to)}));
  const int64_t *old = indices.values<int64_t>().data();
  int64_t *next = call.output(0).values<int64_t>().data();
  for (int64_t entry = 0; entry < entries && !to.empty(); ++entry, next += to.size()) {
    // An index that is out of range may overflow. It stays nonsense, as in TensorFlow.
    uint64_t position = 0;
    for (int64_t size : from)
      position = (position * size) + *old++;
    auto left = static_cast<int64_t>(position);
    for (size_t axis = to.size() - 1; axis > 0; --axis) {
      next[axis] = left % to[axis];
      left /= to[axis];
    }
    next[0] = left;
  }
  return {};
}

static Status fillEmptyRows(const Call &call) {
  const Tensor &indices = call.input(0);
  int64_t entries = indices.shape()[0], width = indices.shape()[1];
  int64_t count = call.input(1).integerAt(0);
  if (width == 0 || count < 0)
    return invalidArgument("a sparse tensor of rank ", width, " cannot have ", count, " rows");
  DTF_TRY(call.allocateOutput(1, {count}));
  DTF_TRY(call.allocateOutput(2, {entries}));
  std::span<bool> isEmpty = call.output(1).values<bool>();
  std::span<int64_t> positions = call.output(2).values<int64_t>();
  const int64_t *old = indices.values<int64_t>().data();

  // First the number of each row's entries, and then where its next one goes.
  DTF_ASSIGN(Tensor scratch, Tensor::allocate(ElementType::I64, {count}));
  std::span<int64_t> cursors = scratch.values<int64_t>();
  std::ranges::fill(cursors, 0);
  bool isOrdered = true;
  for (int64_t entry = 0; entry < entries; ++entry) {
    int64_t row = old[entry * width];
    if (row < 0 || row >= count)
      return invalidArgument("entry ", entry, " is in row ", row, ", which is not in [0, ", count,
                             ")");
    isOrdered &= entry == 0 || old[(entry - 1) * width] <= row;
    ++cursors[row];
  }
  int64_t total = 0;
  for (int64_t row = 0; row < count; ++row) {
    isEmpty[row] = cursors[row] == 0;
    total += std::max<int64_t>(std::exchange(cursors[row], total), 1);
  }
  if (isOrdered && total == entries) {
    std::iota(positions.begin(), positions.end(), 0);
    call.output(0) = indices;
    return {};
  }

  DTF_TRY(call.allocateOutput(0, {total, width}));
  std::span<int64_t> filled = call.output(0).values<int64_t>();
  std::ranges::fill(filled, 0);
  for (int64_t row = 0; row < count; ++row)
    filled[cursors[row] * width] = row;
  for (int64_t entry = 0; entry < entries; ++entry) {
    positions[entry] = cursors[old[entry * width]]++;
    for (int64_t axis = 0; axis < width; ++axis)
      filled[(positions[entry] * width) + axis] = old[(entry * width) + axis];
  }
  return {};
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::ArgSort &) {
  return makeKernel(Effort::PerElement, argsort);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::ReshapeIndices &) {
  return makeKernel(Effort::PerElement, reshapeIndices);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::FillEmptyRows &) {
  return makeKernel(Effort::PerElement, fillEmptyRows);
}

} // namespace dtf
