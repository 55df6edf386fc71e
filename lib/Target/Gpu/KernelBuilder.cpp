#include "KernelBuilder.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace dtf::gpu {

static constexpr unsigned kGlobalAddressSpace = 1, kSharedAddressSpace = 3;

static bool isReal(Scalar x) { return isa<FloatType>(x.getType()); }

template <typename OnIntegers, typename OnFloats = OnIntegers>
static Scalar apply(Scalar x, Scalar y) {
  return isReal(x) ? x.builder().make<OnFloats>(x, y) : x.builder().make<OnIntegers>(x, y);
}

Scalar operator+(Scalar x, Scalar y) { return apply<arith::AddIOp, arith::AddFOp>(x, y); }
Scalar operator-(Scalar x, Scalar y) { return apply<arith::SubIOp, arith::SubFOp>(x, y); }
Scalar operator*(Scalar x, Scalar y) { return apply<arith::MulIOp, arith::MulFOp>(x, y); }
Scalar operator/(Scalar x, Scalar y) { return apply<arith::DivUIOp, arith::DivFOp>(x, y); }
Scalar operator%(Scalar x, Scalar y) { return apply<arith::RemUIOp>(x, y); }
Scalar operator&(Scalar x, Scalar y) { return apply<arith::AndIOp>(x, y); }
Scalar operator|(Scalar x, Scalar y) { return apply<arith::OrIOp>(x, y); }
Scalar operator^(Scalar x, Scalar y) { return apply<arith::XOrIOp>(x, y); }
Scalar operator>>(Scalar x, int64_t bits) { return apply<arith::ShRUIOp>(x, x.like(bits)); }

Scalar smaller(Scalar x, Scalar y) { return apply<arith::MinSIOp, arith::MinNumFOp>(x, y); }
Scalar larger(Scalar x, Scalar y) { return apply<arith::MaxSIOp, arith::MaxNumFOp>(x, y); }

Scalar operator<(Scalar x, Scalar y) {
  return isReal(x) ? x.builder().make<arith::CmpFOp>(arith::CmpFPredicate::OLT, x, y)
                   : x.builder().make<arith::CmpIOp>(arith::CmpIPredicate::slt, x, y);
}

Scalar Scalar::like(int64_t value) const { return owner->constant(getType(), value); }

Scalar Scalar::likeReal(double value) const {
  return owner->make<arith::ConstantOp>(owner->getFloatAttr(getType(), value));
}

Scalar Scalar::to(Type type, bool isSigned) const {
  if (type == getType())
    return *this;
  bool grows = type.getIntOrFloatBitWidth() > getType().getIntOrFloatBitWidth();
  if (isReal(*this))
    return grows ? owner->make<arith::ExtFOp>(type, *this)
                 : owner->make<arith::TruncFOp>(type, *this);
  if (isa<FloatType>(type))
    return owner->make<arith::SIToFPOp>(type, *this);
  if (!grows)
    return owner->make<arith::TruncIOp>(type, *this);
  return isSigned ? owner->make<arith::ExtSIOp>(type, *this)
                  : owner->make<arith::ExtUIOp>(type, *this);
}

Scalar Scalar::bitsAs(Type type) const { return owner->make<arith::BitcastOp>(type, *this); }

Scalar Scalar::equals(Scalar other) const {
  return isReal(*this) ? owner->make<arith::CmpFOp>(arith::CmpFPredicate::OEQ, *this, other)
                       : owner->make<arith::CmpIOp>(arith::CmpIPredicate::eq, *this, other);
}

Scalar Scalar::isBelow(Scalar limit) const {
  return owner->make<arith::CmpIOp>(arith::CmpIPredicate::ult, *this, limit);
}

Scalar Scalar::operator~() const { return *this ^ like(-1); }

Scalar Scalar::select(Scalar ifTrue, Scalar ifFalse) const {
  return owner->make<arith::SelectOp>(*this, ifTrue, ifFalse);
}

static unsigned alignmentOf(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return std::min(kVectorBytes, (vector ? vector.getNumElements() : 1) *
                                    getElementTypeOrSelf(type).getIntOrFloatBitWidth() / 8);
}

Value Array::at(Scalar index) const {
  return LLVM::GEPOp::create(pointer.builder(), pointer.getType(), element, pointer, Value(index));
}

static Scalar loadAs(Type type, const Array &array, Scalar index) {
  return array.pointer.builder().make<LLVM::LoadOp>(type, array.at(index), alignmentOf(type),
                                                    /*isVolatile=*/false, /*isNonTemporal=*/false,
                                                    /*isInvariant=*/array.isConstant);
}

Scalar Array::operator[](Scalar index) const { return loadAs(element, *this, index); }

void Array::store(Scalar index, Scalar value) const {
  LLVM::StoreOp::create(pointer.builder(), value, at(index), alignmentOf(value.getType()));
}

Scalars Array::loadLanes(Scalar index, int64_t lanes) const {
  if (lanes == 1)
    return {(*this)[index]};
  KernelBuilder &builder = pointer.builder();
  Value whole = loadAs(VectorType::get({lanes}, element), *this, index);
  return llvm::map_to_vector<4>(vector::ToElementsOp::create(builder, whole).getResults(),
                                [&](Value lane) { return builder(lane); });
}

void Array::storeLanes(Scalar index, ArrayRef<Scalar> values) const {
  if (values.size() == 1)
    return store(index, values.front());
  KernelBuilder &builder = pointer.builder();
  store(index, builder(vector::FromElementsOp::create(
                   builder, VectorType::get({std::ssize(values)}, element),
                   llvm::to_vector_of<Value>(values))));
}

Scalar Array::isNull() const {
  KernelBuilder &builder = pointer.builder();
  return builder.make<LLVM::PtrToIntOp>(builder.getI64Type(), pointer).equals(0);
}

KernelBuilder::KernelBuilder(mlir::gpu::GPUModuleOp module, StringRef name)
    : ImplicitLocOpBuilder(atBlockEnd(module.getLoc(), module.getBody())), indices(getI64Type()) {
  function = mlir::gpu::GPUFuncOp::create(*this, name, getFunctionType({}, {}));
  function->setAttr(mlir::gpu::GPUDialect::getKernelFuncAttrName(), getUnitAttr());
  // It declares no block size: given only that, ptxas spills registers to fit in more blocks.
  setInsertionPointToStart(&function.front());
  setInsertionPoint(mlir::gpu::ReturnOp::create(*this));
}

void KernelBuilder::narrowIndices(std::optional<int64_t> elements) {
  if (elements && *elements <= 1 << 30)
    indices = getI32Type();
}

void KernelBuilder::leaveRoomFor(int32_t blocks) {
  function->setAttr(NVVM::NVVMDialect::getMaxntidAttrName(),
                    getDenseI32ArrayAttr(kThreadsPerBlock));
  function->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(), getI32IntegerAttr(blocks));
}

Scalar KernelBuilder::constant(Type type, int64_t value) {
  if (isa<FloatType>(type))
    return make<arith::ConstantOp>(getFloatAttr(type, static_cast<double>(value)));
  return make<arith::ConstantOp>(
      getIntegerAttr(type, APInt(64, value, true).trunc(type.getIntOrFloatBitWidth())));
}

Scalar KernelBuilder::take(Type type) {
  // Shared memory follows the parameters among the block's arguments.
  Value argument = function.front().insertArgument(numParameters++, type, getLoc());
  function.setFunctionType(
      getFunctionType(ValueRange(function.front().getArguments().take_front(numParameters)), {}));
  return {*this, argument};
}

void spillParameters(mlir::gpu::GPUFuncOp kernel) {
  unsigned count = kernel.getNumArguments();
  if (count <= kMaxParameters)
    return;
  Block &body = kernel.front();
  Type pointer = LLVM::LLVMPointerType::get(kernel.getContext(), kGlobalAddressSpace);
  Value table = body.insertArgument(kMaxParameters - 1, pointer, kernel.getLoc());
  ImplicitLocOpBuilder builder(kernel.getLoc(), kernel.getContext());
  size_t numSpilled = count - (kMaxParameters - 1);
  // Each use loads its own, since there are not registers enough to hold them.
  for (auto [slot, parameter] :
       llvm::enumerate(body.getArguments().slice(kMaxParameters, numSpilled))) {
    for (OpOperand &use : llvm::make_early_inc_range(parameter.getUses())) {
      builder.setInsertionPoint(use.getOwner());
      Value address = LLVM::GEPOp::create(builder, pointer, builder.getI64Type(), table,
                                          ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(slot)});
      use.set(LLVM::LoadOp::create(builder, parameter.getType(), address, sizeof(int64_t)));
    }
  }
  body.eraseArguments(kMaxParameters, numSpilled);
  kernel.setFunctionType(
      builder.getFunctionType(ValueRange(body.getArguments().take_front(kMaxParameters)), {}));
}

Array KernelBuilder::takeArray(Type element) {
  return {take(LLVM::LLVMPointerType::get(getContext(), kGlobalAddressSpace)), element};
}

Array KernelBuilder::takeInput(Type element) {
  return {takeArray(element).pointer, element, /*isConstant=*/true};
}

Array KernelBuilder::share(Type element, int64_t count) {
  auto space = mlir::gpu::AddressSpaceAttr::get(getContext(), mlir::gpu::AddressSpace::Workgroup);
  Value memory = function.addWorkgroupAttribution(
      MemRefType::get({count}, element, MemRefLayoutAttrInterface(), space), getLoc());
  function.setWorkgroupAttributionAttr(function.getNumWorkgroupAttributions() - 1,
                                       getStringAttr(LLVM::LLVMDialect::getAlignAttrName()),
                                       getI64IntegerAttr(kVectorBytes));
  InsertionGuard restore(*this);
  setInsertionPointToStart(&function.front());
  Value address = make<arith::IndexCastUIOp>(getI64Type(),
                                             make<memref::ExtractAlignedPointerAsIndexOp>(memory));
  return {make<LLVM::IntToPtrOp>(LLVM::LLVMPointerType::get(getContext(), kSharedAddressSpace),
                                 address),
          element};
}

Scalar KernelBuilder::takeWord() { return take(getI64Type()); }

Scalars KernelBuilder::takeIndices(size_t count) {
  Scalars values(count);
  for (Scalar &value : values)
    value = takeIndex();
  return values;
}

Check KernelBuilder::takeCheck() {
  return {takeArray(getI32Type()), takeArray(getI64Type()), takeWord()};
}

Scalar KernelBuilder::thread() {
  return asIndex(mlir::gpu::ThreadIdOp::create(*this, mlir::gpu::Dimension::x,
                                               getIndexAttr(kThreadsPerBlock)));
}

Scalar KernelBuilder::block(mlir::gpu::Dimension axis) {
  return asIndex(mlir::gpu::BlockIdOp::create(*this, axis, getIndexAttr(kMaxBlocks)));
}

Scalar KernelBuilder::blocks(mlir::gpu::Dimension axis) {
  return asIndex(mlir::gpu::GridDimOp::create(*this, axis, getIndexAttr(kMaxBlocks)));
}

static Scalars wrap(KernelBuilder &builder, ValueRange values) {
  return llvm::map_to_vector<4>(values, [&](Value value) { return builder(value); });
}

Scalars KernelBuilder::loop(Scalar begin, Scalar end, Scalar step, ArrayRef<Scalar> carried,
                            function_ref<Scalars(Scalar, ArrayRef<Scalar>)> body) {
  auto op = scf::ForOp::create(*this, begin, end, step, llvm::to_vector_of<Value>(carried));
  InsertionGuard restore(*this);
  setInsertionPointToStart(op.getBody());
  Scalars next = body((*this)(op.getInductionVar()), wrap(*this, op.getRegionIterArgs()));
  if (!carried.empty())
    scf::YieldOp::create(*this, llvm::to_vector_of<Value>(next));
  return wrap(*this, op.getResults());
}

void KernelBuilder::unroll(Scalar result, int32_t turns) {
  auto how =
      LLVM::LoopUnrollAttr::get(getContext(), {}, getI32IntegerAttr(turns), {}, {}, {}, {}, {});
  result.getDefiningOp()->setAttr(
      "loop_annotation", LLVM::LoopAnnotationAttr::get(getContext(), {}, {}, {}, how, {}, {}, {},
                                                       {}, {}, {}, {}, {}, {}, {}, {}));
}

Scalar KernelBuilder::accumulate(Scalar begin, Scalar end, Scalar step, Scalar total,
                                 Combine body) {
  return loop(begin, end, step, total, [&](Scalar item, ArrayRef<Scalar> carried) {
    return Scalars{body(item, carried.front())};
  })[0];
}

void KernelBuilder::forEach(Scalar begin, Scalar end, Scalar step,
                            function_ref<void(Scalar)> body) {
  loop(begin, end, step, {}, [&](Scalar item, ArrayRef<Scalar>) {
    body(item);
    return Scalars();
  });
}

void KernelBuilder::forEachByThread(Scalar count, function_ref<void(Scalar)> body) {
  Scalar first = gridThread();
  forEach(first, count, gridThreads(), body);
}

void KernelBuilder::forEachByWarp(Scalar count, function_ref<void(Scalar, Scalar)> body) {
  Scalar lane = thread() % kThreadsPerWarp;
  Scalar first = gridThread() / kThreadsPerWarp;
  forEach(first, count, gridThreads() / kThreadsPerWarp, [&](Scalar item) { body(item, lane); });
}

void KernelBuilder::when(Scalar condition, function_ref<void()> body) {
  auto op = scf::IfOp::create(*this, condition, /*withElseRegion=*/false);
  InsertionGuard restore(*this);
  setInsertionPointToStart(op.thenBlock());
  body();
}

Scalars KernelBuilder::choose(Scalar condition, function_ref<Scalars()> ifTrue,
                              ArrayRef<Scalar> otherwise) {
  return either(condition, ifTrue, [&] { return Scalars(otherwise); });
}

Scalars KernelBuilder::either(Scalar condition, function_ref<Scalars()> ifTrue,
                              function_ref<Scalars()> ifFalse) {
  auto branch = [&](function_ref<Scalars()> body) {
    return [this, body](OpBuilder &, Location) {
      scf::YieldOp::create(*this, llvm::to_vector_of<Value>(body()));
    };
  };
  return wrap(*this,
              scf::IfOp::create(*this, condition, branch(ifTrue), branch(ifFalse)).getResults());
}

Scalar KernelBuilder::shuffle(Scalar value, int64_t offset, mlir::gpu::ShuffleMode mode) {
  // The hardware moves 32 bits at a time.
  auto move = [&](Scalar word) {
    return (*this)(mlir::gpu::ShuffleOp::create(*this, word, offset, kThreadsPerWarp, mode)
                       .getShuffleResult());
  };
  Type type = value.getType();
  if (type.getIntOrFloatBitWidth() == 32)
    return move(value);
  Type bits = getIntegerType(type.getIntOrFloatBitWidth());
  Scalar whole = value.bitsAs(bits);
  Scalar moved = move(whole.to(getI32Type(), false)).to(bits, false);
  if (bits.isInteger(64))
    moved = moved | (move((whole >> 32).to(getI32Type())).to(bits, false) * (int64_t{1} << 32));
  return moved.bitsAs(type);
}

Scalars KernelBuilder::reduce(Scalars values, Team team, Combine combine, Scalar isWanted) {
  int64_t span = team.members * team.spacing;
  for (int64_t offset = team.spacing; offset < std::min(span, kThreadsPerWarp); offset *= 2)
    for (Scalar &value : values)
      value = combine(value, shuffle(value, offset, mlir::gpu::ShuffleMode::XOR));
  int64_t gap = std::max(team.spacing, kThreadsPerWarp);
  if (span <= gap)
    return values;

  Array &shared = sharedArrays[{values.front().getType(), values.size()}];
  if (!shared.pointer)
    shared = share(values.front().getType(), kThreadsPerBlock * std::ssize(values));
  Scalar own = thread();
  for (int64_t i = 0; i < std::ssize(values); ++i)
    shared.store(own + (i * kThreadsPerBlock), values[i]);
  barrier();
  Scalar first = (own / span * span) + (own % gap);
  auto gather = [&] {
    Scalars totals(values.size());
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      for (int64_t offset = 0; offset < span; offset += gap) {
        Scalar part = shared[first + ((i * kThreadsPerBlock) + offset)];
        totals[i] = offset == 0 ? part : combine(totals[i], part);
      }
    }
    return totals;
  };
  values = isWanted ? choose(isWanted, gather, values) : gather();
  // The next turn writes the same memory.
  barrier();
  return values;
}

void KernelBuilder::fail(const Check &check, Scalar position, Scalar value) {
  Scalar before =
      make<LLVM::AtomicRMWOp>(LLVM::AtomicBinOp::xchg, check.flag.pointer,
                              constant(getI32Type(), 1), LLVM::AtomicOrdering::monotonic, "device");
  when(before.equals(0), [&] {
    for (auto [slot, word] : llvm::enumerate(Scalars{check.number, position, value}))
      check.report.store(index(static_cast<int64_t>(slot)), word.to(getI64Type()));
  });
}

Scalars KernelBuilder::unflatten(Scalar flat, ArrayRef<Scalar> sizes) {
  Scalars position(sizes.size());
  for (size_t axis = sizes.size(); axis-- > 1;) {
    Scalar rest = flat / sizes[axis];
    position[axis] = flat - (rest * sizes[axis]);
    flat = rest;
  }
  if (!sizes.empty())
    position[0] = flat;
  return position;
}

Scalar KernelBuilder::dot(ArrayRef<Scalar> position, ArrayRef<Scalar> strides) {
  Scalar offset = index(0);
  for (auto [along, stride] : llvm::zip(position, strides))
    if (stride)
      offset = offset + (along * stride);
  return offset;
}

Scalar KernelBuilder::product(ArrayRef<Scalar> sizes) {
  Scalar count = index(1);
  for (Scalar size : sizes)
    count = count * size;
  return count;
}

} // namespace dtf::gpu
