// Generates the register tiles and packing routines that dtf/Support/Tiles.h describes. They
// fit every shape, so they are made once, when dtf is built.

#include "ObjectFiles.h"

#include "dtf/Dialect/Tensors.h"
#include "dtf/Support/Tiles.h"
#include "dtf/Target/NativeCode.h"
#include "dtf/Target/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/IR/Constants.h"

using namespace mlir;

namespace dtf {
namespace {

/// Writes the routines for one instruction set and element type.
class MatmulGenerator {
public:
  MatmulGenerator(ModuleOp module, InstructionSet set, ElementType type)
      : builder(ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody())),
        module(module), element(fromElementType(module.getContext(), type)), bytes(sizeOf(type)),
        set(set), lanes(vectorBytesOf(set) / static_cast<int>(bytes)),
        vectorType(VectorType::get({lanes}, element)),
        pointerType(LLVM::LLVMPointerType::get(module.getContext())) {}

  void emitTile(StringRef name, int rows, int vectors) {
    work = begin<1, 0>(name)[0];
    Value width = number(int64_t{vectors} * lanes);
    Values first{number(0), address(offsetof(Work, linesAhead))};
    loop(word(offsetof(Work, columns)), width, first, [&](Value column, ValueRange carried) {
      for (auto [index, target] : llvm::enumerate(targetsOf(rows, vectors, column)))
        if (index % vectors * lanes * bytes % kCacheLine == 0)
          LLVM::Prefetch::create(builder, target, /*rw=*/1, /*hint=*/3, /*cache=*/1);
      Values sums = multiply(rows, vectors, carried[0], carried[1]);
      Value nextLine = sums.pop_back_val();
      finishPanel(sums, rows, vectors, column);
      return Values{plus(carried[0], number(1)), nextLine};
    });
  }

  void emitPack(StringRef name) {
    auto [source, panels, depth, columns, stride, width, pitch, panelStride] = begin<2, 6>(name);
    constexpr int64_t group = 4;
    Value lastRow = minus(depth, number(1));
    loop(depth, number(group), {}, [&](Value k, ValueRange) {
      // Beyond the end, the last row is copied again.
      auto rows = llvm::map_to_vector(llvm::seq(group), [&](int64_t row) -> Value {
        return arith::MinSIOp::create(builder, plus(k, number(row)), lastRow);
      });
      loop(columns, width, panels, [&](Value first, ValueRange panel) {
        Value left = minus(columns, first);
        loop(arith::MinSIOp::create(builder, left, width), number(lanes), {},
             [&](Value column, ValueRange) {
               auto copy = [&](Value mask) {
                 for (Value row : rows) {
                   Value from = at(at(source, times(row, stride)), plus(first, column));
                   prefetch(at(from, times(stride, number(2 * group))));
                   store(load(from, mask), at(at(panel[0], times(row, pitch)), column));
                 }
               };
               when(
                   isLess(minus(left, column), number(lanes)),
                   [&] { copy(maskOf(minus(left, column))); }, [&] { copy({}); });
               return Values();
             });
        return Values{at(panel[0], panelStride)};
      });
      return Values();
    });
  }

  void emitPackTransposed(StringRef name) {
    auto [source, panels, depth, columns, stride, width, pitch, panelStride] = begin<2, 6>(name);
    loop(columns, number(lanes), {}, [&](Value column, ValueRange) {
      Value panel =
          at(at(panels, times(arith::DivUIOp::create(builder, column, width), panelStride)),
             arith::RemUIOp::create(builder, column, width));
      return loop(depth, number(lanes), {}, [&](Value k, ValueRange) {
        Value corner = at(panel, times(k, pitch));
        Value depthLeft = minus(depth, k);
        auto transposeSquare = [&](bool isWhole) {
          Values square;
          for (int lane = 0; lane < lanes; ++lane) {
            Value line = arith::AddIOp::create(builder, column, number(lane));
            Value count =
                arith::SelectOp::create(builder, isLess(line, columns), depthLeft, number(0));
            square.push_back(
                load(at(at(source, times(line, stride)), k), isWhole ? Value() : maskOf(count)));
          }
          for (auto [lane, line] : llvm::enumerate(transposed(square))) {
            Value row = number(static_cast<int64_t>(lane));
            auto storeLine = [&] { store(line, at(corner, times(pitch, row))); };
            isWhole ? storeLine() : when(isLess(row, depthLeft), storeLine, [] {});
          }
        };
        Value least = arith::MinSIOp::create(builder, depthLeft, minus(columns, column));
        when(
            isLess(least, number(lanes)), [&] { transposeSquare(false); },
            [&] { transposeSquare(true); });
        return Values();
      });
    });
  }

private:
  using Values = SmallVector<Value>;
  using Work = tiles::Work;

  static constexpr size_t kCacheLine = 64;

  void finishPanel(Values sums, int rows, int vectors, Value column) {
    Value left = minus(word(offsetof(Work, columns)), column);
    Values targets = targetsOf(rows, vectors, column);
    // A masked access is slow on some CPUs, even if it masks nothing.
    auto finish = [&](Value lastMask) {
      auto maskAt = [&](size_t index) { return (index + 1) % vectors == 0 ? lastMask : Value(); };
      Value accumulates = isLess(number(0), word(offsetof(Work, accumulates)));
      Values totals = update(accumulates, sums, [&](Values &each) {
        for (auto [index, sum] : llvm::enumerate(each))
          sum = add(load(targets[index], maskAt(index)), sum);
      });
      if (isa<FloatType>(element))
        totals = applyEpilogue(totals, vectors, column, maskAt);
      for (auto [index, total] : llvm::enumerate(totals))
        store(total, targets[index], maskAt(index));
    };
    when(
        isLess(left, number(int64_t{vectors} * lanes)),
        [&] { finish(maskOf(minus(left, number(int64_t{vectors - 1} * lanes)))); },
        [&] { finish({}); });
  }

  Value field(size_t offset, Type type) {
    return LLVM::LoadOp::create(builder, type,
                                LLVM::GEPOp::create(builder, pointerType, builder.getI8Type(), work,
                                                    number(static_cast<int64_t>(offset))));
  }
  Value word(size_t offset) { return field(offset, builder.getI64Type()); }
  Value address(size_t offset) { return field(offset, pointerType); }

  /// An entry of one of the work's tables of offsets.
  Value entry(size_t table, Value index) {
    Type type = builder.getI64Type();
    return LLVM::LoadOp::create(
        builder, type, LLVM::GEPOp::create(builder, pointerType, type, address(table), index));
  }

  Values targetsOf(int rows, int vectors, Value column) {
    Values targets;
    for (int64_t row = 0; row < rows; ++row) {
      Value first =
          at(at(address(offsetof(Work, c)), column), entry(offsetof(Work, cRows), number(row)));
      for (int64_t vector = 0; vector < vectors; ++vector)
        targets.push_back(at(first, number(vector * lanes)));
    }
    return targets;
  }

  /// One step along the depth. The state is the sums, and after them the row of B.
  Values addOuterProduct(ValueRange aRows, Value offset, int64_t further, ValueRange state,
                         Value bStride) {
    auto right = llvm::map_to_vector(
        llvm::seq<int64_t>((state.size() - 1) / aRows.size()),
        [&](int64_t vector) { return load(at(state.back(), number(vector * lanes))); });
    Values next;
    for (Value aRow : aRows) {
      Value left = vector::BroadcastOp::create(
          builder, vectorType,
          LLVM::LoadOp::create(builder, element, at(at(aRow, offset), number(further))));
      for (Value column : right)
        next.push_back(multiplyAdd(left, column, state[next.size()]));
    }
    next.push_back(at(state.back(), bStride));
    return next;
  }

  /// Fetches the line that `line` points to, and returns the next entry of that list, if any.
  Value fetchLine(Value line, Value last) {
    prefetch(LLVM::LoadOp::create(builder, pointerType, line));
    Value next = LLVM::GEPOp::create(builder, pointerType, pointerType, line, number(1));
    return arith::SelectOp::create(
        builder, LLVM::ICmpOp::create(builder, LLVM::ICmpPredicate::eq, line, last), line, next);
  }

  /// The sums for one panel, row by row, and after them what `line` has advanced to.
  Values multiply(int rows, int vectors, Value panel, Value line) {
    auto aRows = llvm::map_to_vector(llvm::seq<int64_t>(rows), [&](int64_t row) {
      return at(address(offsetof(Work, a)), entry(offsetof(Work, aRows), number(row)));
    });
    Value aStep = word(offsetof(Work, aStep));
    Value bStride = word(offsetof(Work, bStride));
    Value length = word(offsetof(Work, length));
    Value rowAhead = arith::MinSIOp::create(builder, panel, number(tiles::kMaxRows - 1));
    Value ahead = at(address(offsetof(Work, a)), entry(offsetof(Work, aAhead), rowAhead));
    Value lastLine = address(offsetof(Work, lastLineAhead));
    bool isUsual = isa<FloatType>(element) && vectors == tiles::panelVectors(set) &&
                   rows == tiles::maxRows(set, vectors);
    // Those of a row in place, and of a packed one.
    constexpr std::array<int64_t, 2> usualSteps{1, tiles::kMaxRows};
    constexpr int64_t unroll = tiles::kStepsPerFetch;
    int64_t width = int64_t{vectors} * lanes;

    Values state(static_cast<size_t>(rows) * vectors, zeros());
    state.push_back(
        at(address(offsetof(Work, b)), times(panel, word(offsetof(Work, panelStride)))));
    state.push_back(line);
    state = loop(
        word(offsetof(Work, numSegments)), number(1), state, [&](Value segment, ValueRange outer) {
          Value start = entry(offsetof(Work, segments), segment);
          Value done = number(0);
          Values carried = outer;
          // With constant strides, a turn has fewer instructions, which tells on a core that is
          // shared.
          for (int64_t step : isUsual ? ArrayRef(usualSteps) : ArrayRef<int64_t>()) {
            Value fits = arith::AndIOp::create(builder, isEqual(aStep, number(step)),
                                               isEqual(bStride, number(width)));
            Value count = arith::SelectOp::create(
                builder, fits, arith::AndIOp::create(builder, length, number(-unroll)), number(0));
            carried = loop(count, number(unroll), carried, [&](Value k, ValueRange partial) {
              Value offset = plus(start, times(k, number(step)));
              if (step == 1)
                prefetch(at(ahead, offset));
              Values next = partial.drop_back();
              for (int64_t turn = 0; turn < unroll; ++turn)
                next = addOuterProduct(aRows, offset, turn * step, next, number(width));
              next.push_back(fetchLine(partial.back(), lastLine));
              return next;
            });
            done = plus(done, count);
          }
          start = plus(start, times(done, aStep));
          Values rest = loop(minus(length, done), number(1), ValueRange(carried).drop_back(),
                             [&](Value k, ValueRange partial) {
                               return addOuterProduct(aRows, plus(start, times(k, aStep)), 0,
                                                      partial, bStride);
                             });
          rest.push_back(carried.back());
          return rest;
        });
    state.erase(state.end() - 2);
    return state;
  }

  Values applyEpilogue(const Values &sums, int vectors, Value column,
                       function_ref<Value(size_t)> maskAt) {
    auto isGiven = [&](size_t offset) {
      return arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, word(offset), number(0));
    };
    auto ofColumn = [&](size_t offset, size_t index) {
      return load(
          at(at(address(offset), column), number(static_cast<int64_t>(index % vectors) * lanes)),
          maskAt(index));
    };
    Values scaled = update(isGiven(offsetof(Work, scale)), sums, [&](Values &each) {
      for (auto [index, sum] : llvm::enumerate(each))
        sum = arith::MulFOp::create(builder, sum, ofColumn(offsetof(Work, scale), index));
    });
    return update(isGiven(offsetof(Work, bias)), scaled, [&](Values &each) {
      for (auto [index, sum] : llvm::enumerate(each))
        sum = add(sum, ofColumn(offsetof(Work, bias), index));
      for (auto [offset, beyond] : {std::pair(offsetof(Work, low), arith::CmpFPredicate::OLT),
                                    std::pair(offsetof(Work, high), arith::CmpFPredicate::OGT)}) {
        Value bound = field(offset, builder.getF64Type());
        if (bound.getType() != element)
          bound = arith::TruncFOp::create(builder, element, bound);
        bound = vector::BroadcastOp::create(builder, vectorType, bound);
        for (Value &sum : each)
          sum = arith::SelectOp::create(builder, arith::CmpFOp::create(builder, beyond, sum, bound),
                                        bound, sum);
      }
    });
  }

  /// What `change` makes of the values if the condition holds, and else the values.
  Values update(Value condition, const Values &values, function_ref<void(Values &)> change) {
    auto op = scf::IfOp::create(builder, ValueRange(values).getTypes(), condition,
                                /*withElseRegion=*/true);
    OpBuilder::InsertionGuard restore(builder);
    builder.setInsertionPointToStart(op.thenBlock());
    Values changed = values;
    change(changed);
    scf::YieldOp::create(builder, changed);
    builder.setInsertionPointToStart(op.elseBlock());
    scf::YieldOp::create(builder, values);
    return op.getResults();
  }
  /// Starts a function of pointers and then integers, and returns its arguments.
  template <size_t pointers, size_t integers>
  std::array<Value, pointers + integers> begin(StringRef name) {
    SmallVector<Type> types(pointers, pointerType);
    types.append(integers, builder.getI64Type());
    builder.setInsertionPointToEnd(module.getBody());
    auto function = func::FuncOp::create(builder, name, builder.getFunctionType(types, {}));
    builder.setInsertionPointToStart(function.addEntryBlock());
    builder.setInsertionPoint(func::ReturnOp::create(builder));
    std::array<Value, pointers + integers> arguments;
    llvm::copy(function.getArguments(), arguments.begin());
    return arguments;
  }

  Value number(int64_t value) { return arith::ConstantIntOp::create(builder, value, 64); }
  Value times(Value left, Value right) { return arith::MulIOp::create(builder, left, right); }
  Value plus(Value left, Value right) { return arith::AddIOp::create(builder, left, right); }
  Value isEqual(Value left, Value right) {
    return arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, left, right);
  }
  void prefetch(Value pointer) {
    LLVM::Prefetch::create(builder, pointer, /*rw=*/0, /*hint=*/2, /*cache=*/1);
  }
  Value minus(Value left, Value right) { return arith::SubIOp::create(builder, left, right); }
  Value isLess(Value left, Value right) {
    return arith::CmpIOp::create(builder, arith::CmpIPredicate::slt, left, right);
  }
  Value zeros() { return arith::ConstantOp::create(builder, builder.getZeroAttr(vectorType)); }
  Value at(Value pointer, Value offset) {
    return LLVM::GEPOp::create(builder, pointerType, element, pointer, offset);
  }

  Value maskOf(Value count) {
    Value atMostAll = arith::MinSIOp::create(builder, count, number(lanes));
    return vector::CreateMaskOp::create(
        builder, vectorType.clone(builder.getI1Type()),
        Value(arith::IndexCastOp::create(builder, builder.getIndexType(), atMostAll)));
  }

  Value load(Value pointer, Value mask = {}) {
    if (mask)
      return LLVM::MaskedLoadOp::create(builder, vectorType, pointer, mask, zeros(), bytes);
    return LLVM::LoadOp::create(builder, vectorType, pointer, bytes);
  }

  void store(Value value, Value pointer, Value mask = {}) {
    if (mask)
      LLVM::MaskedStoreOp::create(builder, value, pointer, mask, bytes);
    else
      LLVM::StoreOp::create(builder, value, pointer, bytes);
  }

  Value add(Value left, Value right) {
    return isa<FloatType>(element) ? Value(arith::AddFOp::create(builder, left, right))
                                   : arith::AddIOp::create(builder, left, right);
  }

  Value multiplyAdd(Value left, Value right, Value sum) {
    return isa<FloatType>(element) ? vector::FMAOp::create(builder, left, right, sum)
                                   : add(arith::MulIOp::create(builder, left, right), sum);
  }

  /// Interleaving the two halves of the rows, once for each bit of their number, transposes them.
  SmallVector<Value> transposed(SmallVector<Value> rows) {
    for (int round = 1; round < lanes; round *= 2) {
      SmallVector<Value> next;
      for (int row = 0; row < lanes; ++row) {
        auto picks = llvm::map_to_vector(llvm::seq<int64_t>(lanes), [&](int64_t lane) {
          return (lane % 2 * lanes) + (lane / 2) + (row % 2 * lanes / 2);
        });
        next.push_back(
            vector::ShuffleOp::create(builder, rows[row / 2], rows[(row + lanes) / 2], picks));
      }
      rows = next;
    }
    return rows;
  }

  SmallVector<Value> loop(Value end, Value step, ValueRange initial,
                          function_ref<SmallVector<Value>(Value, ValueRange)> emitBody) {
    auto op = scf::ForOp::create(builder, number(0), end, step, initial);
    OpBuilder::InsertionGuard restore(builder);
    builder.setInsertionPointToStart(op.getBody());
    SmallVector<Value> next = emitBody(op.getInductionVar(), op.getRegionIterArgs());
    if (!initial.empty())
      scf::YieldOp::create(builder, next);
    return op.getResults();
  }

  void when(Value condition, function_ref<void()> ifTrue, function_ref<void()> ifFalse) {
    auto op = scf::IfOp::create(builder, condition, /*withElseRegion=*/true);
    OpBuilder::InsertionGuard restore(builder);
    builder.setInsertionPointToStart(op.thenBlock());
    ifTrue();
    builder.setInsertionPointToStart(op.elseBlock());
    ifFalse();
  }

  ImplicitLocOpBuilder builder;
  ModuleOp module;
  Type element;
  unsigned bytes;
  InstructionSet set;
  int lanes;
  VectorType vectorType;
  Type pointerType;
  /// The argument of the tile that is being written.
  Value work;
};

/// A pointer of the table; one with no name is null.
struct Slot {
  std::string name;
  InstructionSet set;
};

void generate(ModuleOp module, InstructionSet set, ElementType type, std::vector<Slot> &slots) {
  MatmulGenerator generator(module, set, type);
  auto add = [&](const auto &...suffix) -> StringRef {
    return slots.emplace_back(strCat("dtf_matmul_", nameOf(set), "_", type, "_", suffix...), set)
        .name;
  };
  generator.emitPack(add("pack"));
  generator.emitPackTransposed(add("pack_transposed"));
  for (int vectors = 1; vectors <= tiles::kMaxVectors; ++vectors) {
    for (int rows = 1; rows <= tiles::kMaxRows; ++rows) {
      if (rows <= tiles::maxRows(set, vectors))
        generator.emitTile(add(rows, "x", vectors), rows, vectors);
      else
        slots.emplace_back();
    }
  }
}

} // namespace

Result<std::string> generateMatmulKernels(MLIRContext &context) {
  context.loadDialect<arith::ArithDialect, func::FuncDialect, LLVM::LLVMDialect, scf::SCFDialect,
                      vector::VectorDialect>();
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&context));
  std::vector<Slot> slots;
  for (InstructionSet set : kInstructionSets)
    for (ElementType type : tiles::kElementTypes)
      generate(*module, set, type, slots);
  PassManager passes(&context);
  addLoweringToLLVM(passes);
  if (failed(passes.run(*module)))
    return Status(StatusCode::Internal, "the matmul kernels could not be lowered");

  llvm::LLVMContext llvmContext;
  DTF_ASSIGN(std::unique_ptr<llvm::Module> translated, translateToLLVM(*module, llvmContext));
  auto *pointer = llvm::PointerType::getUnqual(llvmContext);
  auto pointers = llvm::map_to_vector(slots, [&](const Slot &slot) -> llvm::Constant * {
    if (slot.name.empty())
      return llvm::ConstantPointerNull::get(pointer);
    llvm::Function *function = translated->getFunction(slot.name);
    function->setLinkage(llvm::GlobalValue::InternalLinkage);
    setInstructionSet(*function, slot.set);
    return function;
  });
  auto *type = llvm::ArrayType::get(pointer, pointers.size());
  auto *table =
      llvm::cast<llvm::GlobalVariable>(translated->getOrInsertGlobal("dtf_matmul_kernels", type));
  table->setInitializer(llvm::ConstantArray::get(type, pointers));
  table->setConstant(true);
  return emitObject(*translated);
}

} // namespace dtf
