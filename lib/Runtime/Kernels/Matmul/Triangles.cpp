// Cholesky and LU factorizations, and solves with a triangle. Each works in place, and its inner
// loop subtracts a multiple of one row from another.

#include "../Kernels.h"
#include "../Simd.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace dtf {
namespace {

template <typename T>
struct RowMajor {
  T *operator[](int64_t row) const { return elements + (row * columns); }

  /// From row `to`, subtracts row `from` times `factor`, from column `first` on.
  DTF_INLINE void subtractRow(int64_t to, int64_t from, T factor, int64_t first = 0) const {
    T *__restrict target = (*this)[to];
    const T *__restrict source = (*this)[from];
    for (int64_t column = first; column < columns; ++column)
      target[column] -= factor * source[column];
  }

  T *elements;
  int64_t rows, columns;
};

template <typename T>
RowMajor<T> matrixAt(const Tensor &batch, int64_t index) {
  int64_t rows = batch.shape()[batch.rank() - 2], columns = batch.shape().back();
  return {batch.values<T>().data() + (index * rows * columns), rows, columns};
}

/// It finds the transpose of L, whose rows lie in memory as the inner loop wants them.
template <typename T>
DTF_INLINE inline void factorCholesky(RowMajor<T> a) {
  int64_t n = a.rows;
  for (int64_t i = 0; i < n; ++i)
    for (int64_t j = 0; j < i; ++j)
      a[j][i] = a[i][j];
  bool isDefinite = true;
  for (int64_t i = 0; i < n && isDefinite; ++i) {
    for (int64_t k = 0; k < i; ++k)
      a.subtractRow(i, k, a[k][i], i);
    isDefinite = a[i][i] > 0;
    T root = std::sqrt(a[i][i]);
    for (int64_t j = i; j < n; ++j)
      a[i][j] /= root;
  }
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      T value = std::exchange(a[j][i], 0);
      a[i][j] = isDefinite ? value : NAN;
    }
  }
}

template <typename T>
DTF_INLINE inline void factorLu(RowMajor<T> a, int64_t *order) {
  int64_t n = a.rows;
  std::iota(order, order + n, 0);
  for (int64_t k = 0; k < n; ++k) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < n; ++i)
      pivot = std::abs(a[i][k]) > std::abs(a[pivot][k]) ? i : pivot;
    if (a[pivot][k] == 0)
      continue;
    if (pivot != k) {
      std::swap_ranges(a[k], a[k] + n, a[pivot]);
      std::swap(order[k], order[pivot]);
    }
    for (int64_t i = k + 1; i < n; ++i)
      a.subtractRow(i, k, a[i][k] /= a[k][k], k + 1);
  }
}

template <typename T>
DTF_INLINE inline void substitute(RowMajor<T> x, RowMajor<T> triangle, bool isUpper, bool isUnit) {
  int64_t n = x.rows;
  for (int64_t done = 0; done < n; ++done) {
    int64_t i = isUpper ? n - 1 - done : done;
    int64_t first = isUpper ? i + 1 : 0;
    for (int64_t k = first; k < first + done; ++k)
      x.subtractRow(i, k, triangle[i][k]);
    for (int64_t column = 0; !isUnit && column < x.columns; ++column)
      x[i][column] /= triangle[i][i];
  }
}

/// Makes the first input the first output, and changes each matrix of that by `change`.
class InPlaceKernel : public Kernel {
public:
  using Change = std::function<void(const Call &, int64_t index)>;

  explicit InPlaceKernel(Change change) : change(std::move(change)) {}

  void start(const Call &call) const override { call.finish(run(call)); }
  int64_t cost(const Call &call) const override {
    return call.input(0).size() * call.input(call.numInputs() - 1).shape().back() / 2;
  }

private:
  Status run(const Call &call) const {
    Shape shape = call.input(0).shape();
    Shape square = shape;
    square.back() = shape[shape.size() - 2];
    if (const Shape &given = call.input(call.numInputs() - 1).shape(); given != square)
      return invalidArgument("it needs square matrices of the shape ", formatShape(square),
                             ", but has ", formatShape(given));
    int64_t work = cost(call);
    call.output(0) = call.numInputs() == 1 ? call.takeInput(0) : call.input(0);
    DTF_TRY(makeUnshared(call.output(0)));
    if (call.numOutputs() > 1)
      DTF_TRY(call.allocateOutput(1, Shape(shape.begin(), shape.end() - 1)));
    if (product(shape) > 0)
      call.parallelFor(sizeBefore(shape, shape.size() - 2), work, [&](int64_t begin, int64_t end) {
        for (int64_t index = begin; index < end; ++index)
          change(call, index);
      });
    return {};
  }

  Change change;
};

/// `change` takes the call, the matrix and its number.
template <typename Change>
KernelPointer changeEachMatrix(Change change) {
  return std::make_shared<InPlaceKernel>([change](const Call &call, int64_t index) {
    visitFloat(call.output(0).type(), [&]<typename T>(T) {
      simd::run(call.instructionSet(),
                [&]<int>() DTF_INLINE { change(call, matrixAt<T>(call.output(0), index), index); });
    });
  });
}

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Cholesky &) {
  return changeEachMatrix([](const Call &, auto a, int64_t) DTF_INLINE { factorCholesky(a); });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Lu &) {
  return changeEachMatrix([](const Call &call, auto a, int64_t index) DTF_INLINE {
    factorLu(a, &call.output(1).values<int64_t>()[index * a.rows]);
  });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::TriangularSolve &attributes) {
  return changeEachMatrix(
      [attributes]<typename T>(const Call &call, RowMajor<T> x, int64_t index) DTF_INLINE {
        substitute(x, matrixAt<T>(call.input(1), index), attributes.upper, attributes.unit);
      });
}

} // namespace dtf
