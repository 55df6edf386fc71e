#include "dtf/Dialect/PackedWeights.h"

#include "dtf/Dialect/Annotations.h"
#include "dtf/Dialect/Tensors.h"
#include "dtf/Support/Shortcuts.h"
#include "dtf/Support/StoredBytes.h"

using namespace mlir;

namespace dtf {

bool isOneProduct(WindowOpInterface convolution) {
  ArrayRef<int64_t> filter = typeOf(convolution->getOperand(1)).getShape();
  Window window = convolution.getWindow();
  bool mayBeWinograd = filter[0] == 3 && filter[1] == 3 && window.strides == Window().strides &&
                       window.dilations == Window().dilations &&
                       std::min(filter[2], filter[3]) >= shortcuts::kLeastWinogradChannels;
  return !mayBeWinograd && typeOf(convolution->getOperand(0)).getShape().back() == filter[2];
}

static PackedFor packingWantedBy(OpOperand &use, ArrayRef<int64_t> shape) {
  Operation *op = use.getOwner();
  if (use.getOperandNumber() != 1)
    return PackedFor::Nothing;
  bool isTransposed = op->hasAttr("transpose_b");
  bool isProduct = isa<MatmulOp, FusedMatmulOp>(op)
                       ? shape.size() == 2
                       : isa<ConvOp, FusedConvOp>(op) && isOneProduct(cast<WindowOpInterface>(op));
  if (!isProduct || !shortcuts::fillsPanels(isTransposed ? shape.front() : shape.back()))
    return PackedFor::Nothing;
  return isTransposed ? PackedFor::TransposedProduct : PackedFor::Product;
}

/// What all users of `values` agree on.
static PackedFor packingWantedOf(SmallVector<Value> values, ArrayRef<int64_t> shape) {
  std::optional<PackedFor> common;
  while (!values.empty()) {
    for (OpOperand &use : values.pop_back_val().getUses()) {
      if (auto identity = dyn_cast<IdentityOp>(use.getOwner())) {
        values.push_back(identity);
      } else if (!isa<DimOp, AwaitOp>(use.getOwner())) {
        PackedFor wanted = packingWantedBy(use, shape);
        if (common.value_or(wanted) != wanted)
          return PackedFor::Nothing;
        common = wanted;
      }
    }
  }
  return common.value_or(PackedFor::Nothing);
}

static bool isOnlyRead(Value variable) {
  return llvm::all_of(variable.getUsers(), llvm::IsaPred<ReadOp, IsInitializedOp>);
}

PackedFor packingOf(Value weights) {
  Operation *source = weights.getDefiningOp();
  auto type = dyn_cast<RankedTensorType>(weights.getType());
  if (!source || !type || !type.hasStaticShape() ||
      !isa<Float32Type, Float64Type>(type.getElementType()) ||
      std::cmp_less(knownBytesOf(type), kMinParameterBytes))
    return PackedFor::Nothing;
  DeviceAttr device = enclosingDeviceOf(source);
  if (!device || device.getName().type != "CPU")
    return PackedFor::Nothing;
  if (auto read = dyn_cast<ReadOp>(source); read && isOnlyRead(read.getVariable())) {
    SmallVector<Value> values;
    for (Operation *user : read.getVariable().getUsers())
      if (isa<ReadOp>(user))
        values.push_back(user->getResult(0));
    return packingWantedOf(values, type.getShape());
  }
  auto constant = dyn_cast<ConstantOp>(source);
  bool isConstant = isa<WeightsOp, OnceOp>(source) || (constant && !constant.getValue().isSplat());
  return isConstant ? packingWantedOf({weights}, type.getShape()) : PackedFor::Nothing;
}

bool hasSteadyWeights(Operation *op) {
  if (!isa<MatmulOp, FusedMatmulOp, WideningMatmulOp, ConvOp, FusedConvOp, WideningConvOp>(op))
    return false;
  Value weights = op->getOperand(1);
  while (isa_and_present<IdentityOp, ReshapeOp, ExpandDimsOp, SqueezeOp>(weights.getDefiningOp()))
    weights = weights.getDefiningOp()->getOperand(0);
  auto read = weights.getDefiningOp<ReadOp>();
  bool isSteady = read ? isOnlyRead(read.getVariable())
                       : isa_and_present<ConstantOp, WeightsOp, OnceOp>(weights.getDefiningOp());
  return isSteady && packingOf(weights) == PackedFor::Nothing;
}

} // namespace dtf
