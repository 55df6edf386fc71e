#include "Outline.h"

#include "dtf/Dialect/Tensors.h"

using namespace mlir;

namespace dtf {
namespace {

/// About as many boxes as a reader takes in. A part has one on each of its devices.
constexpr size_t kMaxBoxes = 30;

StringRef outlineNameOf(Operation *op) {
  // A SavedModel names its variables apart from the layers that use them.
  if (isa<VariableOp>(op) && op->hasOneUse())
    op = *op->user_begin();
  StringRef name = isa<func::ReturnOp>(op) ? "(fetches)" : nameIn(op->getLoc()).ltrim('/');
  return name.empty() ? op->getName().stripDialect() : name;
}

struct Part {
  DenseSet<DeviceAttr> devices() const {
    return {llvm::from_range, llvm::map_range(ops, enclosingDeviceOf)};
  }

  std::string label;
  SmallVector<Operation *> ops;
  /// How much of their names the ops share, as a scope with its slash.
  size_t depth = 0;
  /// It has the ops that stand in a scope beside its inner ones; or it has several of those scopes.
  bool isRest = false, isRange = false;
};
using Parts = std::vector<Part>;

size_t countBoxes(ArrayRef<Part> parts) {
  size_t count = 0;
  for (const Part &part : parts)
    count += part.devices().size();
  return count;
}

/// The scopes one level down, and the rest. Without any scopes, it is the ops by their names.
Parts partsWithin(const Part &whole) {
  auto endOfScope = [&](Operation *op) { return outlineNameOf(op).find('/', whole.depth); };
  bool hasScopes =
      llvm::any_of(whole.ops, [&](Operation *op) { return endOfScope(op) != StringRef::npos; });
  llvm::MapVector<StringRef, Part> parts;
  for (Operation *op : whole.ops) {
    StringRef name = outlineNameOf(op);
    bool isRest = hasScopes && endOfScope(op) == StringRef::npos && !isa<func::ReturnOp>(op);
    StringRef label =
        isRest ? name.take_front(whole.depth).rtrim('/') : name.take_front(endOfScope(op));
    Part &part = parts[label];
    if (part.ops.empty())
      part = {label.empty() ? "others" : label.str(),
              {},
              isRest ? whole.depth : label.size() + 1,
              isRest};
    part.ops.push_back(op);
  }
  auto all = llvm::make_second_range(parts);
  return {all.begin(), all.end()};
}

/// Joins neighbours that are on the same devices, until the parts have at most `room` boxes.
Parts inRanges(const Parts &parts, size_t room) {
  for (size_t length = 2;; length += std::max<size_t>(length / 4, 1)) {
    Parts ranges;
    size_t taken = 0, first = 0;
    for (auto [index, part] : llvm::enumerate(parts)) {
      // Where they change devices too often, even that is no border.
      bool joins = taken > 0 && taken < length && !part.isRest && !ranges.back().isRest &&
                   (length > 2 * parts.size() || part.devices() == ranges.back().devices());
      if (!joins) {
        ranges.push_back(part);
        std::tie(taken, first) = std::pair(1, index);
        continue;
      }
      ++taken;
      ranges.back().label = parts[first].label + " to " +
                            StringRef(part.label).substr(part.label.rfind('/') + 1).str();
      ranges.back().ops.append(part.ops);
      ranges.back().isRange = true;
    }
    if (countBoxes(ranges) <= room || length > 2 * parts.size())
      return ranges;
  }
}

/// Opens all parts if they then fit, and otherwise the one that has most of the ops.
bool refine(Parts &parts, size_t numOps) {
  Parts opened;
  for (const Part &part : parts)
    llvm::append_range(opened, part.isRange ? Parts{part} : partsWithin(part));
  auto labelsOf = [](const Parts &some) {
    return llvm::map_to_vector(some, std::mem_fn(&Part::label));
  };
  // With this many layers, their single ops would only be in the way.
  constexpr size_t enoughParts = 8, fewOps = 3;
  if (parts.size() >= enoughParts && numOps < fewOps * opened.size() &&
      countBoxes(opened) <= kMaxBoxes)
    return false;
  if (countBoxes(opened) > kMaxBoxes) {
    auto most = llvm::find_if(
        parts, [&](const Part &part) { return !part.isRange && 2 * part.ops.size() > numOps; });
    if (most == parts.end())
      return false;
    size_t room = kMaxBoxes - std::min(kMaxBoxes, countBoxes(parts) - most->devices().size());
    Parts inner = partsWithin(*most);
    inner = countBoxes(inner) > room ? inRanges(inner, room) : inner;
    opened.assign(parts.begin(), most);
    llvm::append_range(opened, inner);
    opened.insert(opened.end(), most + 1, parts.end());
  }
  return labelsOf(std::exchange(parts, opened)) != labelsOf(opened);
}

/// Leaves out nested scopes that most of the labels begin with, as a SavedModel's calls are.
void shorten(std::vector<std::string> &labels) {
  std::map<std::string, size_t> counts;
  for (StringRef label : labels)
    for (size_t end = label.find('/');
         end != StringRef::npos && (end = label.find('/', end + 1)) != StringRef::npos;)
      ++counts[label.take_front(end + 1).str()];
  std::string shared;
  for (const auto &[scope, count] : counts)
    shared = 2 * count > labels.size() ? scope : shared;
  for (std::string &label : labels)
    if (!shared.empty() && label.starts_with(shared))
      label.replace(0, shared.size(), ".../");
}

} // namespace

Outline::Outline(func::FuncOp entry) {
  for (func::FuncOp partition : partitionsOf(entry))
    forEachScheduledOp(partition.front(), [&](Operation *op) {
      if (!isEverywhere(op) && !isa<SendOp, RecvOp>(op) && !isControlFlow(op))
        all.push_back(op);
    });
  if (!llvm::all_of(entry.front().getTerminator()->getOperands(), isToken))
    all.push_back(entry.front().getTerminator());

  llvm::StringMap<size_t> order;
  for (NodeOp node : originOf(entry).getOps<NodeOp>())
    order.try_emplace(node.getNodeName().ltrim('/'), order.size());
  auto positionIn = [&](Operation *op) {
    auto found = order.find(outlineNameOf(op));
    return found == order.end() ? SIZE_MAX : found->second;
  };
  Parts outline{{"", all}};
  llvm::stable_sort(outline.front().ops,
                    [&](Operation *a, Operation *b) { return positionIn(a) < positionIn(b); });
  while (refine(outline, all.size())) {
  }
  for (const Part &part : outline) {
    for (Operation *op : part.ops)
      parts[op] = labels.size();
    labels.push_back(part.label);
  }
  shorten(labels);
}

} // namespace dtf
