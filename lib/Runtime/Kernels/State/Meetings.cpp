// Where synchronous replicas meet. MeetingOps.td says what each op promises.

#include "Shared.h"

#include <algorithm>

namespace dtf {
namespace {

uint64_t roundOf(const Call &call) { return call.step().context().number.value_or(0); }

class Meeting : public SharedResource {
public:
  using SharedResource::SharedResource;

  void offer(const Call &call) {
    Values values;
    for (size_t i = 1; i < call.numInputs(); ++i)
      values.push_back(call.takeInput(i));
    std::scoped_lock lock(mutex);
    if (roundOf(call) >= firstOpenRound)
      rounds[roundOf(call)].offers.try_emplace(call.step().context().replica, std::move(values));
  }

  void meet(const Call &call, size_t quorum) {
    std::scoped_lock lock(mutex);
    arrivals.push_back({call, quorum});
  }

  void claim(const Call &call, bool joins) {
    std::scoped_lock lock(mutex);
    claims.push_back({call, joins});
  }

  Status total(const Call &call, bool joins) {
    std::span<int64_t> replicas = call.input(1).values<int64_t>();
    std::scoped_lock lock(mutex);
    if (roundOf(call) < firstOpenRound || std::ranges::count(replicas, kLate) > 0) {
      call.output(0) = call.takeInput(2);
      return {};
    }
    firstOpenRound = roundOf(call);
    rounds.erase(rounds.begin(), rounds.lower_bound(firstOpenRound));
    Round &round = rounds[firstOpenRound];
    if (round.total.type() == ElementType::None) {
      DTF_TRY(combine({call, joins}, 0, round.total));
      round.offers.clear();
    }
    call.output(0) = round.total;
    return {};
  }

  void release(const Call &call) {
    {
      std::scoped_lock lock(mutex);
      if (winner.get() == &call.step()) {
        winner = nullptr;
        firstOpenRound = roundOf(call) + 1;
        rounds.erase(rounds.begin(), rounds.lower_bound(firstOpenRound));
      }
    }
    call.step().allowCancel();
    wake();
  }

private:
  /// In place of the replicas' numbers, for one that comes after the round has ended.
  static constexpr int64_t kLate = -1;

  struct Round {
    /// By replica.
    std::map<int64_t, Values> offers;
    /// Empty until they have met.
    std::vector<int64_t> quorum;
    Tensor total;
  };
  struct Arrival {
    Call call;
    size_t quorum;
  };
  struct Claim {
    Call call;
    bool joins;
  };

  int64_t size() const override { return static_cast<int64_t>(firstOpenRound); }
  Report contents() const override { return {strCat("in round ", firstOpenRound)}; }

  void clear() override {
    rounds.clear();
    firstOpenRound = 0;
  }

  void listWaiters(std::vector<Call> &calls) const override {
    for (const Arrival &arrival : arrivals)
      calls.push_back(arrival.call);
    for (const Claim &claim : claims)
      calls.push_back(claim.call);
  }

  void progress(Outcomes &outcomes) override {
    auto giveUp = [&](const auto &waiter) {
      bool ends = waiter.call.step().hasFailed();
      if (ends)
        outcomes.emplace_back(waiter.call, Status());
      return ends;
    };
    std::erase_if(arrivals, giveUp);
    std::erase_if(claims, giveUp);
    if (winner && winner->hasFailed())
      winner = nullptr;

    for (const Arrival &arrival : arrivals)
      formQuorum(roundOf(arrival.call), arrival.quorum);
    std::erase_if(arrivals, [&](const Arrival &arrival) { return admit(arrival, outcomes); });
    std::erase_if(claims, [&](const Claim &claim) { return decide(claim, outcomes); });
  }

  void formQuorum(uint64_t round, size_t count) {
    if (round < firstOpenRound || arrivals.size() < count || !rounds[round].quorum.empty())
      return;
    std::set<int64_t> present;
    for (const Arrival &arrival : arrivals)
      if (roundOf(arrival.call) == round && present.size() < count)
        present.insert(arrival.call.step().context().replica);
    if (present.size() == count)
      rounds[round].quorum.assign(present.begin(), present.end());
  }

  bool admit(const Arrival &arrival, Outcomes &outcomes) {
    const Call &call = arrival.call;
    std::vector<int64_t> late(arrival.quorum, kLate);
    const std::vector<int64_t> &quorum =
        roundOf(call) < firstOpenRound ? late : rounds[roundOf(call)].quorum;
    if (quorum.empty())
      return false;
    Status status = call.allocateOutput(0, {std::ssize(quorum)});
    if (status.ok())
      std::ranges::copy(quorum, call.output(0).values<int64_t>().begin());
    outcomes.emplace_back(call, status);
    return true;
  }

  bool decide(const Claim &claim, Outcomes &outcomes) {
    const Call &call = claim.call;
    bool isOpen = roundOf(call) >= firstOpenRound;
    // A step that is too late to defer its cancellation is about to be woken.
    if (isOpen && (winner || !call.step().deferCancel()))
      return false;
    bool wins = isOpen;
    Status status = call.allocateOutput(0, {});
    if (status.ok())
      call.output(0).values<bool>()[0] = wins;
    if (wins)
      winner = call.step().shared_from_this();
    for (size_t component = 1; wins && status.ok() && component < call.numOutputs(); ++component)
      status = combine(claim, component - 1, call.output(component));
    outcomes.emplace_back(call, status);
    return true;
  }

  /// The offers stay until the round ends, in case the winner fails.
  Status combine(const Claim &claim, size_t component, Tensor &result) {
    const std::map<int64_t, Values> &offers = rounds[roundOf(claim.call)].offers;
    Values parts;
    Shape shape;
    for (int64_t replica : claim.call.input(1).values<int64_t>()) {
      auto offer = offers.find(replica);
      if (offer == offers.end() || offer->second.size() <= component)
        return Status(
            StatusCode::FailedPrecondition, "'", name, "' has nothing from replica ", replica,
            "; all workers must run the same program, with its variables on tasks that they share");
      const Tensor &part = parts.emplace_back(offer->second[component]);
      Shape own = part.shape();
      if (claim.joins && parts.size() > 1 && !own.empty() && !shape.empty())
        own[0] = shape[0] += own[0];
      if (part.type() != parts[0].type() || (parts.size() > 1 && own != shape) ||
          (claim.joins && own.empty()))
        return invalidArgument("the replicas offer '", name, "' both ", parts[0].tensorType().str(),
                               " and ", part.tensorType().str());
      shape = own;
    }
    if (parts.empty())
      return invalidArgument("no replicas are listed");

    DTF_ASSIGN(result, Tensor::allocate(parts[0].type(), shape));
    std::byte *to = result.data();
    for (const Tensor &part : parts) {
      bool adds = !claim.joins && &part != parts.data();
      combineElements(adds ? Combining::Add : Combining::Replace, part.type(), to, part.data(),
                      part.size());
      to += claim.joins ? part.byteSize() : 0;
    }
    return {};
  }

  uint64_t firstOpenRound = 0;
  std::map<uint64_t, Round> rounds;
  std::vector<Arrival> arrivals;
  std::vector<Claim> claims;
  /// The step that is acting on the offers.
  std::shared_ptr<Step> winner;
};

Status checkNumbered(const Call &call) {
  if (call.step().context().number)
    return {};
  return Status(StatusCode::FailedPrecondition,
                "replicas meet only in steps that the run has numbered");
}

Status offer(const Call &call) {
  DTF_TRY(checkNumbered(call));
  sharedInput<Meeting>(call).offer(call);
  return {};
}

Status release(const Call &call) {
  sharedInput<Meeting>(call).release(call);
  return {};
}

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::Meeting &attributes) {
  return declareShared<Meeting>(setup, attributes, "a meeting of replicas");
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Offer &) {
  return makeKernel(Effort::Constant, offer);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Release &) {
  return makeKernel(Effort::Constant, release);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Total &attributes) {
  return makeKernel(Effort::PerElement, [joins = attributes.joins](const Call &call) -> Status {
    DTF_TRY(checkNumbered(call));
    return sharedInput<Meeting>(call).total(call, joins);
  });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Replica &) {
  return makeKernel(Effort::Constant, [](const Call &call) -> Status {
    DTF_TRY(call.allocateOutput(0, {}));
    call.output(0).values<int64_t>()[0] = call.step().context().replica;
    return {};
  });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Meet &attributes) {
  return makeWaitingKernel([quorum = attributes.quorum](const Call &call) -> Status {
    DTF_TRY(checkNumbered(call));
    sharedInput<Meeting>(call).meet(call, quorum);
    return {};
  });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Claim &attributes) {
  return makeWaitingKernel([joins = attributes.joins](const Call &call) -> Status {
    DTF_TRY(checkNumbered(call));
    sharedInput<Meeting>(call).claim(call, joins);
    return {};
  });
}

} // namespace dtf
