#include "PackedWeights.h"

#include "dtf/Support/MemoryLimit.h"
#include "dtf/Support/Shortcuts.h"

namespace dtf {

static Buffer allocateCopy(size_t bytes) {
  bool fits = peakMemory() + bytes <= shortcuts::ceilingForPackedCopies(memoryLimit());
  return fits ? Buffer::allocateExactly(bytes) : Buffer();
}

Buffer SteadyWeights::in(Form form, const Call &call, size_t bytes,
                         absl::FunctionRef<void(std::byte *)> derive) const {
  constexpr int64_t longestPause = 1024;
  const Tensor &weights = call.input(1);
  if (!isLikely || !weights.buffer())
    return {};
  std::scoped_lock lock(mutex);
  if (!seen.buffer()) {
    if (--pauseLeft < 0)
      seen = weights;
    return {};
  }
  if (!hasSeen(weights)) {
    seen = {};
    derived = {};
    verdict = {};
    pauseLeft = pause = std::min(2 * pause, longestPause);
    return {};
  }
  if (!derived || derivedForm != form) {
    derivedForm = form;
    derived = allocateCopy(bytes);
    if (derived)
      derive(derived.data());
  }
  return derived;
}

Result<Buffer> SteadyWeights::panels(const Call &call, size_t bytes,
                                     absl::FunctionRef<void(std::byte *)> pack) const {
  if (Buffer kept = in(Form::Panels, call, bytes, pack))
    return kept;
  DTF_ASSIGN(Tensor fresh, Tensor::allocate(ElementType::U8, {static_cast<int64_t>(bytes)}));
  pack(fresh.data());
  return fresh.buffer();
}

bool SteadyWeights::satisfy(const Call &call, absl::FunctionRef<bool()> test) const {
  if (std::scoped_lock lock(mutex); hasSeen(call.input(1))) {
    if (!verdict)
      verdict = test();
    return *verdict;
  }
  return test();
}

Status SteadyWeights::multiplyAll(const Call &call, const Gemm &gemm, int64_t count,
                                  absl::FunctionRef<Product(int64_t)> productAt) const {
  if (Packing packing = call.input(1).packing()) {
    Product product = productAt(0);
    if (count != 1 || packing.width != gemm.panelWidth() ||
        packing.columnsOf(call.input(1).shape()) != product.columns)
      return Status(StatusCode::Internal, "the weights were packed for another product");
    product.packedB = call.input(1).data();
    return dtf::multiplyAll(call, gemm, 1, [&](int64_t) { return product; });
  }
  if (count != 1)
    return dtf::multiplyAll(call, gemm, count, productAt);
  Product product = productAt(0);
  Buffer packed;
  int64_t rows = product.aRows.count();
  // A single row reads weights that run along the depth as fast where they are.
  bool gains =
      rows <= shortcuts::kMostRowsForPackedWeights && (rows > 1 || !product.bDepth.isRun());
  if (gains &&
      !gemm.isNarrow(product, {0, rows}, {0, product.columns}, {0, product.aDepth.count()}))
    packed = in(Form::Panels, call, gemm.packedBytes(product),
                [&](std::byte *panels) { gemm.pack(product, panels); });
  product.packedB = packed ? packed.data() : nullptr;
  return dtf::multiplyAll(call, gemm, 1, [&](int64_t) { return product; });
}

} // namespace dtf
