#include "VariableDivider.h"

#include "../Rewriting.h"

#include "dtf/Dialect/Gpu/Roles.h"

#include "mlir/Dialect/Traits.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace dtf::parallel {

VariableDivider::VariableDivider(func::FuncOp entry, Layouts &layouts,
                                 const SplitVariables &variables, ArrayRef<DeviceAttr> devices)
    : Divider(entry, layouts, devices.size()), variables(variables), devices(devices) {}

static DeviceAttr cpuBeside(DeviceAttr device) {
  DeviceName name = device.getName();
  return name.type == "CPU"
             ? device
             : DeviceAttr::get(device.getContext(), DeviceName::of(name.taskId(), "CPU", 0));
}

DeviceAttr VariableDivider::homeOf(Type element, unsigned piece) const {
  return isa<StringType>(element) ? cpuBeside(devices[piece]) : devices[piece];
}

Site VariableDivider::siteOf(Operation *op, unsigned piece) {
  if (gpu::roleOf(op) == gpu::Role::None)
    return {cpuBeside(devices[piece])};
  return {op->getNumResults() == 0 ? devices[piece]
                                   : homeOf(getElementTypeOrSelf(op->getResult(0)), piece)};
}

std::optional<Layout> VariableDivider::layoutOfVariable(Value handle) const {
  auto variable = handle.getDefiningOp<VariableOp>();
  auto found = variable ? variables.find(resourceKey(variable)) : variables.end();
  return found == variables.end() ? std::nullopt : std::optional(found->second);
}

/// The indices of a write to some rows; null for any other op.
static Value rowsOf(Operation *op) {
  if (auto update = dyn_cast<UpdateOp>(op))
    return update.getRows();
  auto assign = dyn_cast<AssignRowsOp>(op);
  return assign ? assign.getIndices() : Value();
}

/// The axis of `value` that goes with an axis of `whole`, when they are aligned from the end.
static std::optional<Layout> alignedWith(Layout layout, RankedTensorType whole, Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  layout.axis += type ? type.getRank() - whole.getRank() : 0;
  if (!type || layout.axis < 0 || type.getDimSize(layout.axis) == 1)
    return std::nullopt;
  return layout;
}

/// Leaves only elementwise ops and scalars in an update.
static void hoistShapedWork(UpdateOp update) {
  SetVector<Operation *> hoisted;
  for (Operation &op : llvm::reverse(update.getBody()->without_terminator())) {
    bool isScalar = isa<ConstantOp>(op) && typeOf(op.getResult(0)).getRank() == 0;
    if ((!op.hasTrait<Elementwise>() && !isScalar) ||
        llvm::any_of(op.getUsers(), [&](Operation *user) { return hoisted.contains(user); }))
      hoisted.insert(&op);
  }
  for (Operation *op : llvm::reverse(hoisted)) {
    op->moveBefore(update);
    setDevice(op, isEverywhere(op) ? DeviceAttr() : deviceOf(update));
  }
}

LogicalResult VariableDivider::seedUpdate(UpdateOp update, Layout layout) {
  for (Value other : update.getVariables()) {
    if (layoutOfVariable(other) == layout)
      continue;
    InFlightDiagnostic error = emitError(update.getLoc());
    error << "this update's variables must be split alike, but " << describe(other.getLoc())
          << " is not";
    error.attachNote() << "name the variable and its slots in the same --split flag";
    return error;
  }
  hoistShapedWork(update);
  if (update.getRows() && layout.axis == 0)
    return success();
  for (Value result : update.getValues())
    layouts.set(result, layout);
  for (Operation &op : *update.getBody())
    for (OpOperand &use : op.getOpOperands())
      if (auto own = alignedWith(layout, typeOf(update.getValues().front()), use.get()))
        layouts.want(use, *own);
  return success();
}

LogicalResult VariableDivider::seedLayouts() {
  SmallVector<std::pair<OpOperand *, Layout>> uses;
  function.walk([&](VariableOp variable) {
    if (std::optional<Layout> layout = layoutOfVariable(variable))
      for (OpOperand &use : variable->getUses())
        uses.emplace_back(&use, *layout);
  });
  for (auto [use, layout] : uses) {
    Operation *op = use->getOwner();
    if (auto update = dyn_cast<UpdateOp>(op)) {
      if (failed(seedUpdate(update, layout)))
        return failure();
    } else if (isa<ReadOp, RefreshOp>(op)) {
      layouts.set(op->getResult(0), layout);
    } else if (isa<AssignOp, AssignAddOp, AssignSubOp>(op)) {
      layouts.want(op->getOpOperand(1), layout);
    } else if (!isa<AssignRowsOp, IsInitializedOp>(op)) {
      InFlightDiagnostic error = emitError(op->getLoc());
      error << "cannot split " << describe(use->get().getLoc()) << ", since '" << op->getName()
            << "' needs it whole";
      if (isa<ClaimOp>(op))
        error.attachNote() << "--replicas trains synchronously too, and works with split variables";
      return error;
    }
  }
  return success();
}

void VariableDivider::declare(VariableOp op, Layout layout) {
  bool isPlaced = function->hasAttr(kCallerAttr);
  RankedTensorType held = op.getType().getHeld();
  for (unsigned piece : llvm::seq(count)) {
    // Until it is placed, its node asks for the device.
    StringAttr node = builder.getStringAttr(nameOfPiece(resourceKey(op), piece));
    enter(op, isPlaced ? Site{homeOf(held.getElementType(), piece)} : Site{{}, node}, piece);
    builder.location = NameLoc::get(node, op.getLoc());
    handles[op].push_back(
        builder.emit<VariableOp>(builder.getType<VariableType>(typeOfPiece(held, layout, piece)),
                                 nameOfPiece(op.getSharedName(), piece), op.getContainer()));
  }
  retire(op);
}

/// Each piece goes only to the devices that use it, and so does the whole, if any op needs that.
void VariableDivider::splitConstant(ConstantOp op, Layout layout) {
  Pieces parts;
  Operation *next = op->getNextNode();
  for (unsigned piece : llvm::seq(count)) {
    enter(next, siteOf(op, piece), piece);
    builder.location =
        NameLoc::get(builder.getStringAttr(nameOfPiece(nameIn(op.getLoc()), piece)), op.getLoc());
    parts.push_back(pieceOf(op, layout, piece));
  }
  pieces[op] = {layout, parts};
}

Site VariableDivider::siteOfSource(Value value) const {
  Operation *source = value.getDefiningOp();
  return source && !isEverywhere(source) && !isControlFlow(source)
             ? Site::of(source)
             : Site{function->getAttrOfType<DeviceAttr>(kCallerAttr)};
}

VariableDivider::Routes VariableDivider::route(Value indices, RankedTensorType table,
                                               Layout layout) {
  Expr size = builder.integer(table.getDimSize(layout.axis));
  Expr flat = builder(wholeOf(indices)).wide().flatten();
  Expr least = flat.reduceAll(Reduction::Min);
  Expr greatest = flat.reduceAll(Reduction::Max);
  Value checked = builder.emit<AssertOp>(
      apply<AndOp>(least.compare(Comparison::GreaterEqual, 0),
                   greatest.compare(Comparison::Less, size)),
      "an index is outside the table; the least, the greatest and the table's size are",
      ValueRange{least, greatest, size}, ValueRange());
  flat = builder.typed<IdentityOp>(flat.getType(), flat, checked);
  return llvm::map_to_vector<4>(llvm::seq(count), [&](unsigned piece) {
    Expr start = cutOf(size, layout.units, piece);
    Expr isOwn = apply<AndOp>(flat.compare(Comparison::GreaterEqual, start),
                              flat.compare(Comparison::Less, cutOf(size, layout.units, piece + 1)));
    Expr positions = builder.make<NonzeroOp>(isOwn).squeeze(1);
    return Route{positions, flat.gather(positions) - start};
  });
}

Expr VariableDivider::stitch(const Routes &routes, const Pieces &values, int64_t axis) {
  Expr order =
      concat(llvm::map_to_vector(routes, [](const Route &each) { return each.positions; }), 0);
  Expr numbers = order.positions();
  return builder.make<ConcatOp>(values, axis)
      .gather(numbers.scatter(Combining::Replace, order, numbers), axis);
}

/// Each piece is asked only for its own rows.
void VariableDivider::divideGather(GatherOp op) {
  auto [layout, tables] = pieces.at(op.getTable());
  // Once placed, it may have been put beside the whole table, where nothing needs its result.
  Site site = Site::of(op);
  if (function->hasAttr(kCallerAttr) && !op->use_empty() && deviceOf(*op->user_begin()))
    site = Site::of(*op->user_begin());
  enter(op, site, kWhole);
  RankedTensorType table = op.getTable().getType();
  Routes routes = route(op.getIndices(), table, layout);
  Pieces rows;
  for (unsigned piece : llvm::seq(count)) {
    enter(op, siteOf(op, piece), piece);
    rows.push_back(builder(tables[piece]).gather(routes[piece].indices, layout.axis));
  }
  enter(op, site, kWhole);
  Expr flat = stitch(routes, rows, layout.axis);
  Exprs shape = flat.shape();
  auto indexShape = builder(wholeOf(op.getIndices())).shape();
  shape.insert(shape.erase(shape.begin() + layout.axis), indexShape.begin(), indexShape.end());
  op.replaceAllUsesWith(
      Value(builder.typed<IdentityOp>(op.getType(), flat.reshape(shape), ValueRange())));
  retire(op);
}

Operation *VariableDivider::buildAccess(Operation *op, Layout layout, unsigned piece,
                                        const Route *route) {
  auto update = dyn_cast<UpdateOp>(op);
  Value variable = op->getOperand(isa<RefreshOp>(op) ? 1 : 0);
  RankedTensorType held = heldBy(variable.getType()).front();
  Value rows = rowsOf(op);
  enter(op, {homeOf(held.getElementType(), piece)}, piece);
  if (auto refresh = dyn_cast<RefreshOp>(op))
    return builder.emit<ReadOp>(handles[variable][piece], refresh.getAfter());

  auto routed = [&](Value value) -> Value {
    Site site = siteOfSource(value);
    llvm::SaveAndRestore device(builder.device, site.device);
    llvm::SaveAndRestore group(builder.group, site.group);
    Expr all = builder(wholeOf(value));
    Exprs shape{builder(wholeOf(rows)).count()};
    llvm::append_range(shape, llvm::drop_begin(all.shape(), typeOf(rows).getRank()));
    return all.reshape(shape).gather(route->positions);
  };
  DenseMap<Value, Value> inputs;
  for (Value input : inputsOf(op)) {
    std::optional<Layout> own = alignedWith(layout, held, input);
    if (handles.contains(input))
      inputs[input] = handles[input][piece];
    else if (input == rows)
      inputs[input] = route ? Value(route->indices) : wholeOf(input);
    else if (route && !isToken(input) && (own || !update))
      inputs[input] = routed(input);
    else
      inputs[input] = own ? pieceOf(input, *own, piece) : wholeOf(input);
  }
  Operation *copy = clone(op);
  replaceInputs(copy, [&](Value input) { return inputs.at(input); });
  Layout cuts = route ? Layout{0, Layout::kOpen} : layout;
  auto retype = [&](ValueRange values, bool isState) {
    for (Value value : values)
      if (std::optional<Layout> own = isState ? cuts : alignedWith(cuts, held, value))
        value.setType(typeOfPiece(typeOf(value), *own, piece));
  };
  if (isa<ReadOp, UpdateOp>(op))
    retype(copy->getResults().drop_back(), true);
  for (Region &body : copy->getRegions()) {
    retype(body.getArguments(), true);
    // Each op's shape follows from its operands'.
    for (Operation &inner : body.front().without_terminator()) {
      if (inner.getNumOperands() == 0)
        continue;
      auto shape = llvm::to_vector(typeOf(inner.getOperand(0)).getShape());
      for (Value operand : inner.getOperands())
        OpTrait::util::getBroadcastedShape(llvm::to_vector(shape), typeOf(operand).getShape(),
                                           shape);
      inner.getResult(0).setType(typeOf(inner.getResult(0)).clone(shape));
    }
  }
  return copy;
}

void VariableDivider::divideAccess(Operation *op, Layout layout) {
  Routes routes;
  Value rows = rowsOf(op);
  if (rows && layout.axis == 0) {
    enter(op, siteOfSource(rows), kWhole);
    routes = route(rows, heldBy(op->getOperand(0).getType()).front(), layout);
  }
  auto copies = llvm::map_to_vector(llvm::seq(count), [&](unsigned piece) {
    return buildAccess(op, layout, piece, routes.empty() ? nullptr : &routes[piece]);
  });
  auto resultsAt = [&](unsigned index) {
    return llvm::map_to_vector<4>(copies,
                                  [&](Operation *each) -> Value { return each->getResult(index); });
  };
  for (OpResult result : op->getResults().drop_back()) {
    Pieces values = resultsAt(result.getResultNumber());
    enter(op, {function->getAttrOfType<DeviceAttr>(kCallerAttr)}, kWhole);
    if (isa<IsInitializedOp>(op))
      result.replaceAllUsesWith(builder.make<PackOp>(values, 0).reduceAll(Reduction::Min));
    else if (routes.empty())
      pieces[result] = {layout, values};
    else if (!result.use_empty())
      result.replaceAllUsesWith(
          builder.typed<IdentityOp>(result.getType(), stitch(routes, values, 0), ValueRange()));
  }
  retire(op, resultsAt(op->getNumResults() - 1));
}

void VariableDivider::visitWhole(Operation *op) {
  if (auto variable = dyn_cast<VariableOp>(op))
    if (std::optional<Layout> layout = layoutOfVariable(variable))
      return declare(variable, *layout);
  if (auto constant = dyn_cast<ConstantOp>(op))
    if (std::optional<Layout> layout = layouts.of(constant))
      return splitConstant(constant, *layout);
  for (Value operand : op->getOperands())
    if (handles.contains(operand))
      return divideAccess(op, *layoutOfVariable(operand));
  if (auto gather = dyn_cast<GatherOp>(op); gather && gather.getBatchDims() == 0) {
    auto table = pieces.find(gather.getTable());
    if (table != pieces.end() && table->second.first.axis == gather.getAxisAttr().getInt() &&
        gather.getTable().getType().hasStaticShape())
      return divideGather(gather);
  }
  Divider::visitWhole(op);
}

} // namespace dtf::parallel
