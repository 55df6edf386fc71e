// Reshapes copy nothing, but each is an instruction, and no loop is fused across one.

#include "Patterns.h"

#include "dtf/Dialect/Dims.h"
#include "dtf/Dialect/Parameters.h"

using namespace mlir;

namespace dtf::optimize {
namespace {

/// Whether a view is sure to have as many elements as its input. One that may fail has to stay, so
/// that it still does, and under its own name.
bool cannotFail(Operation *view, Dims &dims) {
  auto factorsOf = [&](Value tensor) {
    std::pair<uint64_t, SmallVector<Dim>> factors{1, {}};
    for (const Dim &dim : dims.shapeOf(tensor))
      dim.isKnown() ? void(factors.first *= dim.size) : factors.second.push_back(dim);
    return factors;
  };
  auto [knownBefore, openBefore] = factorsOf(view->getOperand(0));
  auto [knownAfter, openAfter] = factorsOf(view->getResult(0));
  return knownBefore == knownAfter && knownBefore > 0 &&
         std::ranges::is_permutation(openBefore, openAfter);
}

bool areAlike(Value first, Value second, Dims &dims) {
  return typeOf(first).getShape() == typeOf(second).getShape() && dims.haveSameShape(first, second);
}

/// A view of a view is one view, or none.
template <typename Op>
struct MergeViews : Pattern<Op> {
  using Pattern<Op>::Pattern;

  LogicalResult matchAndRewrite(Op outer, PatternRewriter &rewriter) const override {
    Operation *inner = outer.getInput().getDefiningOp();
    Dims dims;
    if (!isView(inner) || !this->log.mayCombine(inner, outer) || !cannotFail(inner, dims))
      return failure();
    Value source = inner->getOperand(0);
    if (areAlike(source, outer, dims) && cannotFail(outer, dims))
      forwardValue(rewriter, this->log, outer, source);
    else if (isa<ReshapeOp>(outer.getOperation()))
      rewriter.modifyOpInPlace(outer, [&] { outer->setOperand(0, source); });
    else if (isa<ReshapeOp>(inner) && outer.getType().hasStaticShape() && cannotFail(outer, dims))
      rewriter.replaceOp(
          outer, createLike<ReshapeOp>(rewriter, outer, outer.getType(), source, ValueRange()));
    else
      return failure();
    eraseIfUnused(rewriter, inner);
    return success();
  }
};

/// A reshape to the shape that its input has is none.
struct DropReshape : Pattern<ReshapeOp> {
  using Pattern::Pattern;

  LogicalResult matchAndRewrite(ReshapeOp op, PatternRewriter &rewriter) const override {
    if (Dims dims; !areAlike(op.getInput(), op, dims) || !log.mayChange(op))
      return failure();
    forwardValue(rewriter, log, op, op.getInput());
    return success();
  }
};

/// A view of a parameter names the same bytes of its file.
template <typename Op>
struct ReshapeParameter : Pattern<Op> {
  using Pattern<Op>::Pattern;

  LogicalResult matchAndRewrite(Op view, PatternRewriter &rewriter) const override {
    ParameterAttr parameter = parameterOf(view.getInput());
    RankedTensorType type = view.getType();
    if (!parameter || !view.getInput().hasOneUse() || !type.hasStaticShape())
      return failure();
    auto constant = cast<ConstantOp>(view.getInput().getDefiningOp());
    if (!this->log.mayChange(constant) || !this->log.mayChange(view))
      return failure();
    rewriter.modifyOpInPlace(constant, [&] {
      constant.setValueAttr(reshaped(parameter, type));
      constant.getResult().setType(type);
    });
    rewriter.replaceOp(view, constant);
    return success();
  }
};

/// Elementwise ops between reshapes are done in the shape before the first, which then goes.
struct SinkReshapes : Pattern<ReshapeOp> {
  using Pattern::Pattern;

  struct Subgraph {
    SetVector<Operation *> members, reshapes;
    /// Whether some operand is a vector, which runs along the last axis.
    bool hasRows = false;
  };

  LogicalResult matchAndRewrite(ReshapeOp last, PatternRewriter &rewriter) const override {
    std::optional<Subgraph> found = findAbove(last);
    if (!found || found->reshapes.empty() || !canSkipReshapes(*found, last))
      return failure();
    ArrayRef<int64_t> shape = typeOf(found->reshapes.front()->getOperand(0)).getShape();
    for (Operation *member : found->members) {
      rewriter.modifyOpInPlace(member, [&] {
        for (OpOperand &operand : member->getOpOperands())
          if (Operation *source = operand.get().getDefiningOp(); found->reshapes.contains(source))
            operand.set(source->getOperand(0));
        member->getResult(0).setType(typeOf(member->getResult(0)).clone(shape));
      });
    }
    for (Operation *reshape : found->reshapes)
      eraseIfUnused(rewriter, reshape);
    // It may now have nothing left to do.
    rewriter.modifyOpInPlace(last, [] {});
    return success();
  }

  std::optional<Subgraph> findAbove(ReshapeOp last) const {
    ArrayRef<int64_t> shape = last.getInput().getType().getShape();
    Subgraph found;
    auto takeIn = [&](Value value) {
      Operation *op = value.getDefiningOp();
      if (!op || typeOf(value).getShape() != shape ||
          !(op->hasTrait<Elementwise>() || isa<ReshapeOp>(op)) || !log.mayCombine(op, last))
        return false;
      (isa<ReshapeOp>(op) ? found.reshapes : found.members).insert(op);
      return true;
    };
    if (shape.empty() || !takeIn(last.getInput()) || found.members.empty())
      return std::nullopt;
    for (size_t next = 0; next < found.members.size(); ++next) {
      for (Value operand : found.members[next]->getOperands()) {
        int64_t rank = typeOf(operand).getRank();
        bool isRow = rank == 1 && shape.size() > 1;
        found.hasRows |= isRow;
        if (rank > 0 && !isRow && !takeIn(operand))
          return std::nullopt;
      }
    }
    return found;
  }

  static bool canSkipReshapes(const Subgraph &found, ReshapeOp last) {
    Operation *first = found.reshapes.front();
    ArrayRef<int64_t> before = typeOf(first->getOperand(0)).getShape();
    ArrayRef<int64_t> after = last.getInput().getType().getShape();
    // A row could make a last axis of 1, or an open one, grow.
    if (found.hasRows && (before.empty() || before.back() != after.back() || after.back() <= 1))
      return false;
    Dims dims;
    return llvm::all_of(found.reshapes,
                        [&](Operation *reshape) {
                          return cannotFail(reshape, dims) &&
                                 areAlike(reshape->getOperand(0), first->getOperand(0), dims) &&
                                 areAlike(reshape->getResult(0), first->getResult(0), dims);
                        }) &&
           llvm::all_of(found.members, [&](Operation *member) {
             return llvm::all_of(member->getUsers(), [&](Operation *user) {
               return user == last || found.members.contains(user);
             });
           });
  }
};

} // namespace

void addReshapePatterns(RewritePatternSet &patterns, NodeLog &log) {
  patterns.add<MergeViews<ReshapeOp>, MergeViews<ExpandDimsOp>, MergeViews<SqueezeOp>, DropReshape,
               ReshapeParameter<ReshapeOp>, ReshapeParameter<ExpandDimsOp>,
               ReshapeParameter<SqueezeOp>, SinkReshapes>(patterns.getContext(), log);
}

} // namespace dtf::optimize
