#include "dtf/Transforms/Optimize/ConstantWork.h"

#include "../Rewriting.h"
#include "Patterns.h"

#include "llvm/ADT/EquivalenceClasses.h"

using namespace mlir;

namespace dtf::optimize {
namespace {

/// A result of up to this size is kept even if it replaces nothing.
constexpr double kSmallBytes = 64 << 10;
/// Each group has its own copy of a small value that takes at most this many ops.
constexpr int64_t kMaxCopiedOps = 16;

bool isConstant(Operation *op) { return isa_and_present<ConstantOp, WeightsOp>(op); }

double bytesOf(Operation *op) {
  return static_cast<double>(knownBytesOf(op->getResult(0).getType()));
}

/// A constant of one value is filled in by the loops that read it.
double storedBytesOf(Operation *constant) {
  auto dense = dyn_cast<ConstantOp>(constant);
  return dense && isa<SplatElementsAttr>(dense.getValue()) ? 0 : bytesOf(constant);
}

bool isPlainAndStatic(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.hasStaticShape() && isPlain(toElementType(tensor.getElementType()));
}

bool canRunOnce(Operation *op) {
  return isa_and_present<DtfDialect>(op->getDialect()) && op->getNumRegions() == 0 &&
         op->getNumResults() == 1 && (op->getNumOperands() > 0 || isa<IotaOp>(op)) &&
         isPlainAndStatic(op->getResult(0).getType()) && isPure(op);
}

class BlockSearch {
public:
  explicit BlockSearch(Block &block) {
    for (Operation &op : block)
      if (std::optional<Facts> derived = canRunOnce(&op) ? derive(&op) : std::nullopt)
        facts[&op] = *derived;
    for (auto &[op, own] : llvm::reverse(facts))
      judge(op, own);
  }

  std::vector<ConstantWork::Group> formGroups() {
    llvm::EquivalenceClasses<Operation *> classes;
    for (auto &[op, own] : facts)
      for (Value operand : own.leadsToRoot ? op->getOperands() : ValueRange())
        if (Operation *source = operand.getDefiningOp(); !factsOf(source)->isCheap())
          classes.unionSets(op, source);
    llvm::MapVector<Operation *, ConstantWork::Group> groups;
    for (auto &[op, own] : facts)
      if (own.isRoot)
        groups[classes.getOrInsertLeaderValue(op)].roots.push_back(op);
    std::vector<ConstantWork::Group> worthwhile;
    for (ConstantWork::Group &group : llvm::make_second_range(groups)) {
      group.ops = sourcesOf(group.roots);
      if (keepsMemoryLevel(group))
        worthwhile.push_back(std::move(group));
    }
    return worthwhile;
  }

  /// Whether the steps can do without the op, given the roots' results.
  bool goes(Operation *op) const {
    const auto *own = facts.find(op);
    return own != facts.end() && own->second.goes;
  }

private:
  struct Facts {
    /// Of the constants that it comes from.
    double storedBytes = 0;
    /// How many ops it takes; more than the limit if any of their results is large.
    int64_t numOps = 0;
    /// Whether it takes more than views and fills, and more than scalars.
    bool takesWork = false, involvesTensors = false;

    bool isRoot = false, runsInEachStep = false, leadsToRoot = false, goes = false;

    bool isCheap() const { return numOps <= kMaxCopiedOps; }
  };

  /// Nothing for an op that is neither a constant, of any block, nor this block's work on them.
  std::optional<Facts> factsOf(Operation *op) const {
    if (isConstant(op))
      return Facts{.storedBytes = storedBytesOf(op),
                   .numOps = storedBytesOf(op) > kSmallBytes ? kMaxCopiedOps + 1 : 0,
                   .involvesTensors = typeOf(op->getResult(0)).getRank() > 0};
    const auto *own = facts.find(op);
    return own == facts.end() ? std::nullopt : std::optional(own->second);
  }

  std::optional<Facts> derive(Operation *op) const {
    Facts own{.numOps = bytesOf(op) > kSmallBytes ? kMaxCopiedOps + 1 : 1,
              .takesWork = !isView(op) && !isa<IdentityOp, BroadcastOp, IotaOp>(op),
              .involvesTensors = isa<IotaOp>(op)};
    for (Value operand : op->getOperands()) {
      std::optional<Facts> source = factsOf(operand.getDefiningOp());
      if (!source)
        return std::nullopt;
      own.storedBytes += source->storedBytes;
      own.numOps = std::min(own.numOps + source->numOps, kMaxCopiedOps + 1);
      own.takesWork |= source->takesWork;
      own.involvesTensors |= source->involvesTensors;
    }
    return own;
  }

  /// The op's users have been judged.
  void judge(Operation *op, Facts &own) const {
    bool isNeededBySteps = false;
    own.goes = true;
    for (Operation *user : op->getUsers()) {
      std::optional<Facts> other = factsOf(user);
      // What is only fetched, or initializes a variable, is seldom asked for twice.
      isNeededBySteps |=
          other ? other->runsInEachStep : !isa<func::ReturnOp, AwaitOp, AssignOp>(user);
      own.leadsToRoot |= other && other->leadsToRoot;
      own.goes &= other && other->goes;
    }
    own.isRoot = isNeededBySteps && own.takesWork && own.involvesTensors && !isa<BroadcastOp>(op) &&
                 bytesOf(op) <= own.storedBytes + kSmallBytes;
    own.runsInEachStep = isNeededBySteps && !own.isRoot;
    own.leadsToRoot |= own.isRoot;
    own.goes |= own.isRoot;
  }

  static SmallVector<Operation *> sourcesOf(ArrayRef<Operation *> roots) {
    SetVector<Operation *> reached(llvm::from_range, roots);
    for (size_t next = 0; next < reached.size(); ++next)
      for (Value operand : reached[next]->getOperands())
        reached.insert(operand.getDefiningOp());
    SmallVector<Operation *> ops = llvm::filter_to_vector(reached.getArrayRef(), isConstant);
    size_t numConstants = ops.size();
    llvm::copy_if(reached, std::back_inserter(ops), std::not_fn(isConstant));
    llvm::sort(llvm::drop_begin(ops, numConstants),
               [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
    return ops;
  }

  /// Whether the results take hardly more than the constants that nothing else needs.
  bool keepsMemoryLevel(const ConstantWork::Group &group) const {
    double freed = 0, kept = 0;
    for (Operation *op : llvm::make_filter_range(group.ops, isConstant))
      if (storedBytesOf(op) > 0 &&
          llvm::all_of(op->getUsers(), [&](Operation *user) { return goes(user); }))
        freed += storedBytesOf(op);
    for (Operation *root : group.roots)
      kept += bytesOf(root);
    return kept <= (1.125 * freed) + kSmallBytes;
  }

  llvm::MapVector<Operation *, Facts> facts;
};

void searchIn(Block &block, function_ref<void(Block &)> search) {
  search(block);
  for (Operation &op : block)
    if (isControlFlow(&op) && !isa<OnceOp>(op))
      for (Region &region : op.getRegions())
        searchIn(region.front(), search);
}

} // namespace

ConstantWork::ConstantWork(Block &body) {
  searchIn(body, [&](Block &block) {
    BlockSearch search(block);
    for (Group &group : search.formGroups()) {
      for (Operation *op : group.ops)
        if (search.goes(op))
          hoisted.insert(op);
      found.push_back(std::move(group));
    }
  });
}

} // namespace dtf::optimize
