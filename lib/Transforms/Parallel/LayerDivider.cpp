#include "LayerDivider.h"

#include "VariableDivider.h"

#include "dtf/Dialect/Gpu/Roles.h"
#include "dtf/Support/StoredBytes.h"

using namespace mlir;

namespace dtf::parallel {
namespace {

/// What stands for a value on a device.
using LocalValues = DenseMap<std::pair<Value, DeviceAttr>, Value>;

/// The runs that a layer is dealt out in. Products are fastest on whole panels of columns.
int64_t unitsOf(const Layer &layer, int64_t pieces) {
  constexpr int64_t panel = 64, leastUnitsEach = 4;
  return layer.units % panel == 0 && layer.units / panel >= leastUnitsEach * pieces
             ? layer.units / panel
             : layer.units;
}

/// Each piece gets at least one.
int64_t firstUnitAmong(ArrayRef<Share> shares, int64_t units, unsigned piece) {
  double all = 0, before = 0;
  for (const Share &share : shares)
    all += share.fraction;
  int64_t first = 0;
  for (unsigned next = 1; next <= piece; ++next) {
    before += shares[next - 1].fraction;
    first = std::clamp<int64_t>(std::llround(before / all * static_cast<double>(units)), first + 1,
                                units - (std::ssize(shares) - next));
  }
  return first;
}

SmallVector<Share> rotated(ArrayRef<Share> shares, size_t turn) {
  SmallVector<Share> result(shares);
  std::ranges::rotate(result, result.begin() + turn);
  return result;
}

/// Lets the devices take turns at the units that do not divide evenly. That evens out their memory.
/// One that waits for a larger piece also prefetches its next weights, and so gains on the others.
class Turns {
public:
  /// How far to rotate `shares` for this layer.
  size_t take(const Layer &layer, ArrayRef<Share> shares) {
    // Layers that share their weights must share the pieces of those too.
    Value weights = weightsOf(layer);
    if (auto earlier = turns.find(weights); weights && earlier != turns.end())
      return earlier->second % shares.size();
    size_t best = 0;
    // What differs only by rounding is a tie.
    constexpr double margin = 1 - 1e-9;
    for (size_t turn = 1; turn < shares.size(); ++turn)
      if (strainOf(loadsAfter(layer, rotated(shares, turn)), shares) <
          margin * strainOf(loadsAfter(layer, rotated(shares, best)), shares))
        best = turn;
    loads = loadsAfter(layer, rotated(shares, best));
    return turns[weights] = best;
  }

private:
  using Loads = DenseMap<DeviceAttr, double>;

  static Value weightsOf(const Layer &layer) {
    for (Operation *op : llvm::make_first_range(layer.ops))
      if (isa<MatmulOp, QuantizedMatmulOp, WideningMatmulOp>(op))
        return op->getOperand(1);
    return {};
  }

  Loads loadsAfter(const Layer &layer, ArrayRef<Share> shares) const {
    Loads after = loads;
    int64_t units = unitsOf(layer, std::ssize(shares));
    for (auto [piece, share] : llvm::enumerate(shares))
      after[share.device] += layer.weightBytes / static_cast<double>(units) *
                             static_cast<double>(firstUnitAmong(shares, units, piece + 1) -
                                                 firstUnitAmong(shares, units, piece));
    return after;
  }

  static double strainOf(const Loads &loads, ArrayRef<Share> shares) {
    double strain = 0;
    for (const Share &share : shares)
      strain += loads.lookup(share.device) * loads.lookup(share.device) / share.fraction;
    return strain;
  }

  /// The bytes of weights that each device has so far.
  Loads loads;
  DenseMap<Value, size_t> turns;
};

class LayerDivider : public Divider {
public:
  LayerDivider(func::FuncOp entry, Layouts &layouts, ArrayRef<Share> shares, LocalValues &local)
      : Divider(entry, layouts, shares.size()), shares(shares), local(local) {}

  void add(const Layer &layer) {
    int64_t units = unitsOf(layer, count);
    for (const auto &[op, factor] : layer.ops)
      layouts.divide(op, factor, units);
    for (auto [carried, axis] : layer.states) {
      layouts.set(carried, {axis, units});
      states[CarriedOp(carried).getKeyAttr()] = {axis, units};
    }
  }

private:
  Site siteOf(Operation *, unsigned piece) override { return {shares[piece].device}; }

  int64_t firstUnitOf(int64_t units, unsigned piece) const override {
    return firstUnitAmong(shares, units, piece);
  }

  void noteVersions(Value whole, const Pieces &versions) override {
    for (auto [share, version] : llvm::zip(shares, versions))
      local[{whole, share.device}] = version;
  }

  void visitWhole(Operation *op) override {
    auto state = isa<CarriedOp, CarryOp>(op) ? states.find(op->getAttrOfType<StringAttr>("key"))
                                             : states.end();
    if (state == states.end())
      return Divider::visitWhole(op);
    auto [key, layout] = *state;
    Pieces results;
    for (unsigned piece : llvm::seq(count)) {
      enter(op, siteOf(op, piece), piece);
      auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
        return isa<CarryOp>(op) && !isToken(operand) ? pieceOf(operand, layout, piece) : operand;
      });
      Operation *copy = clone(op);
      copy->setOperands(operands);
      copy->setAttr("key", builder.getStringAttr(nameOfPiece(key, piece)));
      if (isa<CarriedOp>(op))
        copy->getResult(0).setType(typeOfPiece(typeOf(op->getResult(0)), layout, piece));
      results.push_back(copy->getResult(0));
    }
    if (isa<CarriedOp>(op))
      pieces[op->getResult(0)] = {layout, results};
    retire(op, isa<CarryOp>(op) ? results : Pieces());
  }

  const ArrayRef<Share> shares;
  LocalValues &local;
  DenseMap<StringAttr, Layout> states;
};

/// Whether doing it again costs less than hearing of its result.
bool isWorthRepeating(Operation *op) {
  return !deviceOf(op) && !isEverywhere(op) && op->getNumRegions() == 0 && isPure(op) &&
         gpu::roleOf(op) != gpu::Role::None &&
         !isa<QuantizedMatmulOp, AttentionOp, AttentionGradientOp, WindowOpInterface>(op) &&
         llvm::none_of(op->getOperands(), [](Value operand) {
           return std::cmp_greater_equal(knownBytesOf(operand.getType()), kMinParameterBytes) &&
                  operand.getDefiningOp<ConstantOp>();
         });
}

/// Goes backwards to find who needs what, and then forwards to copy.
void repeatSmallWork(Block &block, LocalValues &local, DeviceAttr first) {
  DenseMap<Operation *, SetVector<DeviceAttr>> wanted;
  auto ops = llvm::to_vector(llvm::make_pointer_range(block));
  for (Operation *op : llvm::reverse(ops)) {
    SetVector<DeviceAttr> devices = wanted.lookup(op);
    if (deviceOf(op))
      devices.insert(deviceOf(op));
    for (Value operand : op->getOperands())
      if (Operation *source = operand.getDefiningOp(); source && isWorthRepeating(source))
        wanted[source].insert_range(devices);
  }
  auto useLocal = [&](Operation *op) {
    for (OpOperand &operand : op->getOpOperands())
      operand.set(local.lookup_or({operand.get(), deviceOf(op)}, operand.get()));
  };
  for (Operation *op : ops) {
    useLocal(op);
    for (DeviceAttr device : wanted.lookup(op)) {
      Operation *copy = OpBuilder(op).clone(*op);
      copy->removeDiscardableAttr(kGroupAttr);
      setDevice(copy, device);
      useLocal(copy);
      for (auto [whole, own] : llvm::zip(op->getResults(), copy->getResults()))
        local[{whole, device}] = own;
    }
  }
  // Ops that have no device yet use a copy too. Otherwise the result's residual path would be
  // computed once more through all layers, and the planner would scatter that over the tasks.
  for (Operation *op : ops)
    if (const SetVector<DeviceAttr> &devices = wanted[op]; !devices.empty())
      for (Value whole : op->getResults())
        whole.replaceAllUsesWith(
            local.at({whole, devices.contains(first) ? first : devices.front()}));
}

} // namespace

void divideLayers(func::FuncOp entry, ArrayRef<Layer> layers, ArrayRef<Share> shares) {
  LocalValues local;
  std::map<std::pair<size_t, size_t>, SmallVector<const Layer *>> byCountAndTurn;
  Turns turns;
  for (const Layer &layer : layers) {
    size_t count = std::min<size_t>(layer.units, shares.size());
    byCountAndTurn[{count, turns.take(layer, shares.take_front(count))}].push_back(&layer);
  }
  for (const auto &[key, some] : byCountAndTurn) {
    Layouts layouts;
    SmallVector<Share> order = rotated(shares.take_front(key.first), key.second);
    LayerDivider divider(entry, layouts, order, local);
    for (const Layer *layer : some)
      divider.add(*layer);
    divider.run();
  }
  repeatSmallWork(entry.front(), local, shares.front().device);
  eraseUnneeded(entry);
}

} // namespace dtf::parallel
