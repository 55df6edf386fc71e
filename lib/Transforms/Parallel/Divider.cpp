#include "Divider.h"

#include "../Rewriting.h"

#include "dtf/Dialect/Parameters.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace dtf::parallel {

Divider::Divider(func::FuncOp function, Layouts &layouts, unsigned count)
    : builder(function.getContext(), function.getLoc()), count(count), function(function),
      layouts(layouts) {
  builder.setListener(this);
}

void Divider::notifyOperationInserted(Operation *op, OpBuilder::InsertPoint) {
  tags[op] = currentPiece;
}

void Divider::enter(Operation *op, Site site, unsigned piece) {
  builder.setInsertionPoint(op);
  builder.location = op->getLoc();
  builder.device = site.device;
  builder.group = site.group;
  currentPiece = piece;
}

Operation *Divider::clone(Operation *op) {
  Operation *copy = builder.clone(*op);
  copy->removeDiscardableAttr(kGroupAttr);
  setDevice(copy, isEverywhere(op) ? DeviceAttr() : builder.device);
  if (builder.group && !isEverywhere(op))
    copy->setDiscardableAttr(kGroupAttr, builder.group);
  return copy;
}

Block *Divider::leaveLoopsFor(Value value) {
  while (builder.getBlock() != value.getParentBlock() &&
         isa<WhileOp>(builder.getBlock()->getParentOp()))
    builder.setInsertionPoint(builder.getBlock()->getParentOp());
  return builder.getBlock();
}

Expr Divider::unitsBefore(int64_t units, unsigned piece) {
  return units == Layout::kOpen ? builder(openUnits) * piece / count
                                : builder.integer(firstUnitOf(units, piece));
}

Expr Divider::cutOf(Expr size, int64_t units, unsigned piece) {
  if (piece == 0 || piece == count)
    return piece == 0 ? builder.integer(0) : size;
  return size * unitsBefore(units, piece) / apply<MaximumOp>(unitsBefore(units, count), 1);
}

Expr Divider::shareOf(Expr like, int64_t units, unsigned piece) {
  Type real = like.element().isF64() ? like.element() : builder.getF32Type();
  Expr own = unitsBefore(units, piece + 1) - unitsBefore(units, piece);
  return (own.to(real) / unitsBefore(units, count).to(real)).to(like.element());
}

RankedTensorType Divider::typeOfPiece(RankedTensorType whole, Layout layout, unsigned piece) const {
  auto shape = llvm::to_vector(whole.getShape());
  int64_t &size = shape[layout.axis];
  int64_t units = layout.units;
  size = units == Layout::kOpen || ShapedType::isDynamic(size)
             ? ShapedType::kDynamic
             : size / units * (firstUnitOf(units, piece + 1) - firstUnitOf(units, piece));
  return whole.clone(shape);
}

Value Divider::wholeOf(Value value) {
  auto found = pieces.find(value);
  if (found == pieces.end() || value.getDefiningOp<ConstantOp>())
    return value;
  OpBuilder::InsertionGuard restore(builder);
  Value &whole = joined[{value, leaveLoopsFor(value), builder.device, builder.group}];
  if (!whole) {
    const auto &[layout, all] = found->second;
    whole = builder.typed<IdentityOp>(value.getType(), builder.make<ConcatOp>(all, layout.axis),
                                      ValueRange());
  }
  return whole;
}

/// So that no device gets the whole of a large constant.
static DenseElementsAttr sliceOf(DenseIntOrFPElementsAttr whole, int64_t axis, int64_t start,
                                 RankedTensorType type) {
  if (whole.isSplat())
    return whole.resizeSplat(type);
  if (whole.getElementType().isInteger(1) || whole.empty())
    return {};
  ArrayRef<char> bytes = whole.getRawData();
  size_t stride = bytes.size() / llvm::product_of(type.getShape().take_front(axis));
  size_t unit = stride / whole.getType().getDimSize(axis);
  std::vector<char> kept;
  for (; !bytes.empty(); bytes = bytes.drop_front(stride))
    llvm::append_range(kept, bytes.slice(start * unit, type.getDimSize(axis) * unit));
  return DenseElementsAttr::getFromRawBuffer(type, kept);
}

Expr Divider::cut(Value value, Layout layout, unsigned piece, bool mayBeUnit) {
  RankedTensorType type = typeOfPiece(typeOf(value), layout, piece);
  Operation *source = value.getDefiningOp();
  if (isa_and_present<UndefinedOp>(source))
    return builder.typed<UndefinedOp>(type);
  // A tensor is cut where it is, so that only the piece travels.
  Site site{builder.device, builder.group};
  if (!source)
    site = {function->getAttrOfType<DeviceAttr>(kCallerAttr)};
  else if (!isEverywhere(source) && !isControlFlow(source))
    site = Site::of(source);
  if (!site.device && function->hasAttr(kCallerAttr))
    site = {builder.device};
  llvm::SaveAndRestore device(builder.device, site.device);
  llvm::SaveAndRestore group(builder.group, site.group);

  Expr size = builder(value).dim(layout.axis);
  Expr start = cutOf(size, layout.units, piece);
  Expr length = cutOf(size, layout.units, piece + 1) - start;
  if (DenseIntOrFPElementsAttr known;
      type.hasStaticShape() && matchPattern(value, m_Constant(&known)))
    if (DenseElementsAttr part = sliceOf(known, layout.axis, *splatIntegerOf(start), type))
      return builder.constant(part);
  if (ParameterAttr whole = parameterOf(value); whole && type.hasStaticShape())
    if (ParameterAttr part = sliced(whole, layout.axis, *splatIntegerOf(start), type))
      return builder(ConstantOp::create(builder, builder.location, part));
  if (mayBeUnit) {
    Expr isUnit = size.compare(Comparison::Equal, 1);
    start = isUnit.select(start.like(0), start);
    length = isUnit.select(size, length);
  }
  return builder.typed<IdentityOp>(type, builder(value).sliceAlong(layout.axis, start, length),
                                   ValueRange());
}

Value Divider::pieceOf(Value value, Layout layout, unsigned piece, bool mayBeUnit) {
  auto own = pieces.find(value);
  if (own != pieces.end() && own->second.first == layout)
    return own->second.second[piece];
  if (own != pieces.end() && (own->second.first.axis == layout.axis || mayBeUnit))
    return cut(wholeOf(value), layout, piece, mayBeUnit);
  OpBuilder::InsertionGuard restore(builder);
  Value &known = cuts[{value, leaveLoopsFor(value), layout.axis, layout.units,
                       (2 * piece) + (mayBeUnit ? 1 : 0)}];
  if (known)
    return known;
  if (own == pieces.end() || value.getDefiningOp<ConstantOp>())
    return known = cut(value, layout, piece, mayBeUnit);
  // From one axis to another, each gives to each, and none holds the whole.
  auto shares = llvm::map_to_vector(
      own->second.second, [&](Value held) -> Value { return cut(held, layout, piece, false); });
  return known = builder.typed<IdentityOp>(typeOfPiece(typeOf(value), layout, piece),
                                           builder.make<ConcatOp>(shares, own->second.first.axis),
                                           ValueRange());
}

/// One size for each axis of a sized op's result.
static Exprs declaredShape(ExprBuilder &builder, RankedTensorType type, ValueRange open) {
  auto next = open.begin();
  return llvm::map_to_vector<3>(type.getShape(), [&](int64_t size) {
    return ShapedType::isDynamic(size) ? builder(*next++) : builder.integer(size);
  });
}

/// A GPU cannot draw a part, but is quick to draw the whole.
static bool drawsWhole(Operation *op) {
  auto draw = dyn_cast<RandomOpInterface>(op);
  return draw && isSeeded(draw) && deviceOf(op) && deviceOf(op).getName().type == "GPU";
}

static void setSizes(Operation *op, ArrayRef<Expr> shape, RankedTensorType type) {
  SmallVector<Value> open;
  for (auto [size, declared] : llvm::zip(shape, type.getShape()))
    if (ShapedType::isDynamic(declared))
      open.push_back(size);
  op->getResult(0).setType(type);
  cast<SizedOpInterface>(op).getSizesMutable().assign(open);
}

Operation *Divider::buildSized(Operation *op, ValueRange operands, Layout layout, unsigned piece) {
  OperandRange sizes = cast<SizedOpInterface>(op).getSizes();
  RankedTensorType whole = typeOf(op->getResult(0));
  RankedTensorType type = typeOfPiece(whole, layout, piece);
  Exprs shape = declaredShape(
      builder, whole,
      sizes.empty() ? ValueRange() : operands.slice(sizes.getBeginOperandIndex(), sizes.size()));
  Expr size = shape[layout.axis];
  Expr start = cutOf(size, layout.units, piece);
  Expr length = cutOf(size, layout.units, piece + 1) - start;
  if (isa<ReshapeOp>(op) && type.isDynamicDim(layout.axis)) {
    Expr isLeftOver = size.compare(Comparison::Less, 0);
    length = isLeftOver.select(size, length);
    // A later size of -1 would make up for a length that was rounded.
    if (llvm::any_of(type.getShape().drop_front(layout.axis + 1), ShapedType::isDynamic)) {
      Expr all = apply<MaximumOp>(unitsBefore(layout.units, count), 1);
      Expr rest = apply<RemOp>(size * unitsBefore(layout.units, piece + 1), all);
      Value checked = builder.emit<AssertOp>(
          apply<OrOp>(isLeftOver, rest.compare(Comparison::Equal, 0)),
          "this reshape mixes the rows of the batch, which therefore cannot be divided",
          ValueRange(), ValueRange());
      length = builder.typed<IdentityOp>(length.getType(), length, checked);
    }
  }
  shape[layout.axis] = length;

  Operation *copy = clone(op);
  copy->setOperands(operands);
  if (drawsWhole(copy))
    return copy;
  setSizes(copy, shape, type);
  if (auto draw = dyn_cast<RandomOpInterface>(copy); draw && isSeeded(draw)) {
    draw.getPartMutable().assign(ValueRange{start, size});
    draw.setAxis(layout.axis);
  }
  return copy;
}

Operation *Divider::buildPiece(Operation *op, const Division &division, unsigned piece) {
  const Factor &factor = division.factor;
  SmallVector<Value> operands;
  for (auto [operand, axis] : llvm::zip(op->getOperands(), factor.operands)) {
    bool mayBeUnit = axis != Factor::kNone && factor.broadcasts && !layouts.of(operand) &&
                     !pieces.contains(operand) && typeOf(operand).isDynamicDim(axis);
    operands.push_back(axis == Factor::kNone
                           ? inputFor(operand, piece)
                           : pieceOf(operand, {axis, division.units}, piece, mayBeUnit));
  }
  Layout layout{factor.result, division.units};
  if (isa<SizedOpInterface>(op) && !factor.reduces())
    return buildSized(op, operands, layout, piece);
  Operation *copy = clone(op);
  copy->setOperands(operands);
  if (!factor.reduces())
    copy->getResult(0).setType(typeOfPiece(typeOf(op->getResult(0)), layout, piece));
  return copy;
}

void Divider::divide(Operation *op, const Division &division) {
  Value result = op->getResult(0);
  Layout layout{division.factor.result, division.units};
  Pieces values, tokens;
  for (unsigned piece : llvm::seq(count)) {
    enter(op, siteOf(op, piece), piece);
    Operation *copy = buildPiece(op, division, piece);
    Expr value = builder(copy->getResult(0));
    if (auto draw = dyn_cast<RandomOpInterface>(copy)) {
      // A stream of random numbers belongs to a name.
      if (!draw.getStream().empty())
        draw.setStream(strCat(draw.getStream().str(), "/part_", piece));
      copy->setLoc(NameLoc::get(
          builder.getStringAttr(nameIn(op->getLoc()) + "/part_" + Twine(piece)), op->getLoc()));
      tokens.push_back(copy->getResult(1));
      if (drawsWhole(copy))
        value = cut(value, layout, piece, false);
    } else if (auto iota = dyn_cast<IotaOp>(op)) {
      Expr size = iota.getSizes().empty() ? builder.integer(iota.getType().getDimSize(0))
                                          : builder(inputFor(iota.getSizes().front(), piece));
      value = value + cutOf(size, layout.units, piece).to(value.element());
    }
    values.push_back(value);
  }
  if (division.factor.reduces())
    reduce(op, division, values);
  else
    pieces[result] = {layout, values};
  retire(op, tokens);
}

Expr Divider::combine(Reduction reduction, Expr left, Expr right) {
  bool isLarger = reduction == Reduction::Max;
  if (left.element().isInteger(1))
    return isLarger || reduction == Reduction::Sum ? apply<OrOp>(left, right)
                                                   : apply<AndOp>(left, right);
  if (isLarger || reduction == Reduction::Min)
    return isLarger ? apply<MaximumOp>(left, right) : apply<MinimumOp>(left, right);
  return reduction == Reduction::Product ? left * right : left + right;
}

void Divider::reduce(Operation *op, const Division &division, const Pieces &terms) {
  enter(op, Site::of(op), kWhole);
  Reduction reduction = division.factor.reduction;
  Expr total;
  for (unsigned piece : llvm::seq(count)) {
    Expr term = builder(terms[piece]);
    if (reduction == Reduction::Mean)
      term = term * shareOf(term, division.units, piece);
    total = total ? combine(reduction, total, term) : term;
  }
  op->getResult(0).replaceAllUsesWith(total);
}

void Divider::retire(Operation *op, const Pieces &tokens) {
  retired.push_back(op);
  if (tokens.empty())
    return;
  enter(op, {}, kWhole);
  Value all = JoinOp::create(builder, op->getLoc(), tokens);
  op->getResults().back().replaceAllUsesWith(all);
  noteVersions(all, tokens);
}

/// Each piece can tell the whole's size without asking the others.
void Divider::visitDim(DimOp op) {
  auto [layout, held] = pieces.at(op.getInput());
  int64_t axis = op.getAxisAttr().getInt();
  Pieces sizes;
  for (unsigned piece : llvm::seq(count)) {
    enter(op, siteOf(op, piece), piece);
    Expr size = builder.typed<DimOp>(op.getType(), held[piece], axis);
    if (axis == layout.axis)
      size = size * unitsBefore(layout.units, count) /
             (unitsBefore(layout.units, piece + 1) - unitsBefore(layout.units, piece));
    sizes.push_back(size);
  }
  op.replaceAllUsesWith(sizes.front());
  noteVersions(sizes.front(), sizes);
  retire(op);
}

/// A result that is divided gives way to one for each piece.
void Divider::visitBranch(IfOp branch) {
  SmallVector<Type> types(branch.getResultTypes());
  SmallVector<std::pair<unsigned, Layout>> divided;
  for (OpResult result : branch->getResults()) {
    if (std::optional<Layout> layout = layouts.of(result)) {
      divided.emplace_back(result.getResultNumber(), *layout);
      for (unsigned piece : llvm::seq(count))
        types.push_back(typeOfPiece(typeOf(result), *layout, piece));
    }
  }
  for (Region &region : branch->getRegions()) {
    visit(region.front());
    Operation *end = region.front().getTerminator();
    for (auto [index, layout] : divided) {
      for (unsigned piece : llvm::seq(count)) {
        enter(end, siteOf(end, piece), piece);
        end->insertOperands(end->getNumOperands(), pieceOf(end->getOperand(index), layout, piece));
      }
      end->setOperand(index, builder.typed<UndefinedOp>(types[index]));
    }
    Divider::visitWhole(end);
  }
  if (divided.empty())
    return;
  Operation *extended = rebuild(branch, branch->getOperands(), types);
  branch->replaceAllUsesWith(extended->getResults().take_front(branch.getNumResults()));
  ResultRange added = extended->getResults().drop_front(branch.getNumResults());
  for (auto [index, layout] : divided) {
    pieces[extended->getResult(index)] = {layout, Pieces(added.take_front(count))};
    added = added.drop_front(count);
  }
  retire(branch);
}

void Divider::visitWhole(Operation *op) {
  Site site = Site::of(op);
  if (!site.device)
    site.device = function->getAttrOfType<DeviceAttr>(kCallerAttr);
  enter(op, site, kWhole);
  if (isa<UpdateOp>(op))
    return replaceInputs(op, [&](Value input) { return wholeOf(input); });
  for (OpOperand &use : op->getOpOperands())
    use.set(wholeOf(use.get()));
}

void Divider::visit(Block &block) {
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block.without_terminator()))) {
    bool takesPieces = op->getNumOperands() > 0 && pieces.contains(op->getOperand(0));
    if (const Division *division = layouts.divisionOf(op)) {
      divide(op, *division);
    } else if (auto dim = dyn_cast<DimOp>(op); dim && takesPieces) {
      visitDim(dim);
    } else if (isa<AwaitOp>(op) && takesPieces) {
      Pieces tokens;
      for (unsigned piece : llvm::seq(count)) {
        enter(op, siteOf(op, piece), piece);
        tokens.push_back(builder.emit<AwaitOp>(pieces[op->getOperand(0)].second[piece]));
      }
      retire(op, tokens);
    } else if (auto branch = dyn_cast<IfOp>(op)) {
      visitBranch(branch);
    } else if (isa<WhileOp>(op)) {
      Divider::visitWhole(op);
      for (Region &region : op->getRegions()) {
        visit(region.front());
        Divider::visitWhole(region.front().getTerminator());
      }
    } else if (!isa<OriginOp>(op)) {
      visitWhole(op);
    }
  }
}

void Divider::run() {
  visit(function.front());
  Divider::visitWhole(function.front().getTerminator());
  for (Operation *op : retired)
    op->dropAllReferences();
  for (Operation *op : retired)
    op->erase();
  // New values may take the addresses of those that have gone.
  pieces.clear();
}

void eraseUnneeded(func::FuncOp function) { findNeeded(function).sweep(function.front()); }

Liveness findNeeded(func::FuncOp function) {
  Liveness liveness;
  for (Value result : function.front().getTerminator()->getOperands())
    liveness.need(result);
  forEachScheduledOp(function.front(), [&](Operation *op) {
    if (!isControlFlow(op) && !wouldOpBeTriviallyDead(op))
      liveness.need(op);
  });
  liveness.propagate();
  return liveness;
}

} // namespace dtf::parallel
