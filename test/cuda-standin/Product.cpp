#include "Product.h"

#include <cmath>
#include <cstring>

namespace standin {
namespace {

bool isListed(const Operation &operation, cudaDataType operands, cudaDataType result) {
  auto allAre = [&](cudaDataType type) {
    return operation.scale == type && operands == type && result == type;
  };
  switch (operation.compute) {
  case CUBLAS_COMPUTE_16F:
  case CUBLAS_COMPUTE_16F_PEDANTIC:
    return allAre(CUDA_R_16F);
  case CUBLAS_COMPUTE_32F:
  case CUBLAS_COMPUTE_32F_PEDANTIC:
    return operation.scale == CUDA_R_32F && operands != CUDA_R_64F &&
           (result == operands || result == CUDA_R_32F);
  case CUBLAS_COMPUTE_32F_FAST_16F:
  case CUBLAS_COMPUTE_32F_FAST_16BF:
  case CUBLAS_COMPUTE_32F_FAST_TF32:
    return allAre(CUDA_R_32F);
  case CUBLAS_COMPUTE_64F:
  case CUBLAS_COMPUTE_64F_PEDANTIC:
    return allAre(CUDA_R_64F);
  default:
    return false;
  }
}

/// What the compute type leaves of an operand.
double narrow(cublasComputeType_t compute, double value) {
  if (compute == CUBLAS_COMPUTE_32F_FAST_TF32)
    return toTf32(value);
  if (compute == CUBLAS_COMPUTE_32F_FAST_16F)
    return elementOf(CUDA_R_16F).round(value);
  return compute == CUBLAS_COMPUTE_32F_FAST_16BF ? elementOf(CUDA_R_16BF).round(value) : value;
}

template <typename Real>
class Solver {
public:
  Solver(const Product &product, int device) : product(product), device(device) {}

  void solve(int batch) {
    const auto &[operation, a, b, c, d, addresses, alpha, beta, isSplit] = product;
    left = read(a, addresses[0], batch, operation.transposeA, operation.compute);
    right = read(b, addresses[1], batch, operation.transposeB, operation.compute);
    std::vector<Real> old = beta != 0 ? read(c, addresses[2], batch) : std::vector<Real>();
    std::vector<Real> bias =
        product.hasBias() ? read(product.bias(), operation.bias, 0) : std::vector<Real>(d.rows);
    std::byte *result = touch(device, addresses[3], d.bytes(), true);
    Type element = d.element();
    bool keepsNan = setting("CUDA_STANDIN_RELU_KEEPS_NAN", 0);
    for (int64_t column = 0; column < d.columns; ++column) {
      std::vector<Real> sums = sumColumn(column);
      for (int64_t row = 0; row < d.rows; ++row) {
        double value = (alpha * sums[row]) + bias[row] +
                       (old.empty() ? 0 : beta * old[(column * d.rows) + row]);
        if ((operation.epilogue & CUBLASLT_EPILOGUE_RELU) &&
            (value < 0 || (std::isnan(value) && !keepsNan)))
          value = 0;
        uint64_t word = element.encode(value);
        int64_t index = (batch * d.stride) + (column * d.leading) + row;
        std::memcpy(result + (index * element.bytes()), &word, element.bytes());
      }
    }
  }

private:
  /// One matrix of a batch, densely and after its transpose.
  std::vector<Real> read(const Layout &layout, uint64_t address, int batch,
                         bool isTransposed = false,
                         cublasComputeType_t compute = CUBLAS_COMPUTE_64F) const {
    const std::byte *data = touch(device, address, layout.bytes(), false);
    std::vector<Real> matrix(layout.rows * layout.columns);
    Type element = layout.element();
    for (int64_t column = 0; column < layout.columns; ++column) {
      for (int64_t row = 0; row < layout.rows; ++row) {
        uint64_t word = 0;
        int64_t index = (batch * layout.stride) + (column * layout.leading) + row;
        std::memcpy(&word, data + (index * element.bytes()), element.bytes());
        matrix[isTransposed ? (row * layout.columns) + column : (column * layout.rows) + row] =
            static_cast<Real>(narrow(compute, element.decode(word)));
      }
    }
    return matrix;
  }

  std::vector<Real> sumRange(int64_t column, int64_t begin, int64_t end) const {
    int64_t rows = product.d.rows;
    std::vector<Real> sums(rows);
    for (int64_t k = begin; k < end; ++k) {
      Real factor = right[(column * product.depth()) + k];
      for (int64_t row = 0; row < rows; ++row)
        sums[row] += left[(k * rows) + row] * factor;
      if (product.operation.scale == CUDA_R_16F)
        for (Real &sum : sums)
          sum = product.d.element().round(sum);
    }
    return sums;
  }

  std::vector<Real> sumColumn(int64_t column) const {
    int64_t depth = product.depth();
    if (!product.isSplit)
      return sumRange(column, 0, depth);
    std::vector<Real> sums = sumRange(column, 0, depth / 2);
    std::vector<Real> rest = sumRange(column, depth / 2, depth);
    Type element = product.d.element();
    for (size_t row = 0; row < sums.size(); ++row)
      sums[row] = element.round(sums[row]) + element.round(rest[row]);
    return sums;
  }

  const Product &product;
  int device;
  std::vector<Real> left, right;
};

} // namespace

void Product::check() const {
  auto isOperation = [](int32_t op) { return op == CUBLAS_OP_N || op == CUBLAS_OP_T; };
  require(isOperation(operation.transposeA) && isOperation(operation.transposeB),
          "a bad transpose");
  require((operation.transposeA ? a.columns : a.rows) == d.rows &&
              (operation.transposeB ? b.rows : b.columns) == d.columns &&
              (operation.transposeB ? b.columns : b.rows) == depth() && c.rows == d.rows &&
              c.columns == d.columns,
          "the matrices' sizes do not fit");
  for (const Layout &layout : {a, b, c})
    require(layout.batches == d.batches, "the batches differ");
  require(d.batches == 1 || d.stride >= d.leading * d.columns, "the results overlap");
  if (a.type != b.type || c.type != d.type || !isListed(operation, a.type, d.type))
    throw Fault(CUDA_ERROR_NOT_SUPPORTED, "the compute, scale and matrix types do not go together");
  require(operation.epilogue == CUBLASLT_EPILOGUE_DEFAULT ||
              (operation.epilogue & ~CUBLASLT_EPILOGUE_RELU_BIAS) == 0,
          "the stand-in does not know the epilogue");
  require(!hasBias() || operation.bias, "the epilogue lacks its bias");
}

void Product::solve(int device) const {
  for (int batch = 0; batch < d.batches; ++batch) {
    if (d.type == CUDA_R_64F)
      Solver<double>(*this, device).solve(batch);
    else
      Solver<float>(*this, device).solve(batch);
  }
}

} // namespace standin
