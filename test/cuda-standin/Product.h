// A product of column-major float matrices, as cuBLASLt's descriptors give it.

#ifndef DTF_TEST_CUDA_STANDIN_PRODUCT_H
#define DTF_TEST_CUDA_STANDIN_PRODUCT_H

#include "Driver.h"

#include <cublasLt.h>

namespace standin {

inline Type elementOf(cudaDataType type) {
  return {type == CUDA_R_16BF ? Type::BFloat : Type::Float, type == CUDA_R_64F   ? 64
                                                            : type == CUDA_R_32F ? 32
                                                                                 : 16};
}

struct Layout {
  static constexpr const char *kName = "layout";

  bool operator==(const Layout &) const = default;
  Type element() const { return elementOf(type); }
  uint64_t bytes() const {
    return (((batches - 1) * stride) + ((columns - 1) * leading) + rows) * element().bytes();
  }

  cudaDataType type;
  int64_t rows, columns, leading;
  int32_t batches = 1;
  int64_t stride = 0;
};

struct Operation {
  static constexpr const char *kName = "operation";

  cublasComputeType_t compute;
  cudaDataType scale;
  int32_t transposeA = CUBLAS_OP_N, transposeB = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  uint64_t bias = 0;
};

struct Product {
  /// Fails unless the sizes fit, and cuBLASLt's manual lists the types.
  void check() const;
  void solve(int device) const;

  int64_t depth() const { return operation.transposeA ? a.rows : a.columns; }
  bool hasBias() const { return operation.epilogue & CUBLASLT_EPILOGUE_BIAS; }
  Layout bias() const { return {d.type, d.rows, 1, d.rows}; }

  Operation operation;
  Layout a, b, c, d;
  std::array<uint64_t, 4> addresses{};
  double alpha = 1, beta = 0;
  /// Sums each half of the depth apart, and rounds both sums to the result's type.
  bool isSplit = false;
};

} // namespace standin

#endif // DTF_TEST_CUDA_STANDIN_PRODUCT_H
