#ifndef DTF_RUNTIME_GPU_BLAS_H
#define DTF_RUNTIME_GPU_BLAS_H

#include "Api.h"

#include "dtf/Support/ElementType.h"

#include <absl/container/flat_hash_map.h>

#include <mutex>

namespace dtf::gpu {

/// The type in which products of these floats are added up.
inline ElementType sumTypeOf(ElementType element) {
  return element == ElementType::F64 ? element : ElementType::F32;
}

/// A batch of products of dense, row-major matrices. All fields are words, so that it can be
/// compared and stored as bytes.
struct Product {
  ElementType elementType() const { return static_cast<ElementType>(element); }
  ElementType resultType() const {
    return hasWideResult ? sumTypeOf(elementType()) : elementType();
  }
  bool operator==(const Product &) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Product &product) {
    return Hash::combine_contiguous(std::move(hash), reinterpret_cast<const char *>(&product),
                                    sizeof(product));
  }

  int64_t element = 0, allowsTf32 = 0;
  int64_t rows = 0, columns = 0, depth = 0;
  int64_t transposeA = 0, transposeB = 0;
  /// Strides count elements; 0 repeats one matrix.
  int64_t batches = 1, strideA = 0, strideB = 0;
  /// cuBLAS could do a ReLU too, but does not promise to keep a NaN.
  int64_t addsBias = 0;
  /// It adds to what the result holds.
  int64_t accumulates = 0;
  /// The result is a partial sum, and so is not rounded to 16 bits.
  int64_t hasWideResult = 0;
  /// Of the least aligned operand.
  int64_t alignment = 0;
};

struct Operands {
  /// At most the 256 bytes that cuBLAS can make use of.
  int64_t alignment() const;

  Address a = 0, b = 0, result = 0, bias = 0, workspace = 0;
  uint64_t workspaceBytes = 0;
};

/// cuBLASLt on one GPU, with the algorithm that it has chosen for each product. The GPU's context
/// must be current.
class Blas {
public:
  static Result<std::unique_ptr<Blas>> open(uint64_t maxWorkspaceBytes);

  const std::string &path() const { return api.library.path; }
  /// The bytes that it needs beside its operands, if cuBLAS has an algorithm for it.
  Result<std::optional<int64_t>> workspaceFor(const Product &product);
  Status multiply(const Product &product, const Operands &operands, Stream stream);

private:
  struct Plan {
    Owned<BlasLt::Operation> operation;
    Owned<BlasLt::Layout> a, b, result;
    std::optional<BlasLt::Algorithm> algorithm;
    int64_t workspaceBytes = 0;
  };

  Blas(const BlasLt &api, Owned<BlasLt::Handle> handle, uint64_t maxWorkspaceBytes)
      : api(api), handle(std::move(handle)), maxWorkspaceBytes(maxWorkspaceBytes) {}

  Result<Owned<BlasLt::Layout>> describe(const Product &product, ElementType element, int64_t rows,
                                         int64_t columns, bool isTransposed, int64_t stride) const;
  Status chooseAlgorithm(const Product &product, Plan &plan) const;
  /// Requires the mutex.
  Result<const Plan *> planFor(const Product &product);

  const BlasLt &api;
  const Owned<BlasLt::Handle> handle;
  const uint64_t maxWorkspaceBytes;
  std::mutex mutex;
  absl::flat_hash_map<Product, Plan> plans;
};

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_BLAS_H
