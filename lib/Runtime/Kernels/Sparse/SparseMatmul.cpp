// The product of a matrix that is given by its entries and a dense one.

#include "../Kernels.h"
#include "../Simd.h"

#include <cstring>

namespace dtf {
namespace {

/// The consecutive entries of one row are summed in blocks of this many, which keeps the digits of
/// a long sum.
constexpr int64_t kBlockEntries = 256;

template <typename T>
struct SparseProduct {
  /// Computes the result's columns [begin, end).
  template <int bytes>
  DTF_INLINE void run(int64_t begin, int64_t end) const {
    int64_t count = std::ssize(rows);
    for (int64_t first = 0, last = 0; first < count; first = last) {
      int64_t limit = std::min(count, first + kBlockEntries);
      while (last < limit && rows[last] == rows[first])
        ++last;
      simd::forEachVector<T, bytes>(begin, end, [&]<typename V>(int64_t column) DTF_INLINE {
        V sum = 0;
        for (int64_t i = first; i < last; ++i) {
          V row = simd::load<V>(dense + (columns[i] * width) + column);
          sum += values ? row * values[i] : row;
        }
        T *target = result + (rows[first] * width) + column;
        simd::store(target, simd::load<V>(target) + sum);
      });
    }
  }

  std::span<const int64_t> rows, columns;
  const T *values, *dense;
  T *result;
  int64_t width;
};

template <typename T>
void multiply(const Call &call, std::span<const int64_t> rows, std::span<const int64_t> columns) {
  SparseProduct<T> product{rows,
                           columns,
                           call.numInputs() > 4 ? call.input(4).values<T>().data() : nullptr,
                           call.input(0).values<T>().data(),
                           call.output(0).values<T>().data(),
                           sizeFrom(call.input(0).shape(), 1)};
  // Threads take whole cache lines of every row, since any entry may write any row.
  constexpr int64_t line = 64 / sizeof(T);
  int64_t width = product.width;
  call.parallelFor((width + line - 1) / line, std::ssize(rows) * width / 4,
                   [&](int64_t begin, int64_t end) {
                     simd::run(call.instructionSet(), [&]<int bytes>() DTF_INLINE {
                       product.template run<bytes>(begin * line, std::min(end * line, width));
                     });
                   });
}

class SparseMatmulKernel : public Kernel {
public:
  void start(const Call &call) const override { call.finish(run(call)); }

  /// A few rows of a large table are little work.
  int64_t cost(const Call &call) const override {
    return call.input(1).size() * (sizeFrom(call.input(0).shape(), 1) + 8);
  }

private:
  static Status run(const Call &call) {
    const Tensor &dense = call.input(0);
    int64_t entries = call.input(1).size();
    int64_t values = call.numInputs() > 4 ? call.input(4).size() : entries;
    if (call.input(2).size() != entries || values != entries)
      return invalidArgument("the entries have ", entries, " rows, ", call.input(2).size(),
                             " columns and ", values, " values");
    Shape shape = dense.shape();
    shape[0] = call.input(3).integerAt(0);
    DTF_TRY(call.allocateOutput(0, shape));
    DTF_ASSIGN(Tensor rows, checkedIndices(call.input(1), shape[0]).within("the entries' rows"));
    DTF_ASSIGN(Tensor columns,
               checkedIndices(call.input(2), dense.shape()[0]).within("the entries' columns"));
    if (call.output(0).size() == 0)
      return {};
    std::memset(call.output(0).data(), 0, call.output(0).byteSize());
    visitWide(dense.type(), [&]<typename T>(T) {
      // Unsigned arithmetic wraps around.
      using Number = std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                        std::type_identity<T>>::type;
      multiply<Number>(call, rows.values<int64_t>(), columns.values<int64_t>());
    });
    return {};
  }
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &, const instr::SparseMatmul &) {
  return KernelPointer(std::make_shared<SparseMatmulKernel>());
}

} // namespace dtf
