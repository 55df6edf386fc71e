// A variable keeps its home, where checkpoints and other programs find it, and is updated there
// too. A replica's mirrors are a cache. Its stamp is the sum of the versions that the variables and
// their mirrors had when they last agreed, so any other write to either makes it fetch them again.

#include "Exchange.h"

#include "../Rewriting.h"

#include "dtf/Support/Hash.h"

using namespace mlir;

namespace dtf::parallel {

static StringAttr keyOf(Value handle) {
  auto variable = handle.getDefiningOp<VariableOp>();
  return variable ? StringAttr::get(handle.getContext(), resourceKey(variable)) : StringAttr();
}

static SmallVector<StringAttr> variablesOf(Operation *op) {
  auto keys = llvm::map_to_vector(op->getOperands(), keyOf);
  llvm::erase(keys, StringAttr());
  return keys;
}

/// A table stays at home, since a replica needs few of its rows; and so does a batch's source.
static bool suitsMirrors(Operation *op, const BatchDivider &divider) {
  if (!isa<func::FuncOp>(op->getParentOp()))
    return false;
  if (auto read = dyn_cast<ReadOp>(op))
    return !divider.isCut(read.getResult()) &&
           llvm::none_of(read.getResult().getUses(), [](OpOperand &use) {
             return isa<GatherOp>(use.getOwner()) && use.getOperandNumber() == 0;
           });
  auto update = dyn_cast<UpdateOp>(op);
  return update ? !update.getRows() : isa<AssignOp, AssignAddOp, AssignSubOp>(op);
}

Mirrorable Mirrorable::find(func::FuncOp entry, const BatchDivider &divider) {
  Liveness needed = findNeeded(entry);
  llvm::MapVector<StringAttr, Variable> all;
  DenseSet<StringAttr> unsuited;
  forEachScheduledOp(entry.front(), [&](Operation *op) {
    for (Value operand : op->getOperands()) {
      StringAttr key = keyOf(operand);
      if (!key)
        continue;
      Variable &variable = all[key];
      if (!variable.op)
        variable.op = operand.getDefiningOp<VariableOp>();
      variable.accesses.push_back(op);
      variable.isWritten |= !isa<ReadOp>(op);
      variable.isRead |=
          isa<ReadOp>(op) && llvm::any_of(op->getResult(0).getUsers(), [&](Operation *user) {
            return needed.isLive(user) && divider.replicaOf(user) != Divider::kWhole;
          });
      if (!suitsMirrors(op, divider) || operand.getType() != variable.op.getType() ||
          !isPlain(toTensorType(variable.op.getType().getHeld()).element))
        unsuited.insert(key);
    }
  });

  Mirrorable found;
  for (const auto &[key, variable] : all) {
    if (!variable.isRead || found.variables.contains(key))
      continue;
    SetVector<StringAttr> together;
    together.insert(key);
    for (size_t i = 0; i < together.size(); ++i)
      for (Operation *access : all.find(together[i])->second.accesses)
        together.insert_range(variablesOf(access));
    if (llvm::none_of(together, [&](StringAttr each) { return unsuited.contains(each); }))
      for (StringAttr each : together)
        found.variables[each] = all.find(each)->second;
  }
  return found;
}

namespace {

class MirrorBuilder {
public:
  MirrorBuilder(func::FuncOp entry, BatchDivider &divider, const Mirrorable &mirrorable,
                unsigned replica)
      : body(entry.front()), divider(divider), builder(divider.builder), replica(replica),
        device(divider.replicas[replica]), token(TokenType::get(entry.getContext())) {
    for (const auto &[key, variable] : mirrorable.variables) {
      if (deviceOf(variable.op) == device)
        continue;
      mirrors[key].original = variable.op->getResult(0);
      accesses.insert_range(variable.accesses);
    }
  }

  void run() {
    if (mirrors.empty())
      return;
    std::string keys;
    for (auto &[key, mirror] : mirrors) {
      keys += key.str() + "\n";
      mirror.handle = declare(key.str(), mirror.original.getType());
    }
    constexpr size_t digits = 16;
    stamp = declare("stamp " + toHex(sha256(keys)).substr(0, digits),
                    builder.getType<VariableType>(RankedTensorType::get({}, builder.getI64Type())));

    Expr atHome = sumOfVersions(&Mirror::original, {});
    Value isFresh = refreshUnless(matchesStamp(atHome + sumOfVersions(&Mirror::handle, {})));
    writes.push_back(isFresh);
    for (auto &[key, mirror] : mirrors)
      mirror.lastWrite = isFresh;
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(body)))
      if (accesses.contains(op))
        repeat(op, isFresh);

    // The stamp counts on the writes at home, so those must have happened.
    Expr expected = sumOfVersions(&Mirror::handle, writes) + atHome + numWritesAtHome;
    builder.emit<AssignOp>(stamp, expected, isFresh);
  }

private:
  struct Mirror {
    Value original, handle, lastWrite;
    SmallVector<Value> readsSince, readsAtHome;
  };

  /// `sort` finds each op its place later.
  void enterAt(DeviceAttr site) {
    divider.enterReplica(body.getTerminator(), replica);
    builder.device = site;
    builder.location = NameLoc::get(builder.getStringAttr(strCat("mirrors/replica_", replica)));
  }

  Value declare(const std::string &name, Type type) {
    enterAt(device);
    return builder.emit<VariableOp>(type, strCat("dtf/mirrors/", replica, "/", name), "");
  }

  /// Each device adds up its own, so that one number travels.
  Expr sumOfVersions(Value Mirror::*which, ArrayRef<Value> after) {
    enterAt(device);
    Value ready = builder.join(after);
    llvm::MapVector<DeviceAttr, Expr> sums;
    for (auto &[key, mirror] : mirrors) {
      enterAt(deviceOf((mirror.*which).getDefiningOp()));
      auto version =
          builder.emit<VersionOp>(mirror.*which, ready ? ValueRange(ready) : ValueRange());

      Expr &sum = sums[builder.device];
      sum = sum ? sum + builder(version.getResult()) : builder(version.getResult());
    }
    enterAt(device);
    Expr total = builder.integer(0);
    for (auto [home, sum] : sums)
      total = total + sum;
    return total;
  }

  Value branch(Value predicate, Type type, function_ref<Value()> then,
               function_ref<Value()> otherwise) {
    auto op = IfOp::create(builder, builder.location, type, predicate);
    OpBuilder::InsertionGuard restore(builder);
    for (auto [region, make] : llvm::zip(op->getRegions(), std::array{then, otherwise})) {
      builder.createBlock(&region);
      YieldOp::create(builder, builder.location, make());
    }
    return op.getResult(0);
  }

  Value matchesStamp(Expr versions) {
    Value exists = builder.emit<IsInitializedOp>(stamp, ValueRange()).getResult();
    return branch(
        exists, exists.getType(),
        [&] {
          return builder(builder.emit<ReadOp>(stamp, ValueRange()).getResult())
              .compare(Comparison::Equal, versions);
        },
        [&] { return builder.integer(0, builder.getI1Type()); });
  }

  Value refreshUnless(Value agrees) {
    return branch(
        agrees, token, [&] { return JoinOp::create(builder, builder.location, ValueRange()); },
        [&] {
          SmallVector<Value> tokens;
          for (auto &[key, mirror] : mirrors) {
            builder.device = deviceOf(mirror.original.getDefiningOp());
            auto read = builder.emit<ReadOp>(mirror.original, ValueRange());
            builder.device = device;
            tokens.push_back(read.getDone());
            tokens.push_back(builder.emit<AssignOp>(mirror.handle, read.getResult(), ValueRange()));
          }
          return builder.join(tokens);
        });
  }

  /// Does to the mirrors what `op` does to the variables, in program order.
  void repeat(Operation *op, Value isFresh) {
    divider.enterReplica(body.getTerminator(), replica);
    builder.location = op->getLoc();
    Operation *copy = divider.clone(op);
    auto ordered = cast<OrderedOpInterface>(copy);
    ordered.getAfterMutable().clear();
    replaceInputs(copy, [&](Value input) {
      StringAttr key = keyOf(input);
      return key ? mirrors.find(key)->second.handle
                 : repeated.lookup_or(input, divider.copyFor(input, replica));
    });
    bool isWrite = !isa<ReadOp>(op);
    for (StringAttr key : variablesOf(op)) {
      Mirror &mirror = mirrors.find(key)->second;
      ordered.getAfterMutable().append(mirror.lastWrite);
      if (!isWrite) {
        mirror.readsSince.push_back(ordered.getDone());
        mirror.readsAtHome.push_back(op->getResults().back());
        continue;
      }
      // The gradient may have been all that put the write at home after the reads there.
      for (Value read : std::exchange(mirror.readsAtHome, {}))
        if (!llvm::is_contained(op->getOperands(), read))
          cast<OrderedOpInterface>(op).getAfterMutable().append(read);
      ordered.getAfterMutable().append(std::exchange(mirror.readsSince, {}));
      mirror.lastWrite = ordered.getDone();
      ++numWritesAtHome;
    }
    if (isWrite) {
      cast<OrderedOpInterface>(op).getAfterMutable().append(isFresh);
      writes.append({op->getResults().back(), ordered.getDone()});
    }
    // A read at home is not what the replica waits for any more.
    for (auto [result, own] : llvm::zip(op->getResults(), copy->getResults())) {
      if (isWrite && isToken(result))
        continue;
      repeated[result] = own;
      result.replaceUsesWithIf(
          own, [&](OpOperand &use) { return divider.replicaOf(use.getOwner()) == replica; });
    }
  }

  Block &body;
  BatchDivider &divider;
  ExprBuilder &builder;
  const unsigned replica;
  const DeviceAttr device;
  const Type token;
  llvm::MapVector<StringAttr, Mirror> mirrors;
  DenseSet<Operation *> accesses;
  DenseMap<Value, Value> repeated;
  Value stamp;
  SmallVector<Value> writes;
  int64_t numWritesAtHome = 0;
};

} // namespace

void mirrorVariables(func::FuncOp entry, BatchDivider &divider, const Mirrorable &mirrorable) {
  for (unsigned replica : llvm::seq<unsigned>(divider.replicas.size()))
    MirrorBuilder(entry, divider, mirrorable, replica).run();
}

} // namespace dtf::parallel
