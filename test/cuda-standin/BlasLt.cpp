// cuBLASLt, for column-major matrices of one float type. It checks what cublasLt.h asks of each
// argument, and holds an algorithm to the alignment and the workspace that it was chosen for.

#include "Driver.h"

#include <cublasLt.h>

#include <cmath>
#include <cstring>

using namespace standin;

// NOLINTNEXTLINE(bugprone-reserved-identifier): cublasLt.h names it.
struct cublasLtContext {
  CUcontext context;
};

namespace {

struct Layout {
  cudaDataType type;
  int64_t rows, columns, leading;
  int32_t batches = 1;
  int64_t stride = 0;

  Type element() const {
    return {type == CUDA_R_16BF ? Type::BFloat : Type::Float, type == CUDA_R_64F   ? 64
                                                              : type == CUDA_R_32F ? 32
                                                                                   : 16};
  }
  uint64_t bytes() const {
    return (((batches - 1) * stride) + ((columns - 1) * leading) + rows) * element().bytes();
  }
};

struct Operation {
  cublasComputeType_t compute;
  cudaDataType scale;
  int32_t transposeA = CUBLAS_OP_N, transposeB = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  uint64_t bias = 0;
};

struct Preference {
  uint64_t workspaceBytes = 0;
  uint32_t reductionSchemes = CUBLASLT_REDUCTION_SCHEME_MASK;
  std::array<uint32_t, 4> alignments{256, 256, 256, 256};
};

struct Algorithm {
  static constexpr uint64_t kMark = 0x5741'4E44;
  uint64_t mark = kMark;
  Preference assumed;
  uint64_t biasAlignment;
};
static_assert(sizeof(Algorithm) <= sizeof(cublasLtMatmulAlgo_t));

template <typename T, typename Handle>
T &as(Handle handle) {
  require(handle != nullptr, "a descriptor is null");
  return *reinterpret_cast<T *>(handle);
}

cublasStatus_t checked(const char *name, const std::function<void()> &body) {
  CUresult result = guarded(name, body);
  if (result == CUDA_SUCCESS)
    return CUBLAS_STATUS_SUCCESS;
  if (result == CUDA_ERROR_NOT_SUPPORTED)
    return CUBLAS_STATUS_NOT_SUPPORTED;
  return result == CUDA_ERROR_INVALID_VALUE ? CUBLAS_STATUS_INVALID_VALUE
                                            : CUBLAS_STATUS_EXECUTION_FAILED;
}

/// Sets the field if `attribute` is `own`.
template <typename Field>
bool set(int attribute, int own, Field &field, const void *value, size_t bytes) {
  if (attribute != own)
    return false;
  require(value && bytes == sizeof(field), "attribute ", attribute, " takes ", sizeof(field),
          " bytes, not ", bytes);
  std::memcpy(&field, value, bytes);
  return true;
}

struct Problem {
  void check() const {
    auto isOperation = [](int32_t op) { return op == CUBLAS_OP_N || op == CUBLAS_OP_T; };
    require(isOperation(operation.transposeA) && isOperation(operation.transposeB),
            "a bad transpose");
    require((operation.transposeA ? a.columns : a.rows) == d.rows &&
                (operation.transposeB ? b.rows : b.columns) == d.columns &&
                (operation.transposeB ? b.columns : b.rows) == depth() && c.rows == d.rows &&
                c.columns == d.columns,
            "the matrices' sizes do not fit");
    for (const Layout &layout : {a, b, c})
      require(layout.type == d.type && layout.batches == d.batches, "the types or batches differ");
    require(d.batches == 1 || d.stride >= d.leading * d.columns, "the results overlap");
    bool isDouble = d.type == CUDA_R_64F;
    require(operation.scale == (isDouble ? CUDA_R_64F : CUDA_R_32F) &&
                (isDouble ? operation.compute == CUBLAS_COMPUTE_64F
                          : operation.compute == CUBLAS_COMPUTE_32F ||
                                (isTf32() && d.type == CUDA_R_32F)),
            "the compute or scale type does not suit the matrices");
    require(operation.epilogue == CUBLASLT_EPILOGUE_DEFAULT ||
                (operation.epilogue & ~CUBLASLT_EPILOGUE_RELU_BIAS) == 0,
            "the stand-in does not know the epilogue");
    require(!hasBias() || operation.bias, "the epilogue lacks its bias");
  }

  int64_t depth() const { return operation.transposeA ? a.rows : a.columns; }
  bool isTf32() const { return operation.compute == CUBLAS_COMPUTE_32F_FAST_TF32; }
  bool hasBias() const { return operation.epilogue & CUBLASLT_EPILOGUE_BIAS; }

  /// One matrix of a batch, densely and after its transpose.
  template <typename Real>
  std::vector<Real> read(const Layout &layout, const std::byte *data, int batch, bool isTransposed,
                         bool rounds) const {
    std::vector<Real> matrix(layout.rows * layout.columns);
    Type element = layout.element();
    for (int64_t column = 0; column < layout.columns; ++column) {
      for (int64_t row = 0; row < layout.rows; ++row) {
        uint64_t word = 0;
        int64_t index = (batch * layout.stride) + (column * layout.leading) + row;
        std::memcpy(&word, data + (index * element.bytes()), element.bytes());
        // TF32 keeps 10 of the 23 bits.
        matrix[isTransposed ? (row * layout.columns) + column : (column * layout.rows) + row] =
            static_cast<Real>(element.decode(rounds ? word & ~uint64_t{0x1FFF} : word));
      }
    }
    return matrix;
  }

  template <typename Real>
  void solve(int device) const {
    Type element = d.element();
    Layout vector{d.type, d.rows, 1, d.rows};
    auto fetch = [&](const Layout &layout, uint64_t address, int batch, bool isTransposed = false,
                     bool rounds = false) {
      return read<Real>(layout, resolve(device, address, layout.bytes()), batch, isTransposed,
                        rounds);
    };
    std::vector<Real> bias =
        hasBias() ? fetch(vector, operation.bias, 0) : std::vector<Real>(d.rows);
    for (int batch = 0; batch < d.batches; ++batch) {
      std::vector<Real> left = fetch(a, addresses[0], batch, operation.transposeA, isTf32());
      std::vector<Real> right = fetch(b, addresses[1], batch, operation.transposeB, isTf32());
      std::vector<Real> old = beta != 0 ? fetch(c, addresses[2], batch) : std::vector<Real>();
      std::byte *result = resolve(device, addresses[3], d.bytes());
      for (int64_t column = 0; column < d.columns; ++column) {
        std::vector<Real> sums(d.rows);
        for (int64_t k = 0; k < depth(); ++k)
          for (int64_t row = 0; row < d.rows; ++row)
            sums[row] += left[(k * d.rows) + row] * right[(column * depth()) + k];
        for (int64_t row = 0; row < d.rows; ++row) {
          double value = (alpha * sums[row]) + bias[row] +
                         (old.empty() ? 0 : beta * old[(column * d.rows) + row]);
          if ((operation.epilogue & CUBLASLT_EPILOGUE_RELU) && value < 0)
            value = 0;
          uint64_t word = element.encode(value);
          int64_t index = (batch * d.stride) + (column * d.leading) + row;
          std::memcpy(result + (index * element.bytes()), &word, element.bytes());
        }
      }
    }
  }

  Operation operation;
  Layout a, b, c, d;
  std::array<uint64_t, 4> addresses{};
  double alpha = 1, beta = 0;
};

void checkHandle(cublasLtHandle_t handle) {
  require(handle && handle->context == &currentContext(), "the handle is for another device");
}

void checkMemory(const Problem &problem, const Algorithm &algorithm, uint64_t workspace,
                 uint64_t workspaceBytes) {
  int device = currentContext().device;
  require(algorithm.mark == Algorithm::kMark, "the algorithm does not come from the heuristic");
  require(workspaceBytes >= algorithm.assumed.workspaceBytes && workspace % 256 == 0,
          "the workspace is too small, or is not aligned to 256 bytes");
  if (workspaceBytes > 0)
    resolve(device, workspace, workspaceBytes);
  std::array layouts = {&problem.a, &problem.b, &problem.c, &problem.d};
  uint64_t result = problem.addresses[3];
  for (size_t i = 0; i < layouts.size(); ++i) {
    uint64_t address = problem.addresses[i];
    resolve(device, address, layouts[i]->bytes());
    require(address % algorithm.assumed.alignments[i] == 0, "matrix ", "ABCD"[i],
            " is less aligned than the heuristic was told");
    require(i >= 2 || address + layouts[i]->bytes() <= result ||
                result + problem.d.bytes() <= address,
            "the result overlaps an operand");
  }
  require(!problem.hasBias() || problem.operation.bias % algorithm.biasAlignment == 0,
          "the bias is less aligned than the heuristic was told");
}

} // namespace

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle) {
  return checked(__func__, [&] { *handle = new cublasLtContext{&currentContext()}; });
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  return checked(__func__, [&] { delete handle; });
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
  return checked(__func__, [&] {
    require(type == CUDA_R_16F || type == CUDA_R_16BF || type == CUDA_R_32F || type == CUDA_R_64F,
            "the stand-in does not know the type");
    require(rows > 0 && columns > 0 && rows <= INT32_MAX && columns <= INT32_MAX, "a bad size");
    require(leading >= static_cast<int64_t>(rows), "the leading dimension is below the rows");
    *layout = reinterpret_cast<cublasLtMatrixLayout_t>(
        new Layout{type, static_cast<int64_t>(rows), static_cast<int64_t>(columns), leading});
  });
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t handle,
                                                cublasLtMatrixLayoutAttribute_t name,
                                                const void *value, size_t bytes) {
  return checked(__func__, [&] {
    auto &layout = as<Layout>(handle);
    require(set(name, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, layout.batches, value, bytes) ||
                set(name, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, layout.stride, value, bytes),
            "the stand-in does not know attribute ", name);
    require(layout.batches > 0 && layout.stride >= 0, "a bad batch");
  });
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return checked(__func__, [&] { delete &as<Layout>(layout); });
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *operation,
                                        cublasComputeType_t compute, cudaDataType_t scale) {
  *operation = reinterpret_cast<cublasLtMatmulDesc_t>(new Operation{compute, scale});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle,
                                              cublasLtMatmulDescAttributes_t name,
                                              const void *value, size_t bytes) {
  return checked(__func__, [&] {
    auto &operation = as<Operation>(handle);
    require(set(name, CUBLASLT_MATMUL_DESC_TRANSA, operation.transposeA, value, bytes) ||
                set(name, CUBLASLT_MATMUL_DESC_TRANSB, operation.transposeB, value, bytes) ||
                set(name, CUBLASLT_MATMUL_DESC_EPILOGUE, operation.epilogue, value, bytes) ||
                set(name, CUBLASLT_MATMUL_DESC_BIAS_POINTER, operation.bias, value, bytes),
            "the stand-in does not know attribute ", name);
  });
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
  return checked(__func__, [&] { delete &as<Operation>(operation); });
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *preference) {
  *preference = reinterpret_cast<cublasLtMatmulPreference_t>(new Preference);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
                                                    cublasLtMatmulPreferenceAttributes_t name,
                                                    const void *value, size_t bytes) {
  return checked(__func__, [&] {
    auto &[workspace, schemes, alignments] = as<Preference>(handle);
    require(
        set(name, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace, value, bytes) ||
            set(name, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, schemes, value, bytes) ||
            set(name, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignments[0], value, bytes) ||
            set(name, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignments[1], value, bytes) ||
            set(name, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignments[2], value, bytes) ||
            set(name, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignments[3], value, bytes),
        "the stand-in does not know attribute ", name);
    for (uint32_t alignment : alignments)
      require(std::has_single_bit(alignment), "an alignment is not a power of 2");
  });
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return checked(__func__, [&] { delete &as<Preference>(preference); });
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int *found) {
  return checked(__func__, [&] {
    checkHandle(handle);
    require(wanted > 0, "no result is wanted");
    Problem problem{as<Operation>(operation), as<Layout>(a), as<Layout>(b), as<Layout>(c),
                    as<Layout>(d)};
    problem.check();
    *found = 0;
    if (problem.operation.epilogue != CUBLASLT_EPILOGUE_DEFAULT &&
        !setting("CUDA_STANDIN_EPILOGUES", 1))
      throw Fault(CUDA_ERROR_NOT_SUPPORTED);
    Algorithm algorithm{.assumed = as<Preference>(preference),
                        .biasAlignment = uint64_t{1}
                                         << std::countr_zero(problem.operation.bias | 256)};
    results[0] = {.workspaceSize = algorithm.assumed.workspaceBytes};
    std::memcpy(results[0].algo.data, &algorithm, sizeof(algorithm));
    *found = 1;
  });
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void *alpha, const void *a, cublasLtMatrixLayout_t aLayout,
                              const void *b, cublasLtMatrixLayout_t bLayout, const void *beta,
                              const void *c, cublasLtMatrixLayout_t cLayout, void *d,
                              cublasLtMatrixLayout_t dLayout, const cublasLtMatmulAlgo_t *chosen,
                              void *workspace, size_t workspaceBytes, cudaStream_t stream) {
  return checked(__func__, [&] {
    checkHandle(handle);
    require(alpha && beta && chosen, "a scale or the algorithm is null");
    auto address = [](const void *pointer) { return reinterpret_cast<uint64_t>(pointer); };
    Problem problem{as<Operation>(operation), as<Layout>(aLayout),
                    as<Layout>(bLayout),      as<Layout>(cLayout),
                    as<Layout>(dLayout),      {address(a), address(b), address(c), address(d)}};
    problem.check();
    bool isDouble = problem.d.type == CUDA_R_64F;
    auto scale = [&](const void *value) {
      return isDouble ? *static_cast<const double *>(value) : *static_cast<const float *>(value);
    };
    problem.alpha = scale(alpha);
    problem.beta = scale(beta);
    checkMemory(problem, *reinterpret_cast<const Algorithm *>(chosen), address(workspace),
                workspaceBytes);
    enqueue(stream,
            Fault::join("matmul ", problem.d.batches, " epilogue ", problem.operation.epilogue),
            [problem, isDouble, device = handle->context->device] {
              isDouble ? problem.solve<double>(device) : problem.solve<float>(device);
            });
  });
}
