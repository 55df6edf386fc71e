#include "TensorCores.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace dtf::gpu {

static Type structOfFour(Type field) {
  return LLVM::LLVMStructType::getLiteral(field.getContext(), SmallVector<Type>(4, field));
}

static Scalars fieldsOf(KernelBuilder &b, Value whole) {
  return llvm::map_to_vector<4>(llvm::seq<int64_t>(4), [&](int64_t field) {
    return b.make<LLVM::ExtractValueOp>(whole, ArrayRef(field));
  });
}

Scalars TensorCores::round(ArrayRef<Scalar> sums) const {
  Scalars words;
  for (size_t i = 0; i < sums.size(); i += 2) {
    Value pair = vector::FromElementsOp::create(b, VectorType::get({2}, b.getF32Type()),
                                                ValueRange{sums[i], sums[i + 1]});
    words.push_back(b.make<LLVM::BitcastOp>(
        b.getI32Type(), b.make<arith::TruncFOp>(VectorType::get({2}, element), pair)));
  }
  return words;
}

Scalars TensorCores::loadFactor(const std::array<Array, 2> &rows, int64_t columns) const {
  Scalars words;
  for (int64_t first = 0; first < padded(columns); first += 8) {
    for (Array row : rows) {
      row.element = b.getI32Type();
      words.push_back(first < columns ? row[(lane % 4) + (first / 2)] : b.constant(row.element, 0));
    }
  }
  return words;
}

void TensorCores::storeRow(const Array &row, ArrayRef<Scalar> sums, size_t half,
                           int64_t columns) const {
  Array words{row.pointer, b.getI32Type()};
  for (int64_t first = 0; first < columns; first += 8)
    words.store((lane % 4) + (first / 2), round(sums.slice((first / 2) + (2 * half), 2)).front());
}

Scalars TensorCores::loadMatrices(const Tile &tile, Scalar row, Scalar column,
                                  bool transposes) const {
  Value address = tile.memory.at(tile.start + (row * Tile::pitchFor(tile.columns)) + column);
  return fieldsOf(b, NVVM::LdMatrixOp::create(
                         b, structOfFour(b.getI32Type()), address, 4,
                         transposes ? NVVM::MMALayout::col : NVVM::MMALayout::row,
                         b.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8), NVVM::LdStMatrixEltType::B16));
}

void TensorCores::multiply(MutableArrayRef<Scalar> sums, ArrayRef<Scalar> factor,
                           ArrayRef<Scalar> matrices) const {
  // The op takes pairs of f16 as vectors, but those of bf16 as words.
  Type pair = element.isF16() ? Type(VectorType::get({2}, element)) : b.getI32Type();
  auto pairsOf = [&](ArrayRef<Scalar> words) {
    return llvm::map_to_vector(
        words, [&](Scalar word) -> Value { return b.make<LLVM::BitcastOp>(pair, word); });
  };
  NVVM::MMATypes type = element.isF16() ? NVVM::MMATypes::f16 : NVVM::MMATypes::bf16;
  for (size_t half : {0, 1}) {
    MutableArrayRef<Scalar> own = sums.slice(4 * half, 4);
    Value grown =
        NVVM::MmaOp::create(b, structOfFour(b.getF32Type()), pairsOf(factor.take_front(4)),
                            pairsOf(matrices.slice(2 * half, 2)), llvm::to_vector_of<Value>(own),
                            {kRows, 8, 16}, std::nullopt, std::nullopt, std::array{type, type},
                            std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
    llvm::copy(fieldsOf(b, grown), own.begin());
  }
}

Scalars TensorCores::timesTransposed(ArrayRef<Scalar> factor, const Tile &tile,
                                     int64_t rows) const {
  Scalars sums = zeros(rows);
  for (int64_t column = 0; column < tile.columns; column += 16)
    for (int64_t row = 0; row < rows; row += 16)
      multiply(MutableArrayRef(sums).drop_front(row / 2), factor.drop_front(column / 4),
               loadMatrices(tile, (lane % 8) + (lane / 16 * 8) + row, (lane / 8 % 2 * 8) + column,
                            false));
  return sums;
}

void TensorCores::addProduct(Scalars &sums, ArrayRef<Scalar> factor, const Tile &tile) const {
  for (int64_t row = 0; row < 4 * std::ssize(factor); row += 16)
    for (int64_t column = 0; column < tile.columns; column += 16)
      multiply(MutableArrayRef(sums).drop_front(column / 2), factor.drop_front(row / 4),
               loadMatrices(tile, (lane % 16) + row, (lane / 16 * 8) + column, true));
}

void TensorCores::copyAsync(const Array &to, Scalar at, const Array &from, Scalar index,
                            Scalar isThere) const {
  Scalar bytes =
      isThere.select(b.constant(b.getI32Type(), kVectorBytes), b.constant(b.getI32Type(), 0));
  NVVM::CpAsyncOp::create(b, to.at(at), from.at(index), kVectorBytes,
                          NVVM::LoadCacheModifierKind::CG, bytes);
}

void TensorCores::awaitCopies() const {
  NVVM::CpAsyncCommitGroupOp::create(b);
  NVVM::CpAsyncWaitGroupOp::create(b, 0U);
  b.barrier();
}

} // namespace dtf::gpu
