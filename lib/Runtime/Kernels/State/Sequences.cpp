// The state that a sequence carries, and the tensors that grow with it.

#include "../../Sequence.h"
#include "../Kernels.h"
#include "../ShapeRules.h"

#include "dtf/Runtime/Step.h"
#include "dtf/Support/Shortcuts.h"

namespace dtf {

static Result<Sequence *> sequenceOf(const Call &call) {
  if (Sequence *sequence = call.step().context().sequence.get())
    return sequence;
  return Status(StatusCode::FailedPrecondition,
                "the entry carries state, so its steps must belong to a sequence");
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Carried &attributes) {
  return makeKernel(Effort::Constant, [key = attributes.key](const Call &call) -> Status {
    DTF_ASSIGN(Sequence * sequence, sequenceOf(call));
    DTF_ASSIGN(Tensor value, sequence->carried(call.step().identity(), key));
    const TensorType &type = call.outputType(0);
    if (value.type() == ElementType::None) {
      DTF_ASSIGN(value, Tensor::allocate(type.element, call.outputShapeFrom(0)));
      std::fill_n(value.data(), value.byteSize(), std::byte());
    }
    if (value.type() != type.element || !type.admits(value.shape()))
      return invalidArgument("'", key, "' must be ", type.str(),
                             ", but the step before has carried ", value.tensorType().str());
    call.output(0) = std::move(value);
    return {};
  });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Carry &attributes) {
  return makeKernel(Effort::Constant, [key = attributes.key](const Call &call) -> Status {
    DTF_ASSIGN(Sequence * sequence, sequenceOf(call));
    return sequence->carry(call.step().identity(), key, call.takeInput(0));
  });
}

/// A tensor of `shape` that begins with the elements of `base`. If it `mayShare` them, it is the
/// same memory while that has room.
static Result<Tensor> lengthened(const Tensor &base, Shape shape, bool mayShare) {
  size_t bytes = byteSizeOf(base.type(), product(shape));
  if (mayShare && base.buffer() && base.data() == base.buffer().data() &&
      base.buffer().claim(base.byteSize(), bytes))
    return base.reshaped(std::move(shape));
  auto spare = static_cast<size_t>(static_cast<double>(bytes) * shortcuts::kRoomToGrow);
  DTF_ASSIGN(Tensor longer, Tensor::allocateWithRoom(base.type(), std::move(shape), spare));
  std::copy_n(base.data(), std::min(base.byteSize(), bytes), longer.data());
  return longer;
}

/// Puts each column of `rows` at its own start.
static void placeColumns(const Tensor &whole, const Tensor &rows, std::span<const int64_t> starts) {
  int64_t columns = std::ssize(starts);
  size_t bytes = byteSizeOf(rows.type(), sizeFrom(rows.shape(), 2));
  for (int64_t row = 0; row < rows.shape()[0] && bytes > 0; ++row)
    for (int64_t column = 0; column < columns; ++column)
      std::copy_n(rows.data() + (((row * columns) + column) * bytes), bytes,
                  whole.data() + ((((starts[column] + row) * columns) + column) * bytes));
}

static Status extend(const Call &call) {
  const Tensor &base = call.input(0), &rows = call.input(1), &whole = call.output(0);
  DTF_ASSIGN(Extension extension, extensionOf(call));
  DTF_ASSIGN(call.output(0), lengthened(base, extension.shape, extension.onlyAdds));
  if (call.numInputs() == 2) {
    std::copy_n(rows.data(), rows.byteSize(), whole.data() + base.byteSize());
    return {};
  }
  std::fill(whole.data() + std::min(base.byteSize(), whole.byteSize()),
            whole.data() + whole.byteSize(), std::byte());
  placeColumns(whole, rows, call.input(2).values<int64_t>());
  return {};
}

namespace {

class ExtendKernel : public Kernel {
public:
  void start(const Call &call) const override { call.finish(extend(call)); }
  int64_t cost(const Call &call) const override { return call.input(1).size(); }
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Extend &) {
  return KernelPointer(std::make_shared<ExtendKernel>());
}

} // namespace dtf
