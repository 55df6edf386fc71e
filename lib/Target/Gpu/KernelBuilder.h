// Writing a `gpu.func` as formulas and loops.

#ifndef DTF_TARGET_GPU_KERNELBUILDER_H
#define DTF_TARGET_GPU_KERNELBUILDER_H

#include "dtf/Support/GpuAbi.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace dtf::gpu {

class KernelBuilder;

/// A scalar, and the builder that ops on it go to. Integers compare as signed ones, but divide and
/// shift as unsigned ones, which is quicker.
class Scalar : public mlir::Value {
public:
  Scalar() = default;
  Scalar(KernelBuilder &builder, mlir::Value value) : Value(value), owner(&builder) {}

  KernelBuilder &builder() const { return *owner; }
  /// A constant of this type.
  Scalar like(int64_t value) const;
  Scalar likeReal(double value) const;
  /// Converts between floats, between integers, or from an integer to a float.
  Scalar to(mlir::Type type, bool isSigned = true) const;
  Scalar bitsAs(mlir::Type type) const;

  Scalar equals(Scalar other) const;
  Scalar equals(int64_t other) const { return equals(like(other)); }
  /// Whether it is in [0, limit).
  Scalar isBelow(Scalar limit) const;
  Scalar isNan() const { return ~equals(*this); }
  /// Flips every bit, and so negates a bool.
  Scalar operator~() const;
  /// Requires a bool.
  Scalar select(Scalar ifTrue, Scalar ifFalse) const;

private:
  KernelBuilder *owner = nullptr;
};

using Scalars = llvm::SmallVector<Scalar, 4>;

Scalar operator+(Scalar x, Scalar y);
Scalar operator-(Scalar x, Scalar y);
Scalar operator*(Scalar x, Scalar y);
Scalar operator/(Scalar x, Scalar y);
Scalar operator%(Scalar x, Scalar y);
Scalar operator&(Scalar x, Scalar y);
Scalar operator|(Scalar x, Scalar y);
Scalar operator^(Scalar x, Scalar y);
Scalar operator<(Scalar x, Scalar y);
Scalar operator>>(Scalar x, int64_t bits);
/// For floats, both drop a NaN.
Scalar smaller(Scalar x, Scalar y);
Scalar larger(Scalar x, Scalar y);
inline Scalar operator>(Scalar x, Scalar y) { return y < x; }
inline Scalar operator+(Scalar x, int64_t y) { return x + x.like(y); }
inline Scalar operator-(Scalar x, int64_t y) { return x - x.like(y); }
inline Scalar operator*(Scalar x, int64_t y) { return x * x.like(y); }
inline Scalar operator/(Scalar x, int64_t y) { return x / x.like(y); }
inline Scalar operator%(Scalar x, int64_t y) { return x % x.like(y); }
inline Scalar operator&(Scalar x, int64_t y) { return x & x.like(y); }
inline Scalar operator|(Scalar x, int64_t y) { return x | x.like(y); }
inline Scalar operator<(Scalar x, int64_t y) { return x < x.like(y); }

/// A parameter that is an address.
class Array {
public:
  Array() = default;
  Array(Scalar pointer, mlir::Type element, bool isConstant = false)
      : pointer(pointer), element(element), isConstant(isConstant) {}

  Scalar operator[](Scalar index) const;
  void store(Scalar index, Scalar value) const;
  /// Both take neighbouring elements in one access, which must be aligned to its size or to a
  /// vector's.
  Scalars loadLanes(Scalar index, int64_t lanes) const;
  void storeLanes(Scalar index, llvm::ArrayRef<Scalar> values) const;
  mlir::Value at(Scalar index) const;
  Scalar isNull() const;

  Scalar pointer;
  mlir::Type element;
  /// Nothing writes it while the kernel runs, so its loads may pass any store.
  bool isConstant = false;
};

/// The last three parameters of a kernel that checks its data.
struct Check {
  Array flag, report;
  Scalar number;
};

/// Which threads of a block reduce together: `members` of them, `spacing` apart.
struct Team {
  int64_t members, spacing;
};

/// Floats of 16 bits are added up in f32.
inline mlir::Type sumTypeOf(mlir::Type element) {
  return element.isF16() || element.isBF16() ? mlir::Float32Type::get(element.getContext())
                                             : element;
}

/// If the kernel has more than `kMaxParameters`, makes it take the last ones from an array.
void spillParameters(mlir::gpu::GPUFuncOp kernel);

class KernelBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using Combine = llvm::function_ref<Scalar(Scalar, Scalar)>;

  /// Starts a kernel at the end of `module`.
  KernelBuilder(mlir::gpu::GPUModuleOp module, llvm::StringRef name);

  /// Makes indices 32 bits wide if no array is longer than `elements`.
  void narrowIndices(std::optional<int64_t> elements);
  /// Lets ptxas use all the registers that leave room for so many blocks on a multiprocessor. By
  /// itself, it saves them by loading late.
  void leaveRoomFor(int32_t blocks);
  mlir::Type indexType() const { return indices; }

  Scalar operator()(mlir::Value value) { return {*this, value}; }
  template <typename Op, typename... Arguments>
  Scalar make(Arguments &&...arguments) {
    return {*this, createOrFold<Op>(std::forward<Arguments>(arguments)...)};
  }
  Scalar constant(mlir::Type type, int64_t value);
  Scalar index(int64_t value) { return constant(indices, value); }

  // Each adds parameters, so the order of these calls is the kernel's signature.
  Array takeArray(mlir::Type element);
  Array takeInput(mlir::Type element);
  Scalar takeWord();
  Scalar takeIndex() { return takeWord().to(indices); }
  Scalars takeIndices(size_t count);
  Check takeCheck();

  /// Memory of the block, of which a kernel has 48 KiB. It is aligned for vectors.
  Array share(mlir::Type element, int64_t count);
  void barrier() { mlir::gpu::BarrierOp::create(*this); }

  Scalar thread();
  Scalar block(mlir::gpu::Dimension axis = mlir::gpu::Dimension::x);
  Scalar blocks(mlir::gpu::Dimension axis = mlir::gpu::Dimension::x);
  Scalar gridThread() { return (block() * kThreadsPerBlock) + thread(); }
  Scalar gridThreads() { return blocks() * kThreadsPerBlock; }

  /// Returns the carried values after the last turn.
  Scalars loop(Scalar begin, Scalar end, Scalar step, llvm::ArrayRef<Scalar> carried,
               llvm::function_ref<Scalars(Scalar, llvm::ArrayRef<Scalar>)> body);
  /// Has LLVM unroll the loop that gives `result`.
  void unroll(Scalar result, int32_t turns);
  Scalar accumulate(Scalar begin, Scalar end, Scalar step, Scalar total, Combine body);
  void forEach(Scalar begin, Scalar end, Scalar step, llvm::function_ref<void(Scalar)> body);
  /// Both share `count` items out over the grid.
  void forEachByThread(Scalar count, llvm::function_ref<void(Scalar item)> body);
  void forEachByWarp(Scalar count, llvm::function_ref<void(Scalar item, Scalar lane)> body);

  void when(Scalar condition, llvm::function_ref<void()> body);
  Scalars choose(Scalar condition, llvm::function_ref<Scalars()> ifTrue,
                 llvm::ArrayRef<Scalar> otherwise);

  /// As `choose`, where both sides have work to do.
  Scalars either(Scalar condition, llvm::function_ref<Scalars()> ifTrue,
                 llvm::function_ref<Scalars()> ifFalse);

  /// Every thread of the warp must take part.
  Scalar shuffle(Scalar value, int64_t offset, mlir::gpu::ShuffleMode mode);
  /// Gives each thread the total of its team, or only those that say it `isWanted`. Every thread of
  /// the block must take part, or of the warp if a team fits in one.
  Scalars reduce(Scalars values, Team team, Combine combine, Scalar isWanted = {});
  Scalar reduce(Scalar value, Team team, Combine combine) {
    return reduce(Scalars{value}, team, combine).front();
  }

  /// Reports a failure, unless the run has had one.
  void fail(const Check &check, Scalar position, Scalar value);

  /// The position of element `flat` in an array of these sizes.
  Scalars unflatten(Scalar flat, llvm::ArrayRef<Scalar> sizes);
  /// Strides may be null.
  Scalar dot(llvm::ArrayRef<Scalar> position, llvm::ArrayRef<Scalar> strides);
  Scalar product(llvm::ArrayRef<Scalar> sizes);

private:
  Scalar take(mlir::Type type);
  Scalar asIndex(mlir::Value value) { return make<mlir::arith::IndexCastUIOp>(indices, value); }

  mlir::gpu::GPUFuncOp function;
  mlir::Type indices;
  unsigned numParameters = 0;
  /// Reductions of one type take turns in the same shared memory.
  llvm::SmallDenseMap<std::pair<mlir::Type, size_t>, Array> sharedArrays;
};

} // namespace dtf::gpu

#endif // DTF_TARGET_GPU_KERNELBUILDER_H
