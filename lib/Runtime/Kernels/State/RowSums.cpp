#include "RowSums.h"

#include "../Kernels.h"

namespace dtf {

Result<RowSums> RowSums::with(const Tensor &moreIndices, const Tensor &moreRows) const {
  std::span<int64_t> held =
      indices.type() == ElementType::None ? std::span<int64_t>() : indices.values<int64_t>();
  std::span<int64_t> given = moreIndices.values<int64_t>();
  ElementType type = moreRows.type();
  Shape shape = moreRows.shape();
  shape[0] += std::ssize(held);
  DTF_ASSIGN(Tensor newSums, Tensor::allocate(type, shape));
  DTF_ASSIGN(Tensor newIndices, Tensor::allocate(ElementType::I64, {shape[0]}));
  DTF_ASSIGN(Tensor newCounts, Tensor::allocate(ElementType::I64, {shape[0]}));

  int64_t rowSize = sizeFrom(shape, 1);
  size_t rowBytes = rowSize * sizeOf(type);
  std::span<int64_t> indexOf = newIndices.values<int64_t>(), countOf = newCounts.values<int64_t>();
  int64_t size = 0;
  for (size_t i = 0, j = 0; i < held.size() || j < given.size(); ++size) {
    bool takesHeld = j == given.size() || (i < held.size() && held[i] <= given[j]);
    bool takesGiven = i == held.size() || (j < given.size() && given[j] <= held[i]);
    std::byte *row = newSums.data() + (size * rowBytes);
    indexOf[size] = takesHeld ? held[i] : given[j];
    countOf[size] = (takesHeld ? counts.values<int64_t>()[i] : 0) + (takesGiven ? 1 : 0);
    if (takesHeld)
      copyElements(type, row, sums.data() + (i++ * rowBytes), rowSize);
    if (takesGiven)
      combineElements(takesHeld ? Combining::Add : Combining::Replace, type, row,
                      moreRows.data() + (j++ * rowBytes), rowSize);
  }
  shape[0] = size;
  return RowSums{newSums.reshaped(shape), newIndices.reshaped({size}), newCounts.reshaped({size})};
}

} // namespace dtf
