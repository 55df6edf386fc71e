#include "../Rewriting.h"

#include "dtf/Transforms/Passes.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_VERIFYPLANPASS
#include "dtf/Transforms/Passes.h.inc"

namespace {

/// The kinds and numbers of the regions around an op, from the inside out.
SmallVector<std::pair<OperationName, unsigned>> nestingOf(Operation *op) {
  SmallVector<std::pair<OperationName, unsigned>> nesting;
  for (; !isa<func::FuncOp>(op->getParentOp()); op = op->getParentOp())
    nesting.emplace_back(op->getParentOp()->getName(), op->getParentRegion()->getRegionNumber());
  return nesting;
}

/// Who waits for whom, across all partitions. A branch or a loop is two events: it starts when all
/// its inputs are there, and ends when all its ops have.
class WaitGraph {
public:
  void add(Block &block, std::optional<unsigned> start = {}, std::optional<unsigned> end = {}) {
    for (Operation &op : block.without_terminator()) {
      unsigned begins = addEvent(&op);
      unsigned ends = isControlFlow(&op) ? addEvent(&op) : begins;
      endOf[&op] = ends;
      for (Operation *producer : producersOf(&op))
        events[begins].waitsFor.push_back(endOf[producer]);
      if (start && end) {
        events[begins].waitsFor.push_back(*start);
        events[*end].waitsFor.push_back(ends);
      }
      if (ends == begins)
        continue;
      events[ends].waitsFor.push_back(begins);
      for (Region &region : op.getRegions())
        add(region.front(), begins, ends);
    }
  }

  void connect(SendOp send, RecvOp recv) { events[endOf[recv]].waitsFor.push_back(endOf[send]); }

  /// The ops of one cycle, each waiting for the next; empty if there is none.
  SmallVector<Operation *> findCycle() {
    for (unsigned root = 0; root < events.size(); ++root) {
      SmallVector<unsigned> path{root};
      while (!path.empty()) {
        Event &event = events[path.back()];
        event.isOnPath = !event.waitsFor.empty();
        if (!event.isOnPath) {
          path.pop_back();
          continue;
        }
        unsigned next = event.waitsFor.pop_back_val();
        if (events[next].isOnPath)
          return llvm::map_to_vector(llvm::make_range(llvm::find(path, next), path.end()),
                                     [&](unsigned each) { return events[each].op; });
        path.push_back(next);
      }
    }
    return {};
  }

private:
  struct Event {
    Operation *op;
    /// The search uses these up.
    SmallVector<unsigned, 2> waitsFor;
    bool isOnPath = false;
  };

  unsigned addEvent(Operation *op) {
    events.push_back({op});
    return events.size() - 1;
  }

  std::vector<Event> events;
  DenseMap<Operation *, unsigned> endOf;
};

class PlanVerifier {
public:
  explicit PlanVerifier(const DenseSet<DeviceAttr> &devices) : devices(devices) {}

  LogicalResult verify(func::FuncOp entry) {
    for (func::FuncOp partition : partitionsOf(entry)) {
      if (partition.isExternal() ||
          (partition != entry && partition.getNumArguments() + partition.getNumResults() > 0))
        return emitError(partition.getLoc())
               << "a partition has a body, and only the entry has feeds and fetches";
      forEachScheduledOp(partition.front(), [&](Operation *op) { visit(op); });
      graph.add(partition.front());
    }
    for (auto [number, channel] : channels)
      verifyChannel(number, channel);
    return isValid ? verifyProgress() : failure();
  }

private:
  struct Channel {
    SendOp send;
    RecvOp recv;
  };

  InFlightDiagnostic fail(Operation *op) {
    isValid = false;
    return emitError(op->getLoc());
  }

  template <typename Op>
  void claim(Op op, Op &slot, StringRef role) {
    if (slot)
      (fail(op) << "channel " << op.getChannel() << " has two " << role).attachNote(slot.getLoc())
          << "the other is here";
    slot = op;
  }

  void visit(Operation *op) {
    DeviceAttr device = enclosingDeviceOf(op);
    if (!devices.contains(device) && reported.insert(device).second) {
      if (device)
        fail(op) << "'" << op->getName() << "' is on " << device.getText()
                 << ", which is not in the cluster";
      else
        fail(op) << "'" << op->getName() << "' is not placed";
    }
    if (auto send = dyn_cast<SendOp>(op))
      claim(send, channels[send.getChannel()].send, "sends");
    if (auto recv = dyn_cast<RecvOp>(op))
      claim(recv, channels[recv.getChannel()].recv, "receives");
  }

  void verifyChannel(uint64_t number, Channel channel) {
    auto [send, recv] = channel;
    if (!send || !recv) {
      fail(send ? send.getOperation() : recv)
          << "channel " << number << " has no " << (send ? "receive" : "send");
      return;
    }
    Type token = send.getDone().getType();
    Type sent = send.getValue() ? send.getValue().getType() : token;
    Type expected = recv.getValue() ? recv.getValue().getType() : token;
    auto complain = [&](const auto &...parts) {
      InFlightDiagnostic error = fail(recv);
      ((error << "channel " << number) << ... << parts).attachNote(send.getLoc())
          << "sent from here";
    };
    if (sent != expected)
      complain(" is received as ", expected, ", but sent as ", sent);
    else if (send.getDestination() != enclosingDeviceOf(recv) ||
             recv.getSource() != enclosingDeviceOf(send))
      complain(" is sent to ", send.getDestination().getText(), " and received from ",
               recv.getSource().getText(), ", which is not where its ends are");
    else if (nestingOf(send) != nestingOf(recv))
      complain(" is sent and received in different branches or loops");
    graph.connect(send, recv);
  }

  LogicalResult verifyProgress() {
    auto cycle = llvm::filter_to_vector(graph.findCycle(), llvm::IsaPred<RecvOp>);
    if (cycle.empty())
      return success();
    InFlightDiagnostic error = fail(cycle.front());
    error << "deadlock: channel " << cast<RecvOp>(cycle.front()).getChannel()
          << " is sent only after it is received";
    for (Operation *recv : llvm::drop_begin(cycle))
      error.attachNote(recv->getLoc())
          << "that waits for channel " << cast<RecvOp>(recv).getChannel();
    return error;
  }

  const DenseSet<DeviceAttr> &devices;
  DenseSet<DeviceAttr> reported;
  llvm::MapVector<uint64_t, Channel> channels;
  WaitGraph graph;
  bool isValid = true;
};

struct VerifyPlanPass : impl::VerifyPlanPassBase<VerifyPlanPass> {
  void runInOrder() override {
    auto cluster = getOperation()->getAttrOfType<ClusterAttr>(kClusterAttr);
    DenseSet<DeviceAttr> devices;
    for (const DeviceName &name : (cluster ? cluster.getCluster() : Cluster::local()).devices())
      devices.insert(DeviceAttr::get(&getContext(), name));
    for (func::FuncOp entry : entriesOf(getOperation()))
      if (failed(PlanVerifier(devices).verify(entry)))
        signalPassFailure();
    markAllAnalysesPreserved();
  }
};

} // namespace
} // namespace dtf
