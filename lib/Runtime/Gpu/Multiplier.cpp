#include "Multiplier.h"

#include "dtf/Support/SmallProducts.h"

namespace dtf::gpu {

Multiplier::Multiplier(const KernelSetup &setup, const instr::ProductSettings &settings,
                       const instr::EpilogueSettings *epilogue, bool needsBlas)
    : Launcher(setup), element(setup.instruction.outputs[0].type.element),
      allowsTf32(settings.tf32), isBiasOnly(epilogue && epilogue->biasOnly),
      finisher(epilogue ? find(epilogue->finish) : nullptr),
      lanes(epilogue ? std::max<int64_t>(epilogue->finishLanes, 1) : 1),
      small{findIfNamed(settings.small), std::max<int64_t>(settings.tileRows, 1),
            std::max<int64_t>(settings.tileColumns, 1)},
      oneRow{findIfNamed(settings.oneRow), 1, std::max<int64_t>(settings.oneRowColumns, 1)} {
  if (needsBlas)
    program.whenPreparing([&device = device] { return device.loadBlas(); });
}

Result<Multiplier::Finish> Multiplier::finishOf(const Call &call, int64_t columns) const {
  Finish epilogue;
  for (size_t i = 2; finisher && i < call.numInputs(); ++i) {
    if (call.input(i).size() != columns)
      return invalidArgument("incompatible shapes: size ", columns, " meets size ",
                             call.input(i).size());
    DTF_ASSIGN((i == 2 ? epilogue.bias : epilogue.scale), input(call, i));
  }
  return epilogue;
}

void Multiplier::finish(Address result, int64_t count, const Finish &epilogue) const {
  if (epilogue.bias.data())
    launch(finisher, gridFor(count / lanes),
           parametersOf(Access{result, count * sizeOf(element), true}, epilogue.bias,
                        epilogue.scale, count, epilogue.bias.size()));
}

bool Multiplier::multiplyIfSmall(const Tiled &tiled, const Product &product,
                                 const Operands &operands, const Finish &epilogue) const {
  auto [code, tileRows, tileColumns] = tiled;
  int64_t tiles = divideUp(product.rows, tileRows) * divideUp(product.columns, tileColumns);
  if (!code || !isSmallProduct(product.batches * tiles, tileRows, tileColumns, product.depth))
    return false;
  std::array accesses = accessesOfProduct(product, operands);
  launch(code, {tiles, product.batches},
         parametersOf(accesses[0], accesses[1], accesses[2], epilogue.bias, epilogue.scale,
                      product.rows, product.columns, product.depth, product.strideA,
                      product.strideB));
  return true;
}

Status Multiplier::multiply(Product product, Operands operands, const Finish &epilogue) const {
  int64_t count = product.batches * product.rows * product.columns;
  if (product.depth == 0) {
    device.queue().add(
        [&](Commands &commands) { commands.zero(operands.result, count * sizeOf(element)); });
    finish(operands.result, count, epilogue);
    return {};
  }
  product.element = static_cast<int64_t>(element);
  if ((product.rows <= kFewRows && multiplyIfSmall(oneRow, product, operands, epilogue)) ||
      multiplyIfSmall(small, product, operands, epilogue))
    return {};
  product.allowsTf32 = allowsTf32;
  product.addsBias = epilogue.bias.data() && isBiasOnly;
  operands.bias = addressOf(epilogue.bias);
  product.alignment = operands.alignment();
  DTF_ASSIGN(std::optional<int64_t> bytes, device.workspaceFor(product));
  if (!bytes && std::exchange(product.addsBias, false)) {
    DTF_ASSIGN(bytes, device.workspaceFor(product));
  }
  if (!bytes)
    return Status(StatusCode::FailedPrecondition, "cuBLAS cannot multiply ", element, "[",
                  product.rows, ", ", product.depth, "] by [", product.depth, ", ", product.columns,
                  "]; place the op on a CPU");
  DTF_ASSIGN(Tensor workspace, *bytes > 0 ? device.allocate(ElementType::U8, {*bytes}) : Tensor());
  operands.workspace = addressOf(workspace);
  operands.workspaceBytes = *bytes;
  device.queue().add(
      [&](Commands &commands) { commands.multiply(device.blas(), product, operands); });
  if (!product.addsBias)
    finish(operands.result, count, epilogue);
  return {};
}

} // namespace dtf::gpu
