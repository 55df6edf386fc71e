// Each replica adds up one share of a bucket and hands that to the others: as few bytes as in a
// ring, in two rounds. Terms are added in the replicas' order, so all get the same bits.

#include "Exchange.h"

#include "../Rewriting.h"

#include "dtf/Planner/CostModel.h"

using namespace mlir;

namespace dtf::parallel {

/// Whether it is quicker for each replica to get all terms whole, in one round.
static bool goesWhole(int64_t bytes, size_t numReplicas) {
  constexpr int64_t smallBytes = 16 << 10;
  return numReplicas == 2 || bytes <= smallBytes;
}

namespace {

using Sum = BatchDivider::Sum;

class BucketReducer {
public:
  BucketReducer(Operation *end, BatchDivider &divider, ArrayRef<const Sum *> bucket)
      : end(end), divider(divider), builder(divider.builder), bucket(bucket),
        numReplicas(divider.replicas.size()) {}

  void run() {
    Exprs flat = onEach([&](unsigned replica) {
      return concat(llvm::map_to_vector(bucket,
                                        [&](const Sum *sum) {
                                          Expr term = builder(sum->terms[replica]);
                                          return term.reshape(sizeOf(*sum));
                                        }),
                    0);
    });
    Exprs reduced = goesWhole(knownBytesOf(flat.front().getType()), numReplicas)
                        ? onEach([&](unsigned) { return add(flat); })
                        : scatterAndGather(flat);
    int64_t start = 0;
    for (const Sum *sum : bucket) {
      Exprs own = onEach([&](unsigned replica) {
        return reduced[replica]
            .sliceAlong(0, builder.integer(start), sizeOf(*sum))
            .reshape(builder(sum->total).shape());
      });
      for (OpOperand &use : llvm::make_early_inc_range(sum->total.getUses())) {
        unsigned replica = divider.replicaOf(use.getOwner());
        use.set(own[replica == Divider::kWhole ? 0 : replica]);
      }
      start += typeOf(sum->total).getNumElements();
    }
  }

private:
  Expr sizeOf(const Sum &sum) { return builder.integer(typeOf(sum.total).getNumElements()); }

  Exprs onEach(function_ref<Expr(unsigned)> make) {
    return llvm::map_to_vector<3>(llvm::seq(numReplicas), [&](unsigned replica) {
      divider.enterReplica(end, replica);
      Location first = bucket.front()->total.getLoc();
      builder.location = NameLoc::get(builder.getStringAttr("all_reduce/" + nameIn(first)), first);
      return make(replica);
    });
  }

  static Expr add(ArrayRef<Expr> terms) {
    Expr total = terms.front();
    for (Expr term : terms.drop_front())
      total = total + term;
    return total;
  }

  Exprs scatterAndGather(const Exprs &flat) {
    int64_t size = flat.front().type().getNumElements();
    auto shares = llvm::map_to_vector(llvm::seq(numReplicas), [&](unsigned owner) {
      int64_t start = size * owner / numReplicas;
      int64_t length = (size * (owner + 1) / numReplicas) - start;
      return onEach([&](unsigned replica) {
        return flat[replica].sliceAlong(0, builder.integer(start), builder.integer(length));
      });
    });
    Exprs totals = onEach([&](unsigned owner) { return add(shares[owner]); });
    return onEach([&](unsigned) { return concat(totals, 0); });
  }

  Operation *end;
  BatchDivider &divider;
  ExprBuilder &builder;
  ArrayRef<const Sum *> bucket;
  unsigned numReplicas;
};

} // namespace

void reduceAmongReplicas(func::FuncOp entry, BatchDivider &divider, int64_t bucketBytes) {
  Liveness needed = findNeeded(entry);
  DenseMap<Operation *, const Sum *> wanted;
  for (const Sum &sum : divider.sums)
    if (typeOf(sum.total).hasStaticShape() &&
        sum.total.getDefiningOp()->getBlock() == &entry.front() &&
        llvm::any_of(sum.total.getUsers(), [&](Operation *user) {
          unsigned replica = divider.replicaOf(user);
          return needed.isLive(scheduledFor(user)) && replica != 0 && replica != Divider::kWhole;
        }))
      wanted[sum.total.getDefiningOp()] = &sum;

  // Sums share a bucket only if as many lie before each, so that none needs another.
  struct Bucket {
    SmallVector<const Sum *> sums;
    int64_t bytes = 0;
  };
  std::vector<Bucket> buckets;
  DenseMap<std::pair<unsigned, Type>, size_t> open;
  DenseMap<Operation *, unsigned> depths;
  for (Operation &op : entry.front()) {
    unsigned depth = 0;
    for (Operation *producer : producersOf(&op))
      depth = std::max(depth, depths.lookup(producer));
    const Sum *sum = wanted.lookup(&op);
    depths[&op] = depth + (sum ? 1 : 0);
    if (!sum)
      continue;
    int64_t bytes = knownBytesOf(sum->total.getType());
    auto [slot, isNew] = open.try_emplace({depth, getElementTypeOrSelf(sum->total)});
    if (isNew || buckets[slot->second].bytes + bytes > bucketBytes) {
      slot->second = buckets.size();
      buckets.emplace_back();
    }
    buckets[slot->second].sums.push_back(sum);
    buckets[slot->second].bytes += bytes;
  }
  for (const Bucket &bucket : buckets)
    BucketReducer(entry.front().getTerminator(), divider, bucket.sums).run();
}

namespace {

/// Transfers that begin together, and the work that follows them on each device.
class Round {
public:
  explicit Round(const planner::CostModel &model) : model(model) {}

  void send(planner::DeviceId from, planner::DeviceId to, double bytes) {
    transfers.push_back({from, to, bytes});
  }
  /// One kernel that reads and writes `bytes`.
  void touch(planner::DeviceId device, double bytes) {
    work[device] += {.bytes = bytes, .launches = 1};
  }

  double seconds() const {
    double longest = 0;
    for (const auto &[device, own] : work)
      longest = std::max(longest, model.secondsFor(own, device));
    return model.machine().secondsFor(transfers) + longest;
  }

private:
  const planner::CostModel &model;
  std::vector<planner::Machine::Transfer> transfers;
  std::map<planner::DeviceId, planner::Work> work;
};

} // namespace

ExchangeTimes predictExchange(const Cluster &cluster, const TaskId &caller,
                              ArrayRef<DeviceAttr> replicas, const Mirrorable &mirrorable,
                              int64_t bucketBytes) {
  planner::CostModel model(cluster, caller);
  auto ids =
      llvm::map_to_vector(replicas, [&](DeviceAttr each) { return model.idOf(each.getName()); });
  auto numReplicas = static_cast<double>(ids.size());
  Round pull(model), push(model), check(model), scatter(model), gather(model), update(model);
  int64_t gradientBytes = 0;
  double mirroredBytes = 0;
  for (const auto &[key, variable] : mirrorable.variables) {
    planner::DeviceId home = model.idOf(deviceOf(variable.op).getName());
    int64_t size = knownBytesOf(variable.op->getResult(0).getType());
    auto bytes = static_cast<double>(size);
    bool hasGradient = variable.isRead && variable.isWritten;
    mirroredBytes += bytes;
    gradientBytes += hasGradient ? size : 0;
    for (planner::DeviceId replica : ids) {
      if (variable.isRead)
        pull.send(home, replica, bytes);
      if (hasGradient)
        push.send(replica, home, bytes);
      if (variable.isWritten && replica != home)
        update.touch(replica, 2 * bytes);
    }
    if (hasGradient)
      update.send(ids.front(), home, bytes);
    if (variable.isWritten) {
      push.touch(home, (hasGradient ? 2 + numReplicas : 2) * bytes);
      update.touch(home, 2 * bytes);
    }
  }
  if (!mirrorable.variables.empty())
    for (planner::DeviceId replica : ids)
      check.send(model.idOf(deviceOf(mirrorable.variables.front().second.op).getName()), replica,
                 sizeof(int64_t));

  bool isWhole = goesWhole(std::min(gradientBytes, bucketBytes), ids.size());
  double share = static_cast<double>(gradientBytes) / (isWhole ? 1 : numReplicas);
  bool fits = true;
  for (planner::DeviceId from : ids) {
    for (planner::DeviceId to : ids) {
      scatter.send(from, to, share);
      if (!isWhole)
        gather.send(from, to, share);
    }
    // Into the buckets and out of them, and into shares and out of those.
    scatter.touch(from, ((isWhole ? 4 : 8) * static_cast<double>(gradientBytes)) +
                            ((numReplicas + 1) * share));
    fits &=
        mirroredBytes + static_cast<double>(gradientBytes) <= model.machine().devices[from].memory;
  }
  return {pull.seconds() + push.seconds(),
          fits ? check.seconds() + scatter.seconds() + gather.seconds() + update.seconds()
               : HUGE_VAL};
}

} // namespace dtf::parallel
