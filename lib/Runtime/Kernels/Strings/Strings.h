// What the kernels on strings share.

#ifndef DTF_RUNTIME_KERNELS_STRINGS_STRINGS_H
#define DTF_RUNTIME_KERNELS_STRINGS_STRINGS_H

#include "../Kernels.h"

#include <algorithm>

namespace dtf::strings {

constexpr std::string_view kWhiteSpace = " \t\n\v\f\r";

/// A scalar input.
inline std::string_view textInput(const Call &call, size_t index) {
  return call.input(index).values<TensorString>().front();
}

/// Gives the output the first input's shape, and what `convert` makes of each of its strings.
template <typename T>
Status mapEach(const Call &call, const auto &convert) {
  const Tensor &input = call.input(0);
  DTF_TRY(call.allocateOutput(0, input.shape()));
  std::ranges::transform(input.values<TensorString>(), call.output(0).values<T>().begin(), convert);
  return {};
}

/// Allocates the three outputs of a sparse matrix, and sets its shape.
inline Status allocateSparseMatrix(const Call &call, int64_t count, int64_t rows, int64_t columns) {
  DTF_TRY(call.allocateOutput(0, {count, 2}));
  DTF_TRY(call.allocateOutput(1, {count}));
  DTF_TRY(call.allocateOutput(2, {2}));
  std::ranges::copy(std::array{rows, columns}, call.output(2).values<int64_t>().begin());
  return {};
}

/// Fails unless `splits` cut `count` elements into rows.
inline Status checkSplits(std::span<const int64_t> splits, int64_t count) {
  if (!splits.empty() && splits.front() == 0 && splits.back() == count &&
      std::ranges::is_sorted(splits))
    return {};
  return invalidArgument("the splits must rise from 0 to ", count, ", but are [",
                         strJoin(splits, ", ", 10), "]");
}

} // namespace dtf::strings

#endif // DTF_RUNTIME_KERNELS_STRINGS_STRINGS_H
