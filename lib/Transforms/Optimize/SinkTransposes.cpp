// Elementwise ops work in any order of the axes. So all that are connected to a transpose can be
// done in the order on its other side, if the transposes around them then move fewer elements.
// Between two convolutions of a channels-first graph, none are left.

#include "Transposes.h"

#include "dtf/Dialect/Expr.h"

using namespace mlir;

namespace dtf::optimize {
namespace {

/// Each transpose may search this far, so it bounds the time. Ops beyond are a subgraph's border.
constexpr size_t kMaxOps = 1024;
/// What an open dimension counts as.
constexpr double kOpenSize = 32;

/// The elements that the transposition moves.
double costOf(RankedTensorType type, ArrayRef<int64_t> axes) {
  double elements = movesElements(type, axes) ? 1 : 0;
  for (int64_t size : type.getShape())
    elements *= ShapedType::isDynamic(size) ? kOpenSize : std::max<double>(size, 1);
  // Sums of these must be exact, or a rewrite and its inverse could both seem to save.
  return std::min(elements, 0x1p40);
}

/// An op that moves nothing is still worth removing.
double costOf(TransposeOp op) {
  return std::max(costOf(op.getInput().getType(), op.getAxes()), 1.);
}

/// The operands that have the result's axes. The others are sizes, positions or tokens.
MutableArrayRef<OpOperand> tensorsOf(Operation *op) {
  return op->getOpOperands().take_front(
      op->hasTrait<Elementwise>() || isa<ConcatOp>(op) ? op->getNumOperands() : 1);
}

SplatElementsAttr splatOf(Value value) {
  auto constant = value.getDefiningOp<ConstantOp>();
  return constant ? dyn_cast<SplatElementsAttr>(constant.getValue()) : SplatElementsAttr();
}

/// Connected ops whose results are all to be transposed by `axes`.
class Subgraph {
public:
  Subgraph(const NodeLog &log, TransposeOp seed, Axes axes)
      : log(log), seed(seed), axes(std::move(axes)), inverse(inverseOf(this->axes)) {}

  /// Takes in `op`, if it can, and all that can be reached from there.
  void grow(Operation *op) {
    size_t next = members.size();
    for (consider(op); next < members.size(); ++next) {
      Operation *member = members[next];
      for (OpOperand &operand : tensorsOf(member))
        consider(operand.get().getDefiningOp());
      for (Operation *user : member->getUsers())
        consider(user);
    }
  }

  bool isWorthPermuting() const {
    double saving = 0;
    DenseSet<Value> seen;
    for (Operation *member : members) {
      for (OpOperand &operand : tensorsOf(member))
        if (isInput(operand.get()) && seen.insert(operand.get()).second)
          saving += savingAtInput(operand.get());
      bool isNeededAsIs = false;
      for (Operation *user : member->getUsers()) {
        if (TransposeOp transpose = asBorder(user)) {
          // A transpose from the subgraph back into it, as in x + transpose(x), would stay.
          if (llvm::any_of(user->getUsers(), [&](Operation *op) { return members.contains(op); }))
            return false;
          saving += costOf(transpose) - costOf(permuted(transpose.getInput().getType(), axes),
                                               composed(inverse, transpose.getAxes()));
        } else {
          isNeededAsIs |= !members.contains(user) && !takesAnyOrder(user);
        }
      }
      saving -= isNeededAsIs ? costOf(typeOf(member->getResult(0)), axes) : 0;
    }
    return saving > 0;
  }

  void permuteAll(PatternRewriter &rewriter) {
    auto ordered = llvm::to_vector(members);
    llvm::sort(ordered, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
    llvm::MapVector<Value, Value> inputs;
    // The seed may go on the way, so all is judged first.
    SmallVector<SmallVector<std::pair<Operation *, bool>>> users;
    for (Operation *member : ordered) {
      auto &outside = users.emplace_back();
      for (Operation *user : SetVector<Operation *>(llvm::from_range, member->getUsers()))
        if (!members.contains(user))
          outside.emplace_back(user, asBorder(user) || takesAnyOrder(user));
      rewriter.setInsertionPoint(member);
      // An input may turn out to be a transpose that goes below, so it gets its use at once.
      for (OpOperand &operand : tensorsOf(member)) {
        if (!isInput(operand.get()))
          continue;
        Value &input = inputs[operand.get()];
        input = input ? input : permuteInput(rewriter, member, operand.get());
        operand.set(input);
      }
    }
    for (auto [member, outside] : llvm::zip(ordered, users)) {
      rewriter.modifyOpInPlace(member, [&] { permuteInPlace(member); });
      updateUsers(rewriter, member, outside);
    }
    for (Value input : llvm::make_first_range(inputs))
      eraseIfUnused(rewriter, input.getDefiningOp());
  }

private:
  void consider(Operation *op) {
    if (!op || members.size() >= kMaxOps || members.contains(op) ||
        !(op->hasTrait<Elementwise>() || isa<IdentityOp, BroadcastOp, ConcatOp, SliceOp>(op)))
      return;
    RankedTensorType type = typeOf(op->getResult(0));
    if (type.getRank() == std::ssize(axes) && isPlain(toElementType(type.getElementType())) &&
        log.mayCombine(op, seed))
      members.insert(op);
  }

  /// Scalars broadcast in any order.
  bool isInput(Value value) const {
    return typeOf(value).getRank() > 0 && !members.contains(value.getDefiningOp());
  }

  /// Null unless `op` is a transpose that can merge with the subgraph's.
  TransposeOp asBorder(Operation *op) const {
    TransposeOp transpose = asPlainTranspose(op);
    return transpose && transpose.getAxes().size() == axes.size() && log.mayCombine(op, seed)
               ? transpose
               : TransposeOp();
  }

  /// Whether the user only has to name other axes to give the same result.
  bool takesAnyOrder(Operation *user) const {
    auto reduce = dyn_cast<ReduceOp>(user);
    if (!reduce)
      return isa<DimOp>(user);
    return llvm::is_sorted(llvm::filter_to_vector(
        axes, [&](int64_t axis) { return !llvm::is_contained(reduce.getAxes(), axis); }));
  }

  double savingAtInput(Value input) const {
    TransposeOp transpose = asBorder(input.getDefiningOp());
    if (!transpose)
      return splatOf(input) ? 0 : -costOf(typeOf(input), axes);
    bool goes = llvm::all_of(input.getUsers(), [&](Operation *op) { return members.contains(op); });
    return (goes ? costOf(transpose) : 0) -
           costOf(transpose.getInput().getType(), composed(transpose.getAxes(), axes));
  }

  Value permuteInput(PatternRewriter &rewriter, Operation *user, Value input) const {
    if (SplatElementsAttr splat = splatOf(input))
      return ConstantOp::create(rewriter, input.getLoc(),
                                splat.resizeSplat(permuted(typeOf(input), axes)));
    if (TransposeOp transpose = asBorder(input.getDefiningOp()))
      return permute(rewriter, transpose, transpose.getInput(),
                     composed(transpose.getAxes(), axes));
    return permute(rewriter, user, input, axes);
  }

  void permuteInPlace(Operation *op) const {
    RankedTensorType type = typeOf(op->getResult(0));
    auto sizesOf = [&](ValueRange sizes) {
      SmallVector<Value> reordered;
      for (int64_t axis : axes)
        if (type.isDynamicDim(axis))
          reordered.push_back(sizes[type.getDynamicDimIndex(axis)]);
      return reordered;
    };
    if (auto concat = dyn_cast<ConcatOp>(op)) {
      concat.setAxis(inverse[concat.getAxis()]);
    } else if (auto broadcast = dyn_cast<BroadcastOp>(op)) {
      broadcast.getSizesMutable().assign(sizesOf(broadcast.getSizes()));
    } else if (auto slice = dyn_cast<SliceOp>(op)) {
      slice.getStartsMutable().assign(llvm::map_to_vector(
          axes, [&](int64_t axis) -> Value { return slice.getStarts()[axis]; }));
      slice.getSizesMutable().assign(sizesOf(slice.getSizes()));
      slice.setSteps(composed(slice.getSteps(), axes));
    }
    op->getResult(0).setType(permuted(type, axes));
  }

  /// Each user comes with whether it can take the permuted result.
  void updateUsers(PatternRewriter &rewriter, Operation *member,
                   ArrayRef<std::pair<Operation *, bool>> users) const {
    Value result = member->getResult(0), restored;
    // These come first, since they may also use a transpose that is about to become `result`.
    for (auto [user, adapts] : users) {
      if (adapts)
        continue;
      rewriter.setInsertionPointAfter(member);
      restored = restored ? restored : permute(rewriter, member, result, inverse);
      rewriter.modifyOpInPlace(user, [&] { user->replaceUsesOfWith(result, restored); });
    }
    for (auto [user, adapts] : users)
      if (adapts)
        adapt(rewriter, user, result);
  }

  void adapt(PatternRewriter &rewriter, Operation *user, Value result) const {
    if (auto transpose = dyn_cast<TransposeOp>(user)) {
      rewriter.setInsertionPoint(user);
      rewriter.replaceOp(user,
                         permute(rewriter, user, result, composed(inverse, transpose.getAxes())));
    } else if (auto dim = dyn_cast<DimOp>(user)) {
      rewriter.modifyOpInPlace(dim, [&] { dim.setAxis(inverse[dim.getAxis()]); });
    } else {
      auto reduce = cast<ReduceOp>(user);
      Axes reduced = composed(inverse, reduce.getAxes());
      llvm::sort(reduced);
      rewriter.modifyOpInPlace(reduce, [&] { reduce.setAxes(reduced); });
    }
  }

  const NodeLog &log;
  TransposeOp seed;
  const Axes axes, inverse;
  SetVector<Operation *> members;
};

struct SinkTransposes : Pattern<TransposeOp> {
  using Pattern::Pattern;

  LogicalResult matchAndRewrite(TransposeOp op, PatternRewriter &rewriter) const override {
    if (llvm::is_sorted(op.getAxes()) || !asPlainTranspose(op))
      return failure();
    Subgraph below(log, op, inverseOf(op.getAxes()));
    for (Operation *user : op->getUsers())
      below.grow(user);
    if (below.isWorthPermuting()) {
      below.permuteAll(rewriter);
      return success();
    }
    Subgraph above(log, op, llvm::to_vector(op.getAxes()));
    above.grow(op.getInput().getDefiningOp());
    if (!above.isWorthPermuting())
      return failure();
    above.permuteAll(rewriter);
    return success();
  }
};

} // namespace

void addSinkingPatterns(RewritePatternSet &patterns, NodeLog &log) {
  patterns.add<SinkTransposes>(patterns.getContext(), log, /*benefit=*/2);
}

} // namespace dtf::optimize
