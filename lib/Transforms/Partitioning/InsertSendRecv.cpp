// Projects a function onto its devices. Ops keep their order, so the result cannot deadlock: a send
// never waits, and each receive comes after its send.

#include "../Rewriting.h"

#include "dtf/Transforms/Passes.h"

#include "llvm/ADT/MapVector.h"

#include <deque>

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_INSERTSENDRECVPASS
#include "dtf/Transforms/Passes.h.inc"

namespace {

using Devices = llvm::SmallSetVector<DeviceAttr, 4>;

/// Where a block's ops go: each device's copy of the block, or one block for all at the top.
struct Scope {
  Block *blockOn(DeviceAttr device) const { return shared ? shared : blocks.lookup(device); }

  Block *shared = nullptr;
  /// Takes the work that any of them could do.
  DeviceAttr first;
  DenseMap<DeviceAttr, Block *> blocks = DenseMap<DeviceAttr, Block *>();
};

/// Where a value of the old function now is. A tensor has one part. A token has one on each device
/// whose effects it stands for. A constant has none.
struct Whereabouts {
  const Scope *scope = nullptr;
  SmallVector<std::pair<DeviceAttr, Value>, 1> parts;
};

class Projector {
public:
  explicit Projector(func::FuncOp function)
      : function(function), caller(function->getAttrOfType<DeviceAttr>(kCallerAttr)) {
    function.walk([&](SendOp send) { nextChannel = std::max(nextChannel, send.getChannel() + 1); });
  }

  uint64_t run() {
    uint64_t firstChannel = nextChannel;
    Block &body = function.front();
    Block &projected = function.getBody().emplaceBlock();
    Scope &top = scopes.emplace_back(Scope{&projected, caller});
    for (BlockArgument argument : body.getArguments())
      whereabouts[argument] = {
          &top, {{caller, projected.addArgument(argument.getType(), argument.getLoc())}}};
    project(body, top);

    // A step waits for all its devices, so a target's token need not travel.
    Operation *end = body.getTerminator();
    for (OpOperand &result : end->getOpOperands())
      result.set(isToken(result.get()) ? localPart(result.get(), caller, top)
                                       : valueOn(result.get(), caller));
    end->moveBefore(&projected, projected.end());
    body.dropAllReferences();
    body.erase();
    return nextChannel - firstChannel;
  }

private:
  template <typename Op, typename... Arguments>
  Op append(const Scope &scope, DeviceAttr device, Location location, Arguments &&...arguments) {
    OpBuilder builder(function.getContext());
    builder.setInsertionPointToEnd(scope.blockOn(device));
    auto op = Op::create(builder, location, std::forward<Arguments>(arguments)...);
    setDevice(op, device);
    return op;
  }

  Value join(const Scope &scope, DeviceAttr device, Location location, ValueRange tokens) {
    return tokens.size() == 1 ? tokens.front() : append<JoinOp>(scope, device, location, tokens);
  }

  /// Moves a part to another device, in the scope where the part was made. That takes a transfer
  /// out of every loop that does not change it.
  Value transfer(Value part, DeviceAttr from, DeviceAttr to, const Scope &scope) {
    if (from == to)
      return part;
    Value &copy = copies[{part, to}];
    if (copy)
      return copy;
    bool isControl = isToken(part);
    Location location = part.getLoc();
    Type token = TokenType::get(function.getContext());
    append<SendOp>(scope, from, location, token, isControl ? Value() : part, to, nextChannel,
                   isControl ? ValueRange(part) : ValueRange());
    auto recv = append<RecvOp>(scope, to, location, isControl ? Type() : part.getType(), token,
                               from, nextChannel++, ValueRange());
    return copy = recv.getResult(0);
  }

  /// The scope that a part was made in, which for a joined token may be further out than the
  /// join's.
  const Scope &scopeOf(Value part) const {
    return *scopeOfBlock.lookup_or(part.getParentBlock(), &scopes.front());
  }

  Value valueOn(Value value, DeviceAttr device) {
    if (Value known = results.lookup({value, device}))
      return known;
    Whereabouts where = whereabouts.lookup(value);
    Value result;
    if (where.parts.empty() && !isToken(value)) {
      Operation *copy = value.getDefiningOp()->clone();
      where.scope->blockOn(device)->push_back(copy);
      setDevice(copy, device);
      result = copy->getResult(0);
    } else {
      auto local = llvm::map_to_vector(where.parts, [&](auto part) {
        return transfer(part.second, part.first, device, scopeOf(part.second));
      });
      result = join(*where.scope, device, value.getLoc(), local);
    }
    return results[{value, device}] = result;
  }

  /// The part of a token that is on `device`, with the parts of the devices that `adopts` names.
  Value localPart(Value token, DeviceAttr device, const Scope &scope,
                  function_ref<bool(DeviceAttr)> adopts = nullptr) {
    SmallVector<Value> local;
    for (auto [home, part] : whereabouts.lookup(token).parts)
      if (home == device || (adopts && adopts(home)))
        local.push_back(transfer(part, home, device, scopeOf(part)));
    return join(scope, device, token.getLoc(), local);
  }

  void projectJoin(JoinOp op, const Scope &scope) {
    llvm::SmallMapVector<DeviceAttr, llvm::SmallSetVector<Value, 4>, 4> byDevice;
    Whereabouts where{&scope};
    for (Value token : op.getTokens())
      for (auto [device, part] : whereabouts.lookup(token).parts)
        byDevice[device].insert(part);
    for (auto &[device, parts] : byDevice) {
      // A device with no work in this region has its parts further out.
      if (scope.blockOn(device))
        where.parts.emplace_back(device, join(scope, device, op.getLoc(), parts.getArrayRef()));
      else
        for (Value part : parts)
          where.parts.emplace_back(device, part);
    }
    whereabouts[op] = where;
  }

  void project(Block &block, const Scope &scope) {
    for (Operation &op : llvm::make_early_inc_range(block.without_terminator())) {
      if (auto join = dyn_cast<JoinOp>(op)) {
        projectJoin(join, scope);
      } else if (isEverywhere(&op)) {
        whereabouts[op.getResult(0)] = {&scope};
      } else if (isControlFlow(&op)) {
        projectControlFlow(&op, scope);
      } else {
        DeviceAttr device = isa<OriginOp>(op) ? caller : deviceOf(&op);
        if (!isa<OriginOp>(op))
          replaceInputs(&op, [&](Value input) { return valueOn(input, device); });
        op.moveBefore(scope.blockOn(device), scope.blockOn(device)->end());
        for (Value result : op.getResults())
          whereabouts[result] = {&scope, {{device, result}}};
      }
    }
  }

  /// Where a value is likely to be, which may be one that has not been projected yet.
  DeviceAttr guessHome(Value value, int hopsLeft = 8) const {
    if (auto known = whereabouts.find(value); known != whereabouts.end())
      return known->second.parts.empty() ? DeviceAttr() : known->second.parts.front().first;
    auto argument = dyn_cast<BlockArgument>(value);
    Operation *owner = argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
    if (!isControlFlow(owner) || hopsLeft == 0)
      return deviceOf(owner);
    SmallVector<Value> incoming = incomingValuesOf(value);
    // A loop value is better off where each turn makes it than where it starts.
    if (argument)
      std::ranges::reverse(incoming);
    for (Value source : incoming)
      if (DeviceAttr home = guessHome(source, hopsLeft - 1))
        return home;
    return {};
  }

  /// The devices that take part in a branch or a loop, and those among them that hold its tokens.
  struct Party {
    Devices all, withEffects;
  };

  Party partyOf(Operation *op, const Scope &scope) const {
    Party party;
    for (Region &region : op->getRegions()) {
      forEachScheduledOp(region.front(), [&](Operation *inner) {
        if (isEverywhere(inner) || !deviceOf(inner))
          return;
        party.all.insert(deviceOf(inner));
        if (isa<OrderedOpInterface, AwaitOp>(inner))
          party.withEffects.insert(deviceOf(inner));
      });
    }
    // One that only picks among values goes where one of them is.
    for (Value value :
         llvm::concat<Value>(ValueRange(op->getResults()), ValueRange(op->getOperands())))
      if (DeviceAttr home = party.all.empty() ? guessHome(value) : DeviceAttr();
          home && scope.blockOn(home))
        party.all.insert(home);
    if (party.all.empty())
      party.all.insert(scope.first);
    if (party.withEffects.empty())
      party.withEffects.insert(party.all.front());
    return party;
  }

  /// The devices that hold each of `values`, which are results or arguments.
  SmallVector<Devices> holdersOf(ValueRange values, const Party &party) const {
    return llvm::map_to_vector(values, [&](Value value) {
      if (isToken(value))
        return party.withEffects;
      DeviceAttr home = guessHome(value);
      Devices one;
      one.insert(party.all.contains(home) ? home : party.all.front());
      return one;
    });
  }

  /// What `device` passes on of `values`, which flow into values with the given holders.
  SmallVector<Value> shareOf(ValueRange values, ArrayRef<Devices> holders, DeviceAttr device,
                             const Scope &scope) {
    SmallVector<Value> share;
    for (auto [value, devices] : llvm::zip(values, holders)) {
      if (!devices.contains(device))
        continue;
      auto adopts = [&](DeviceAttr home) {
        return device == devices.front() && !devices.contains(home);
      };
      share.push_back(isToken(value) ? localPart(value, device, scope, adopts)
                                     : valueOn(value, device));
    }
    return share;
  }

  /// Projects one region into `copies`, one for each device of the party.
  void projectRegion(Block &block, const Party &party, ArrayRef<Devices> arguments,
                     ArrayRef<Devices> passedOn, ArrayRef<Operation *> copies) {
    Scope &scope = scopes.emplace_back(Scope{nullptr, party.all.front()});
    for (auto [device, copy] : llvm::zip(party.all, copies)) {
      scope.blocks[device] = &copy->getRegion(block.getParent()->getRegionNumber()).emplaceBlock();
      scopeOfBlock[scope.blocks[device]] = &scope;
    }
    for (auto [argument, holders] : llvm::zip(block.getArguments(), arguments)) {
      Whereabouts where{&scope};
      for (DeviceAttr device : holders)
        where.parts.emplace_back(
            device, scope.blocks[device]->addArgument(argument.getType(), argument.getLoc()));
      whereabouts[argument] = where;
    }
    project(block, scope);

    Operation *end = block.getTerminator();
    auto condition = dyn_cast<ConditionOp>(end);
    auto shares = llvm::map_to_vector(party.all, [&](DeviceAttr device) {
      SmallVector<Value> share =
          shareOf(end->getOperands().drop_front(condition ? 1 : 0), passedOn, device, scope);
      if (condition)
        share.insert(share.begin(), valueOn(condition.getPredicate(), device));
      return share;
    });
    // Only now has every send been added.
    for (auto [device, share] : llvm::zip(party.all, shares)) {
      OperationState state(end->getLoc(), end->getName(), share, {});
      scope.blocks[device]->push_back(Operation::create(state));
    }
  }

  void projectControlFlow(Operation *op, const Scope &scope) {
    Party party = partyOf(op, scope);
    auto loop = dyn_cast<WhileOp>(op);
    SmallVector<Devices> results = holdersOf(op->getResults(), party);
    SmallVector<Devices> carried = holdersOf(op->getRegion(0).getArguments(), party);

    auto copies = llvm::map_to_vector(party.all, [&](DeviceAttr device) {
      OperationState state(op->getLoc(), op->getName());
      state.addOperands(loop ? shareOf(loop.getInitial(), carried, device, scope)
                             : SmallVector<Value>{valueOn(op->getOperand(0), device)});
      for (auto [type, holders] : llvm::zip(op->getResultTypes(), results))
        if (holders.contains(device))
          state.addTypes(type);
      state.addRegion();
      state.addRegion();
      state.addAttribute(kDeviceAttr, device);
      return Operation::create(state);
    });
    projectRegion(op->getRegion(0).front(), party, carried, results, copies);
    projectRegion(op->getRegion(1).front(), party, results, loop ? carried : results, copies);

    // The copies go in last, after the transfers that their regions asked for.
    for (auto [device, copy] : llvm::zip(party.all, copies)) {
      scope.blockOn(device)->push_back(copy);
      unsigned next = 0;
      for (auto [result, holders] : llvm::zip(op->getResults(), results)) {
        whereabouts[result].scope = &scope;
        if (holders.contains(device))
          whereabouts[result].parts.emplace_back(device, copy->getResult(next++));
      }
    }
  }

  func::FuncOp function;
  DeviceAttr caller;
  uint64_t nextChannel = 0;
  std::deque<Scope> scopes;
  DenseMap<Block *, const Scope *> scopeOfBlock;
  DenseMap<Value, Whereabouts> whereabouts;
  /// On each device: the old function's values, and the parts that have been sent there.
  DenseMap<std::pair<Value, DeviceAttr>, Value> results, copies;
};

struct InsertSendRecvPass : impl::InsertSendRecvPassBase<InsertSendRecvPass> {
  void runInOrder() override {
    func::FuncOp function = getOperation();
    if (!function.isPublic() || function.isExternal() || deviceOf(function))
      return markAllAnalysesPreserved();
    Operation *unplaced = nullptr;
    forEachScheduledOp(function.front(), [&](Operation *op) {
      bool needsDevice = !isEverywhere(op) && !isa<IfOp, WhileOp>(op);
      if (!unplaced && needsDevice && (!deviceOf(op) || isa<ScopeOp>(op)))
        unplaced = op;
    });
    if (unplaced) {
      emitError(unplaced->getLoc())
          << "'" << unplaced->getName() << "' has no device, though its entry is placed";
      return signalPassFailure();
    }
    numChannels += Projector(function).run();
  }
};

} // namespace
} // namespace dtf
