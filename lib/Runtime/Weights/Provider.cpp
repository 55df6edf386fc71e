#include "Provider.h"

#include "dtf/Formats/Bundle.h"

#include <absl/cleanup/cleanup.h>

#include <future>
#include <set>

namespace dtf {
namespace {

constexpr int64_t kPieceBytes = 4 << 20;
/// So many tasks get their parameters at the same time.
constexpr size_t kTasksAtOnce = 8;

/// The parameters of one entry.
struct Weights {
  struct Share {
    TaskId task;
    /// By hash.
    std::map<std::string, proto::Parameter> parameters;
    /// It is the same each time, so a transfer that was given up makes way for the next.
    uint64_t transfer = uniqueNumber();
  };

  static Result<std::shared_ptr<Weights>> of(const proto::Entry &entry) {
    auto weights = std::make_shared<Weights>();
    for (const proto::TaskProgram &program : entry.tasks()) {
      Share share;
      for (const proto::Constant &constant : program.constants()) {
        if (!constant.has_parameter())
          continue;
        const proto::Parameter &parameter = constant.parameter();
        share.parameters.emplace(parameter.hash(), parameter);
        if (!weights->files.contains(parameter.file())) {
          DTF_ASSIGN(InputFile file,
                     InputFile::open(parameter.file()).within("the program needs its weights"));
          weights->files.emplace(parameter.file(), std::move(file));
        }
      }
      if (share.parameters.empty())
        continue;
      DTF_ASSIGN(share.task, TaskId::parse(program.task()));
      (program.task() == entry.caller() ? weights->own : weights->others)
          .push_back(std::move(share));
    }
    return weights;
  }

  /// They stay open, so that a task that restarts gets the same weights, even if a newer file has
  /// taken the name.
  std::map<std::string, InputFile> files;
  std::vector<Share> own, others;

  std::mutex mutex;
  std::condition_variable_any changed;
  /// Of the threads that find them missing, one provides them.
  bool isBeingProvided = false;
  std::atomic<uint64_t> timesProvided = 0;
};

/// Adds one transfer to the caller's `WeightProgress`, for as long as it lives.
class Tally {
public:
  Tally(const RunOptions &options, const std::vector<Weights::Share> &shares)
      : progress(options.progress ? options.progress : std::make_shared<WeightProgress>()) {
    for (const Weights::Share &share : shares)
      for (const auto &[hash, parameter] : share.parameters)
        total += storedBytesOf(parameter).size;
    progress->total += total;
  }
  Tally(const Tally &) = delete;
  ~Tally() {
    progress->done -= done;
    progress->total -= total;
  }

  void add(uint64_t bytes) {
    done += bytes;
    progress->done += bytes;
  }

private:
  const std::shared_ptr<WeightProgress> progress;
  std::atomic<uint64_t> done = 0;
  uint64_t total = 0;
};

class ProvidingSession : public Session {
public:
  explicit ProvidingSession(std::unique_ptr<Session> inner) : inner(std::move(inner)) {}

  const Cluster &cluster() const override { return inner->cluster(); }
  const TaskId &task() const override { return inner->task(); }
  InstructionSet instructionSet() const override { return inner->instructionSet(); }

  Result<EntryHandle> load(const proto::Bundle &bundle, const std::string &space,
                           const RunOptions &options) override {
    if (bundle.entries().empty())
      return inner->load(bundle, space, options);
    DTF_ASSIGN(std::shared_ptr<Weights> weights, Weights::of(bundle.entries(0)));
    DTF_ASSIGN(EntryHandle entry, inner->load(bundle, space, options));
    if (Status status = provideAll(entry, *weights, weights->own, options); !status.ok()) {
      inner->unload(entry);
      return status;
    }
    if (std::scoped_lock lock(mutex); !weights->others.empty())
      pending[entry] = weights;
    return entry;
  }

  void unload(EntryHandle entry) override {
    inner->unload(entry);
    std::scoped_lock lock(mutex);
    pending.erase(entry);
  }

  void endSequence(uint64_t sequence) override { inner->endSequence(sequence); }

  std::unique_ptr<PendingRun> begin(EntryHandle entry, Values feeds,
                                    const RunOptions &options) override {
    std::shared_ptr<Weights> weights;
    if (std::scoped_lock lock(mutex); pending.contains(entry))
      weights = pending[entry];
    if (!weights)
      return inner->begin(entry, std::move(feeds), options);
    return std::make_unique<Run>(*this, entry, std::move(weights), std::move(feeds), options);
  }

  Result<Answer> ask(const TaskId &task, const proto::Question &question, const Values &tensors,
                     const RunOptions &options) override {
    return inner->ask(task, question, tensors, options);
  }

private:
  /// If a task lacks its weights, no step has begun. So it gets them, and the run is repeated.
  class Run : public PendingRun {
  public:
    Run(ProvidingSession &session, EntryHandle entry, std::shared_ptr<Weights> weights,
        Values feeds, const RunOptions &options)
        : session(session), entry(entry), weights(std::move(weights)), feeds(std::move(feeds)),
          options(options) {
      attempt();
    }

    bool endsWithin(double seconds) override {
      if (!results && current->endsWithin(seconds))
        results = current->finish();
      return results && results->status().code() != StatusCode::LacksParameters;
    }

    Result<Values> finish() override {
      // Only a task that restarts meanwhile makes it take more than one round.
      constexpr int maxRounds = 4;
      for (int round = 0;; ++round) {
        Result<Values> outcome = results ? std::move(*results) : current->finish();
        if (outcome.status().code() != StatusCode::LacksParameters)
          return outcome;
        if (round == maxRounds)
          return Status(StatusCode::Unavailable, outcome.status().message(), " again and again");
        DTF_TRY(session.provideOnce(entry, *weights, timesProvided, options));
        attempt();
      }
    }

  private:
    void attempt() {
      results.reset();
      timesProvided = weights->timesProvided;
      current = session.inner->begin(entry, feeds, options);
    }

    ProvidingSession &session;
    const EntryHandle entry;
    const std::shared_ptr<Weights> weights;
    const Values feeds;
    const RunOptions &options;
    uint64_t timesProvided = 0;
    std::unique_ptr<PendingRun> current;
    std::optional<Result<Values>> results;
  };

  static Status checkWanted(const RunOptions &options) {
    return options.stop.stop_requested()
               ? Status(StatusCode::Cancelled, "loading the weights was stopped")
               : Status();
  }

  /// Does nothing if another thread has done it since `timesProvided` was read.
  Status provideOnce(EntryHandle entry, Weights &weights, uint64_t timesProvided,
                     const RunOptions &options) {
    std::unique_lock lock(weights.mutex);
    if (!weights.changed.wait(lock, options.stop, [&] { return !weights.isBeingProvided; }))
      return checkWanted(options);
    if (weights.timesProvided != timesProvided)
      return {};
    weights.isBeingProvided = true;
    lock.unlock();
    absl::Cleanup makeWay = [&] {
      lock.lock();
      weights.isBeingProvided = false;
      weights.changed.notify_all();
    };
    DTF_TRY(provideAll(entry, weights, weights.others, options));
    ++weights.timesProvided;
    return {};
  }

  Status provideAll(EntryHandle entry, const Weights &weights,
                    const std::vector<Weights::Share> &shares, const RunOptions &options) {
    Tally tally(options, shares);
    std::atomic<size_t> next = 0;
    auto work = [&] {
      for (size_t index = next++; index < shares.size(); index = next++) {
        if (Status status = provide(entry, weights, shares[index], options, tally); !status.ok()) {
          next = shares.size();
          return status.within("cannot give task ", shares[index].task.key(), " its weights");
        }
      }
      return Status();
    };
    std::vector<std::future<Status>> helpers;
    for (size_t count = 1; count < std::min(shares.size(), kTasksAtOnce); ++count)
      helpers.push_back(std::async(std::launch::async, work));
    DTF_TRY(work());
    for (std::future<Status> &helper : helpers)
      DTF_TRY(helper.get());
    return {};
  }

  Status provide(EntryHandle entry, const Weights &weights, const Weights::Share &share,
                 const RunOptions &options, Tally &tally) {
    proto::Question question;
    question.mutable_load_parameters()->set_completes_entry(entry);
    for (const auto &[hash, parameter] : share.parameters)
      *question.mutable_load_parameters()->add_parameters() = parameter;
    DTF_ASSIGN(Answer answer, inner->ask(share.task, question, {}, options));
    const auto &missing = answer.fields.missing_parameters();
    std::set<std::string_view> lacking(missing.begin(), missing.end());
    for (const auto &[hash, parameter] : share.parameters)
      tally.add(lacking.contains(hash) ? 0 : storedBytesOf(parameter).size);
    if (missing.empty())
      return {};
    for (const std::string &hash : missing)
      if (auto found = share.parameters.find(hash); found != share.parameters.end())
        DTF_TRY(send(share, storedBytesOf(found->second), weights.files.at(found->second.file()),
                     options, tally));
    // Its answer lets the entry run.
    return inner->ask(share.task, question, {}, options).status();
  }

  Status send(const Weights::Share &share, const StoredBytes &stored, const InputFile &file,
              const RunOptions &options, Tally &tally) {
    proto::Question question;
    proto::Question::WriteParameter &write = *question.mutable_write_parameter();
    write.set_hash(stored.hash);
    write.set_size(stored.size);
    write.set_transfer(share.transfer);
    Tensor piece;
    size_t filled = 0;
    bool isWanted = true;
    auto sendPiece = [&]() -> Status {
      DTF_TRY(checkWanted(options));
      DTF_ASSIGN(Answer answer, inner->ask(share.task, question, {piece}, options));
      isWanted = !answer.fields.missing_parameters().empty();
      tally.add(isWanted ? filled : stored.size - write.first());
      write.set_first(write.first() + std::exchange(filled, 0));
      return {};
    };
    // A full piece waits for the next bytes, so the last goes only once the file has proved sound.
    Status status = stored.read(file, [&](std::string_view chunk) -> Status {
      while (!chunk.empty()) {
        if (filled > 0 && filled == piece.byteSize())
          DTF_TRY(sendPiece());
        if (!isWanted)
          return Status(StatusCode::Cancelled, "the task has them");
        if (auto left = static_cast<int64_t>(stored.size - write.first()); filled == 0) {
          DTF_ASSIGN(piece, Tensor::allocate(ElementType::U8, {std::min(left, kPieceBytes)}));
        }
        size_t count = chunk.copy(piece.values<char>().data() + filled, piece.byteSize() - filled);
        chunk.remove_prefix(count);
        filled += count;
      }
      return {};
    });
    return !isWanted ? Status() : status.ok() ? sendPiece() : status;
  }

  const std::unique_ptr<Session> inner;
  std::mutex mutex;
  /// The entries for which other tasks need parameters.
  std::map<EntryHandle, std::shared_ptr<Weights>> pending;
};

} // namespace

std::unique_ptr<Session> withParameters(std::unique_ptr<Session> session) {
  return std::make_unique<ProvidingSession>(std::move(session));
}

} // namespace dtf
