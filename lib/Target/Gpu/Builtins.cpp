// The kernels that move elements, and that check indices and conditions.

#include "Builtins.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace dtf::gpu {

SymbolRefAttr referenceTo(mlir::gpu::GPUModuleOp module, StringRef kernel) {
  return SymbolRefAttr::get(module.getSymNameAttr(),
                            FlatSymbolRefAttr::get(module.getContext(), kernel));
}

Builtins::Builtins(mlir::gpu::GPUModuleOp module) : module(module) {
  for (auto kernel : module.getOps<mlir::gpu::GPUFuncOp>())
    defined.insert(kernel.getName());
}

Builtins::Kernel Builtins::defineNamed(function_ref<void(KernelBuilder &)> emit, StringRef text) {
  // PTX allows only letters, digits and underscores.
  std::string name = text.drop_back().str();
  std::erase(name, '>');
  std::ranges::replace_if(name, std::not_fn(llvm::isAlnum), '_');
  if (defined.insert(name).second) {
    KernelBuilder builder(module, name);
    emit(builder);
  }
  return referenceTo(module, name);
}

Type Builtins::unitOf(Type element) const {
  return IntegerType::get(element.getContext(), storedType(element).getIntOrFloatBitWidth());
}

Type Builtins::vectorUnit() const {
  return VectorType::get({kVectorBytes / 4}, IntegerType::get(module->getContext(), 32));
}

Builtins::Kernel Builtins::copy(Type unit, int64_t rank) {
  auto emit = [&](KernelBuilder &b) {
    Array to = b.takeArray(unit);
    Array from = b.takeArray(unit);
    Scalars sizes = b.takeIndices(rank);
    Scalars toStrides = b.takeIndices(rank);
    Scalars fromStrides = b.takeIndices(rank);
    b.forEachByThread(b.product(sizes), [&](Scalar item) {
      Scalars position = b.unflatten(item, sizes);
      Scalar value = from[b.dot(position, fromStrides)];
      to.store(b.dot(position, toStrides), value);
    });
  };
  return define(emit, "copy", unit, rank);
}

Builtins::Kernel Builtins::transpose(Type unit) {
  auto emit = [&](KernelBuilder &b) {
    constexpr int64_t side = kThreadsPerWarp, pitch = side + 1,
                      rowsAtOnce = kThreadsPerBlock / side;
    Array to = b.takeArray(unit), from = b.takeInput(unit), tile = b.share(unit, side * pitch);
    Scalars sizes = b.takeIndices(2), toStrides = b.takeIndices(2), fromStrides = b.takeIndices(2);
    Scalars tiles{(sizes[0] + (side - 1)) / side, (sizes[1] + (side - 1)) / side};
    Scalar lane = b.thread() % side, warp = b.thread() / side, first = b.block();
    b.forEach(first, b.product(tiles), b.blocks(), [&](Scalar item) {
      Scalars corner = b.unflatten(item, tiles);
      // Both sides are read and written along their rows. Beyond an edge, threads repeat the last.
      auto offsetOf = [&](Scalar row, Scalar column, ArrayRef<Scalar> strides) {
        return b.dot({smaller((corner[0] * side) + row, sizes[0] - 1),
                      smaller((corner[1] * side) + column, sizes[1] - 1)},
                     strides);
      };
      for (int64_t done = 0; done < side; done += rowsAtOnce)
        tile.store((lane * pitch) + warp + done, from[offsetOf(lane, warp + done, fromStrides)]);
      b.barrier();
      for (int64_t done = 0; done < side; done += rowsAtOnce)
        to.store(offsetOf(warp + done, lane, toStrides), tile[((warp + done) * pitch) + lane]);
      b.barrier();
    });
  };
  return define(emit, "transpose", unit);
}

Builtins::Kernel Builtins::sumTo(Type element, int64_t rank) {
  Type stored = storedType(element);
  auto emit = [&](KernelBuilder &b) {
    Array result = b.takeArray(stored);
    Array input = b.takeArray(stored);
    Scalars kept = b.takeIndices(rank);
    Scalars summed = b.takeIndices(rank);
    Scalars strides = b.takeIndices(rank);
    Type wide = sumTypeOf(stored);
    b.forEachByWarp(b.product(kept), [&](Scalar output, Scalar lane) {
      Scalar start = b.dot(b.unflatten(output, kept), strides);
      Scalar count = b.product(summed);
      Scalar step = b.index(kThreadsPerWarp);
      Scalar total =
          b.accumulate(lane, count, step, b.constant(wide, 0), [&](Scalar item, Scalar sum) {
            return sum + input[start + b.dot(b.unflatten(item, summed), strides)].to(wide);
          });
      total = b.reduce(total, {kThreadsPerWarp, 1}, std::plus<Scalar>());
      b.when(lane.equals(0), [&] { result.store(output, total.to(stored)); });
    });
  };
  return define(emit, "sum_to", stored, rank);
}

/// Indices of any type, read as i64.
class Indices {
public:
  Indices(KernelBuilder &builder, Type type)
      : array(builder.takeArray(storedType(type))), isSigned(!type.isUnsignedInteger()) {}

  Scalar operator[](Scalar position) const {
    return array[position].to(position.builder().getI64Type(), isSigned);
  }

private:
  Array array;
  bool isSigned;
};

Builtins::Kernel Builtins::gather(Type unit, Type index) {
  auto emit = [&](KernelBuilder &b) {
    Array rows = b.takeArray(unit);
    Array table = b.takeArray(unit);
    Indices indices(b, index);
    Scalar count = b.takeIndex();
    Scalar rowUnits = b.takeIndex();
    Scalar perBatch = b.takeIndex();
    Scalar outerPerBatch = b.takeIndex();
    Scalar limit = b.takeIndex();
    Check check = b.takeCheck();
    b.forEachByThread(count, [&](Scalar item) {
      Scalars at = b.unflatten(item, {Scalar(), perBatch, rowUnits});
      Scalar position = (at[0] / outerPerBatch * perBatch) + at[1];
      Scalar row = indices[position];
      Scalar fits = row.isBelow(limit);
      b.when(fits, [&] { rows.store(item, table[(((at[0] * limit) + row) * rowUnits) + at[2]]); });
      b.when(~fits, [&] { b.fail(check, position, row); });
    });
  };
  return define(emit, "gather", unit, index);
}

Builtins::Kernel Builtins::checkIndices(Type index) {
  auto emit = [&](KernelBuilder &b) {
    Indices indices(b, index);
    Scalar count = b.takeIndex();
    Scalar limit = b.takeIndex();
    Array owners = b.takeArray(b.getI32Type());
    Check check = b.takeCheck();
    b.forEachByThread(count, [&](Scalar position) {
      Scalar row = indices[position];
      Scalar fits = row.isBelow(limit);
      b.when(fits & ~owners.isNull(), [&] { owners.store(row, position.to(owners.element)); });
      b.when(~fits, [&] { b.fail(check, position, row); });
    });
  };
  return define(emit, "check_indices", index);
}

static void combineAtomically(LLVM::AtomicBinOp how, const Array &array, Scalar index,
                              Scalar value) {
  LLVM::AtomicRMWOp::create(value.builder(), how, array.at(index), value,
                            LLVM::AtomicOrdering::monotonic, "device");
}

Builtins::Kernel Builtins::settleOwners(Type index) {
  auto emit = [&](KernelBuilder &b) {
    Indices indices(b, index);
    Scalar count = b.takeIndex();
    Scalar limit = b.takeIndex();
    Array owners = b.takeArray(b.getI32Type());
    b.forEachByThread(count, [&](Scalar position) {
      Scalar row = indices[position];
      b.when(row.isBelow(limit), [&] {
        combineAtomically(LLVM::AtomicBinOp::max, owners, row, position.to(owners.element));
      });
    });
  };
  return define(emit, "settle_owners", index);
}

/// A subtraction is the addition of the negative.
static LLVM::AtomicBinOp atomicFor(Combining how, Type element) {
  using enum LLVM::AtomicBinOp;
  auto choices = isa<FloatType>(element)       ? std::array{fadd, fmaximum, fminimum}
                 : element.isUnsignedInteger() ? std::array{add, umax, umin}
                                               : std::array{add, max, min};
  return choices[how == Combining::Max ? 1 : how == Combining::Min ? 2 : 0];
}

Builtins::Kernel Builtins::scatter(Combining how, Type element, Type index) {
  if (how == Combining::Replace)
    element = unitOf(element);
  auto emit = [&](KernelBuilder &b) {
    Array target = b.takeArray(storedType(element));
    Array rows = b.takeArray(target.element);
    Indices indices(b, index);
    Array owners = b.takeArray(b.getI32Type());
    Scalar count = b.takeIndex();
    Scalar rowSize = b.takeIndex();
    Scalar isClear = b.takeArray(b.getI32Type())[b.index(0)].equals(0);
    b.forEachByThread(isClear.select(count, b.index(0)), [&](Scalar item) {
      Scalars at = b.unflatten(item, {Scalar(), rowSize});
      Scalar row = indices[at[0]];
      Scalar place = (row * rowSize) + at[1];
      Scalar value = rows[item];
      if (how != Combining::Replace)
        return combineAtomically(atomicFor(how, element), target, place,
                                 how == Combining::Subtract ? value * -1 : value);
      Scalar owns = b.choose(
          ~owners.isNull(), [&] { return Scalars{owners[row].equals(at[0].to(owners.element))}; },
          ~(row < 0))[0];
      b.when(owns, [&] { target.store(place, value); });
    });
  };
  return define(emit, "scatter", stringifyCombining(how), element, index);
}

Builtins::Kernel Builtins::checkAll() {
  auto emit = [&](KernelBuilder &b) {
    Array condition = b.takeArray(b.getI8Type());
    Scalar count = b.takeIndex();
    Check check = b.takeCheck();
    b.forEachByThread(count, [&](Scalar position) {
      b.when(condition[position].equals(0), [&] { b.fail(check, position, b.index(0)); });
    });
  };
  return define(emit, "check_all");
}

Builtins::Kernel Builtins::replace(Type unit) {
  auto emit = [&](KernelBuilder &b) {
    Array to = b.takeArray(unit), from = b.takeArray(unit), old = b.takeArray(unit);
    Scalar count = b.takeIndex();
    Scalar isClear = b.takeArray(b.getI32Type())[b.index(0)].equals(0);
    b.forEachByThread(count, [&](Scalar item) {
      Scalar fresh = from[item];
      to.store(item, isClear.select(fresh, old[item]));
    });
  };
  return define(emit, "replace", unit);
}

} // namespace dtf::gpu
