// cuBLASLt, for column-major matrices of floats. It checks what cublasLt.h asks of each argument,
// and holds an algorithm to the types, the alignment and the workspace that it was chosen for.

#include "Handles.h"
#include "Product.h"

#include <cstring>

using namespace standin;

namespace {

struct Library {
  static constexpr const char *kName = "handle";

  CUcontext context;
};

struct Preference {
  static constexpr const char *kName = "preference";

  uint64_t workspaceBytes = 0;
  uint32_t reductionSchemes = CUBLASLT_REDUCTION_SCHEME_MASK;
  std::array<uint32_t, 4> alignments{256, 256, 256, 256};
};

/// What an algorithm is compiled for, unlike the sizes.
using Signature = std::array<uint8_t, 6>;

Signature signatureOf(const Product &product) {
  return {static_cast<uint8_t>(product.operation.compute),
          static_cast<uint8_t>(product.a.type),
          static_cast<uint8_t>(product.d.type),
          static_cast<uint8_t>(product.operation.transposeA),
          static_cast<uint8_t>(product.operation.transposeB),
          static_cast<uint8_t>(product.operation.epilogue)};
}

struct Algorithm {
  static constexpr uint64_t kMark = 0x5741'4E44;
  uint64_t mark = kMark;
  Preference assumed;
  uint64_t biasAlignment;
  Signature signature;
};
static_assert(sizeof(Algorithm) <= sizeof(cublasLtMatmulAlgo_t));

cublasStatus_t checked(const Call &call, const std::function<void()> &body) {
  CUresult result = guarded(call, body);
  if (result == CUDA_SUCCESS)
    return CUBLAS_STATUS_SUCCESS;
  if (result == CUDA_ERROR_NOT_SUPPORTED)
    return CUBLAS_STATUS_NOT_SUPPORTED;
  return result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_INVALID_HANDLE
             ? CUBLAS_STATUS_INVALID_VALUE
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

Product describe(cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                 cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d) {
  Product product{live<Operation>(operation), live<Layout>(a), live<Layout>(b),
                  live<Layout>(c ? c : d), live<Layout>(d)};
  product.check();
  return product;
}

Algorithm choose(const Product &product, const Preference &wishes) {
  if (product.operation.epilogue != CUBLASLT_EPILOGUE_DEFAULT &&
      !setting("CUDA_STANDIN_EPILOGUES", 1))
    throw Fault(CUDA_ERROR_NOT_SUPPORTED);
  return {.assumed = wishes,
          .biasAlignment = uint64_t{1} << std::countr_zero(product.operation.bias | 256),
          .signature = signatureOf(product)};
}

void checkMemory(const Product &product, const Algorithm &algorithm, uint64_t workspace,
                 uint64_t workspaceBytes) {
  int device = currentContext().device;
  require(workspaceBytes >= algorithm.assumed.workspaceBytes && workspace % 256 == 0,
          "the workspace is too small, or is not aligned to 256 bytes");
  if (workspaceBytes > 0)
    checkArgument(device, workspace, workspaceBytes);
  uint64_t result = product.addresses[3];
  auto check = [&](const std::string &name, const Layout &layout, uint64_t address,
                   uint64_t alignment, bool mayBeResult) {
    checkArgument(device, address, layout.bytes());
    require(address % alignment == 0 && address % layout.element().bytes() == 0, name,
            " is less aligned than its type, or than the heuristic was told");
    require(!overlap(address, layout.bytes(), workspace, workspaceBytes), name,
            " overlaps the workspace");
    require((mayBeResult && address == result && layout == product.d) ||
                !overlap(address, layout.bytes(), result, product.d.bytes()),
            name, " overlaps the result");
  };
  std::array layouts = {&product.a, &product.b, &product.c, &product.d};
  for (size_t i = 0; i < layouts.size(); ++i)
    check(std::string("matrix ") + "ABCD"[i], *layouts[i], product.addresses[i],
          algorithm.assumed.alignments[i], i >= 2);
  if (product.hasBias())
    check("the bias", product.bias(), product.operation.bias, algorithm.biasAlignment, false);
}

double readScale(const Product &product, const void *value) {
  require(value != nullptr, "a scale is null");
  Type type = elementOf(product.operation.scale);
  uint64_t word = 0;
  std::memcpy(&word, value, type.bytes());
  return type.decode(word);
}

} // namespace

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle) {
  return checked({__func__}, [&] {
    requireNoStrictCapture();
    create(handle, Library{&currentContext()});
  });
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  return checked({__func__}, [&] { destroyLibraryHandle<Library>(handle); });
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
  return checked({__func__}, [&] {
    require(type == CUDA_R_16F || type == CUDA_R_16BF || type == CUDA_R_32F || type == CUDA_R_64F,
            "the stand-in does not know the type");
    require(rows > 0 && columns > 0 && rows <= INT32_MAX && columns <= INT32_MAX, "a bad size");
    require(leading >= static_cast<int64_t>(rows), "the leading dimension is below the rows");
    create(layout,
           Layout{type, static_cast<int64_t>(rows), static_cast<int64_t>(columns), leading});
  });
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t handle,
                                                cublasLtMatrixLayoutAttribute_t name,
                                                const void *value, size_t bytes) {
  return checked({__func__}, [&] {
    auto &layout = live<Layout>(handle);
    require(set(name, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, layout.batches, value, bytes) ||
                set(name, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, layout.stride, value, bytes),
            "the stand-in does not know attribute ", name);
    require(layout.batches > 0 && layout.stride >= 0, "a bad batch");
  });
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return checked({__func__}, [&] { destroy<Layout>(layout); });
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *operation,
                                        cublasComputeType_t compute, cudaDataType_t scale) {
  return checked({__func__}, [&] { create(operation, Operation{compute, scale}); });
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle,
                                              cublasLtMatmulDescAttributes_t name,
                                              const void *value, size_t bytes) {
  return checked({__func__}, [&] {
    auto &operation = live<Operation>(handle);
    require(set(name, CUBLASLT_MATMUL_DESC_TRANSA, operation.transposeA, value, bytes) ||
                set(name, CUBLASLT_MATMUL_DESC_TRANSB, operation.transposeB, value, bytes) ||
                set(name, CUBLASLT_MATMUL_DESC_EPILOGUE, operation.epilogue, value, bytes) ||
                set(name, CUBLASLT_MATMUL_DESC_BIAS_POINTER, operation.bias, value, bytes),
            "the stand-in does not know attribute ", name);
  });
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
  return checked({__func__}, [&] { destroy<Operation>(operation); });
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *preference) {
  return checked({__func__}, [&] { create(preference, Preference()); });
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
                                                    cublasLtMatmulPreferenceAttributes_t name,
                                                    const void *value, size_t bytes) {
  return checked({__func__}, [&] {
    auto &[workspace, schemes, alignments] = live<Preference>(handle);
    require(
        set(name, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace, value, bytes) ||
            set(name, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, schemes, value, bytes) ||
            set(name, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignments[0], value, bytes) ||
            set(name, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignments[1], value, bytes) ||
            set(name, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignments[2], value, bytes) ||
            set(name, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignments[3], value, bytes),
        "the stand-in does not know attribute ", name);
    require(schemes <= CUBLASLT_REDUCTION_SCHEME_MASK, "a bad mask of reduction schemes");
    for (uint32_t alignment : alignments)
      require(std::has_single_bit(alignment), "an alignment is not a power of 2");
  });
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return checked({__func__}, [&] { destroy<Preference>(preference); });
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int *found) {
  return checked({__func__}, [&] {
    own<Library>(handle);
    output(found) = 0;
    require(wanted > 0, "no result is wanted");
    Algorithm algorithm = choose(describe(operation, a, b, c, d), live<Preference>(preference));
    output(results) = {.workspaceSize = algorithm.assumed.workspaceBytes};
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
  return checked({__func__, stream}, [&] {
    int device = own<Library>(handle).context->device;
    auto address = [](const void *pointer) { return reinterpret_cast<uint64_t>(pointer); };
    Product product = describe(operation, aLayout, bLayout, cLayout, dLayout);
    product.addresses = {address(a), address(b), address(c), address(d)};
    product.alpha = readScale(product, alpha);
    product.beta = readScale(product, beta);
    // Without an algorithm, the manual promises a search with the default preferences.
    Algorithm algorithm =
        chosen ? *reinterpret_cast<const Algorithm *>(chosen) : choose(product, Preference());
    require(algorithm.mark == Algorithm::kMark, "the algorithm does not come from the heuristic");
    require(algorithm.signature == signatureOf(product),
            "the algorithm is for other types or transposes, or for another epilogue");
    checkMemory(product, algorithm, address(workspace), workspaceBytes);
    product.isSplit = product.d.element().bits == 16 &&
                      (algorithm.assumed.reductionSchemes &
                       (CUBLASLT_REDUCTION_SCHEME_INPLACE | CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE));
    const char *type = product.a.type == CUDA_R_16F    ? " f16"
                       : product.a.type == CUDA_R_16BF ? " bf16"
                                                       : "";
    enqueue(
        stream,
        Fault::join("matmul ", product.d.batches, " epilogue ", product.operation.epilogue, type),
        [product, device, scratch = address(workspace), workspaceBytes] {
          scribble(device, scratch, workspaceBytes);
          product.solve(device);
        });
  });
}
