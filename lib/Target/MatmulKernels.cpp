// Generates the register tiles and packing routines that dtf/Support/KernelAbi.h describes. They
// fit every shape, so they are made once, when dtf is built.

#include "ObjectFiles.h"

#include "dtf/Dialect/Tensors.h"
#include "dtf/Support/KernelAbi.h"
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
        lanes(vectorBytesOf(set) / static_cast<int>(bytes)),
        vectorType(VectorType::get({lanes}, element)),
        pointerType(LLVM::LLVMPointerType::get(module.getContext())) {}

  void emitTile(StringRef name, int rows, int vectors) {
    auto [a, b, c, depth, aRowStride, aDepthStride, bStride, cStride, columns, accumulate] =
        begin<3, 7>(name);
    SmallVector<Value> aRows, targets;
    for (int row = 0; row < rows; ++row) {
      aRows.push_back(at(a, times(aRowStride, row)));
      for (int vector = 0; vector < vectors; ++vector) {
        targets.push_back(at(at(c, times(cStride, row)), number(int64_t{vector} * lanes)));
        LLVM::Prefetch::create(builder, targets.back(), /*rw=*/1, /*hint=*/3, /*cache=*/1);
      }
    }
    SmallVector<Value> sums = loop(
        depth, 1, SmallVector<Value>(targets.size(), zeros()), [&](Value k, ValueRange partial) {
          Value bRow = at(b, arith::MulIOp::create(builder, k, bStride));
          auto right = llvm::map_to_vector(llvm::seq(vectors), [&](int64_t vector) {
            return load(at(bRow, number(vector * lanes)));
          });
          Value aOffset = arith::MulIOp::create(builder, k, aDepthStride);
          SmallVector<Value> next;
          for (Value aRow : aRows) {
            Value left = vector::BroadcastOp::create(
                builder, vectorType, LLVM::LoadOp::create(builder, element, at(aRow, aOffset)));
            for (Value column : right)
              next.push_back(multiplyAdd(left, column, partial[next.size()]));
          }
          return next;
        });

    Value lastMask = maskOf(minus(columns, number(int64_t{vectors - 1} * lanes)));
    auto storeAll = [&](bool adds) {
      for (auto [index, sum, target] : llvm::enumerate(sums, targets)) {
        Value mask = (index + 1) % vectors == 0 ? lastMask : Value();
        store(adds ? add(load(target, mask), sum) : sum, target, mask);
      }
    };
    when(isLess(number(0), accumulate), [&] { storeAll(true); }, [&] { storeAll(false); });
  }

  void emitPack(StringRef name) {
    auto [source, panel, depth, columns, stride, width] = begin<2, 4>(name);
    loop(depth, 1, {}, [&](Value k, ValueRange) {
      Value from = at(source, arith::MulIOp::create(builder, k, stride));
      Value to = at(panel, arith::MulIOp::create(builder, k, width));
      return loop(columns, lanes, {}, [&](Value column, ValueRange) {
        store(load(at(from, column), maskOf(minus(columns, column))), at(to, column));
        return SmallVector<Value>();
      });
    });
  }

  void emitPackTransposed(StringRef name) {
    auto [source, panel, depth, columns, stride, width] = begin<2, 4>(name);
    loop(columns, lanes, {}, [&](Value column, ValueRange) {
      return loop(depth, lanes, {}, [&](Value k, ValueRange) {
        Value depthLeft = minus(depth, k);
        SmallVector<Value> square;
        for (int lane = 0; lane < lanes; ++lane) {
          Value line = arith::AddIOp::create(builder, column, number(lane));
          Value count =
              arith::SelectOp::create(builder, isLess(line, columns), depthLeft, number(0));
          square.push_back(
              load(at(at(source, arith::MulIOp::create(builder, line, stride)), k), maskOf(count)));
        }
        Value corner = at(at(panel, arith::MulIOp::create(builder, k, width)), column);
        for (auto [lane, line] : llvm::enumerate(transposed(square))) {
          auto row = static_cast<int64_t>(lane);
          when(
              isLess(number(row), depthLeft), [&] { store(line, at(corner, times(width, row))); },
              [] {});
        }
        return SmallVector<Value>();
      });
    });
  }

private:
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
  Value times(Value value, int64_t factor) {
    return arith::MulIOp::create(builder, value, number(factor));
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

  SmallVector<Value> loop(Value end, int step, ValueRange initial,
                          function_ref<SmallVector<Value>(Value, ValueRange)> emitBody) {
    auto op = scf::ForOp::create(builder, number(0), end, number(step), initial);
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
  int lanes;
  VectorType vectorType;
  Type pointerType;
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
  for (int vectors = 1; vectors <= matmul::kMaxVectors; ++vectors) {
    for (int rows = 1; rows <= matmul::kMaxRows; ++rows) {
      if (vectors <= matmul::maxVectors(set) && rows <= matmul::maxRows(set, vectors))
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
    for (ElementType type : matmul::kElementTypes)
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
