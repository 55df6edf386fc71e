// Instructions that go along an axis in order: running totals, and the largest elements.

#include "../Elements.h"
#include "../Kernels.h"
#include "../ShapeRules.h"

#include <numeric>

#include <cmath>

namespace dtf {
namespace {

struct Scan {
  Status operator()(const Call &call) const {
    const Tensor &input = call.input(0);
    DTF_TRY(call.allocateOutput(0, input.shape()));
    if (input.size() == 0)
      return {};
    visitWide(input.type(), [&]<typename Element>(Element) {
      // Unsigned arithmetic wraps around.
      using T =
          typename std::conditional_t<std::is_integral_v<Element>, std::make_unsigned<Element>,
                                      std::type_identity<Element>>::type;
      if (reduction == Reduction::Sum)
        run<T>(call, 0, std::plus<T>());
      else
        run<T>(call, 1, std::multiplies<T>());
    });
    return {};
  }

  template <typename T, typename Combine>
  void run(const Call &call, T neutral, Combine combine) const {
    const Shape &shape = call.input(0).shape();
    int64_t length = shape[axis];
    int64_t inner = sizeFrom(shape, axis + 1);
    int64_t step = isReversed ? -inner : inner;
    call.parallelFor(sizeBefore(shape, axis), 4 * product(shape), [&](int64_t begin, int64_t end) {
      for (int64_t block = begin; block < end; ++block) {
        int64_t first = ((block * length) + (isReversed ? length - 1 : 0)) * inner;
        const T *from = &call.input(0).values<T>()[first];
        T *to = &call.output(0).values<T>()[first];
        isExclusive ? std::fill_n(to, inner, neutral) : std::copy_n(from, inner, to);
        for (int64_t done = 1; done < length; ++done, from += step, to += step)
          std::transform(to, to + inner, isExclusive ? from : from + step, to + step, combine);
      }
    });
  }

  Reduction reduction;
  size_t axis;
  bool isExclusive, isReversed;
};

template <typename T>
void findLargest(const T *row, std::span<int64_t> order, std::span<int64_t> largest) {
  std::iota(order.begin(), order.end(), 0);
  auto precedes = [&](int64_t a, int64_t b) {
    if (row[a] > row[b] || row[a] < row[b])
      return row[a] > row[b];
    auto isNan = [&](int64_t index) { return std::isnan(static_cast<double>(row[index])); };
    return isNan(a) != isNan(b) ? isNan(a) : a < b;
  };
  std::partial_sort(order.begin(), order.begin() + std::ssize(largest), order.end(), precedes);
  std::copy_n(order.begin(), largest.size(), largest.begin());
}

Status topK(const Call &call) {
  const Tensor &input = call.input(0);
  DTF_ASSIGN(Shape shape, topKShapeOf(call));
  int64_t count = shape.back();
  int64_t length = input.shape().back();
  DTF_TRY(call.allocateOutput(0, shape));
  if (call.output(0).size() == 0)
    return {};
  call.parallelFor(input.size() / length, 16 * input.size(), [&](int64_t begin, int64_t end) {
    std::vector<int64_t> order(length);
    visitPlain(input.type(), [&]<typename T>(T) {
      for (int64_t row = begin; row < end; ++row)
        findLargest(&input.values<T>()[row * length], order,
                    call.output(0).values<int64_t>().subspan(row * count, count));
    });
  });
  return {};
}

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &, const instr::TopK &) {
  return makeKernel(Effort::PerElement, topK);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Scan &attributes) {
  return makeKernel(Effort::PerElement,
                    Scan{attributes.reduction, static_cast<size_t>(attributes.axis),
                         attributes.exclusive, attributes.reverse});
}

} // namespace dtf
