#include "ParameterStore.h"

#include "Panels.h"

#include "dtf/Formats/Bundle.h"
#include "dtf/Support/Files.h"
#include "dtf/Support/OutOfMemory.h"

namespace dtf {

/// Takes a parameter's bytes as they come, into each form in which programs want them.
class ParameterStore::Filling {
public:
  Status begin(const std::vector<std::shared_ptr<Constant>> &wanted, uint64_t size) {
    for (const std::shared_ptr<Constant> &constant : wanted) {
      const TensorType &type = constant->type;
      if (product(type.dims) * sizeOf(type.element) != size)
        return invalidArgument(size, " bytes of weights are no ", type.str());
      DTF_ASSIGN(Tensor value, constant->home ? constant->home->allocateWeights(type)
                                              : Tensor::allocateLasting(type.element, type.dims,
                                                                        constant->packing));
      targets.emplace_back(constant, std::move(value));
    }
    return {};
  }

  Status add(std::string_view bytes) {
    for (const auto &[constant, value] : targets) {
      if (bytes.size() > value.byteSize() - position || bytes.size() % sizeOf(value.type()) != 0)
        return invalidArgument("what came is no part of the weights ", constant->type.str());
      if (constant->home)
        DTF_TRY(constant->home->storeWeights(value, position, bytes));
      else
        storeElements(value, position, bytes);
    }
    position += bytes.size();
    return {};
  }

  void commit() {
    for (auto &[constant, value] : targets)
      constant->set(std::move(value));
  }

  uint64_t position = 0;

private:
  std::vector<std::pair<std::shared_ptr<Constant>, Tensor>> targets;
};

struct ParameterStore::Transfer {
  std::string expected;
  uint64_t size = 0;
  Filling filling;
  ContentHash hash;
  std::unique_ptr<OutputFile> cached;
  /// A client sends one piece at a time, unless it is faulty.
  std::mutex mutex;
};

std::shared_ptr<Constant> ParameterStore::find(const std::string &hash, const TensorType &type,
                                               Packing packing, WeightsMemory *home) {
  std::scoped_lock lock(mutex);
  for (auto [each, end] = constants.equal_range(hash); each != end; ++each)
    if (std::shared_ptr<Constant> known = each->second.lock();
        known && known->packing == packing && known->home == home &&
        known->type.element == type.element && known->type.dims == type.dims)
      return known;
  if (constants.size() > 2 * sizeAtLastSweep) {
    std::erase_if(constants, [](const auto &each) { return each.second.expired(); });
    sizeAtLastSweep = constants.size();
  }
  auto constant = std::make_shared<Constant>(type, packing, hash, home);
  constants.emplace(hash, constant);
  return constant;
}

std::vector<std::shared_ptr<Constant>> ParameterStore::lacking(const std::string &hash) {
  std::vector<std::shared_ptr<Constant>> all;
  std::scoped_lock lock(mutex);
  for (auto [each, end] = constants.equal_range(hash); each != end; ++each)
    if (std::shared_ptr<Constant> constant = each->second.lock(); constant && !constant->hasValue())
      all.push_back(std::move(constant));
  return all;
}

Status ParameterStore::checkRunning() const {
  return isStopping ? Status(StatusCode::Unavailable, "the task is stopping") : Status();
}

void ParameterStore::schedule(std::function<void()> job) {
  if (std::scoped_lock lock(mutex); !isStopping) {
    // More would only make a disk seek.
    constexpr int threads = 4;
    if (!readers)
      readers = std::make_unique<ThreadPool>(ThreadOptions{threads, 1});
    return readers->schedule(std::move(job));
  }
  job();
}

void ParameterStore::stop() {
  std::unique_lock lock(mutex);
  isStopping = true;
  std::unique_ptr<ThreadPool> ending = std::move(readers);
  lock.unlock();
}

Result<bool> ParameterStore::read(const proto::Parameter &parameter) {
  DTF_TRY(checkRunning());
  if (!ContentHash::isDigest(parameter.hash()))
    return invalidArgument("a parameter's hash is malformed");
  std::vector<std::shared_ptr<Constant>> wanted = lacking(parameter.hash());
  if (wanted.empty())
    return true;
  std::shared_ptr<Constant> first = wanted.front();
  std::scoped_lock turn(first->reading);
  if (wanted = lacking(parameter.hash()); wanted.empty())
    return true;

  // Another machine may have no file of that name, or a different one.
  for (const std::optional<StoredBytes> &source :
       {cache.find(parameter.hash(), parameter.size()), std::optional(storedBytesOf(parameter))}) {
    if (!source || !isRegularFile(source->path))
      continue;
    Filling filling;
    DTF_TRY(filling.begin(wanted, parameter.size()));
    Status taken;
    Status status = source->read([&](std::string_view chunk) {
      return taken = isStopping ? checkRunning() : filling.add(chunk);
    });
    // No other source would help a device that fails.
    if (taken.code() != StatusCode::InvalidArgument)
      DTF_TRY(taken);
    if (status.ok()) {
      filling.commit();
      return true;
    }
  }
  DTF_TRY(checkRunning());
  return false;
}

void ParameterStore::load(const proto::Question::LoadParameters &question,
                          const AnswerCallback &done) {
  struct Progress {
    std::mutex mutex;
    int left = 0;
    Result<Answer> answer = Answer();
  };
  if (question.parameters().empty())
    return done(Answer());
  auto progress = std::make_shared<Progress>();
  progress->left = question.parameters_size();
  for (const proto::Parameter &parameter : question.parameters())
    schedule([this, progress, parameter, done] {
      Result<bool> found = orOutOfMemory([&] { return read(parameter); });
      std::unique_lock lock(progress->mutex);
      if (progress->answer.ok() && !found.ok())
        progress->answer = found.status();
      else if (progress->answer.ok() && !*found)
        progress->answer->fields.add_missing_parameters(parameter.hash());
      if (--progress->left > 0)
        return;
      lock.unlock();
      done(std::move(progress->answer));
    });
}

Result<bool> ParameterStore::receive(uint64_t client,
                                     const proto::Question::WriteParameter &question,
                                     std::string_view bytes) {
  DTF_TRY(checkRunning());
  std::unique_lock listing(mutex);
  auto listed = transfers.find({client, question.transfer()});
  std::shared_ptr<Transfer> transfer = listed == transfers.end() ? nullptr : listed->second;
  listing.unlock();
  if (!transfer)
    return Status(StatusCode::Aborted, "the transfer of weights was interrupted");
  std::scoped_lock lock(transfer->mutex);
  // Another client may have been quicker.
  std::vector<std::shared_ptr<Constant>> wanted = lacking(transfer->expected);
  if (wanted.empty())
    return false;
  if (question.first() != transfer->filling.position || bytes.empty())
    return invalidArgument("a piece of weights is out of order");
  if (question.first() == 0) {
    DTF_TRY(transfer->filling.begin(wanted, transfer->size));
    if (std::optional<OutputFile> file = cache.begin(transfer->expected, transfer->size))
      transfer->cached = std::make_unique<OutputFile>(std::move(*file));
  }
  DTF_TRY(transfer->filling.add(bytes));
  transfer->hash.add(bytes);
  if (transfer->cached && !transfer->cached->append(bytes).ok())
    transfer->cached.reset();
  if (transfer->filling.position < transfer->size)
    return true;

  if (transfer->hash.digest() != transfer->expected)
    return Status(StatusCode::DataLoss, "the weights that came do not match their hash");
  transfer->filling.commit();
  // What a power cut damages fails its hash, and is sent again.
  if (transfer->cached && transfer->cached->finish(/*syncs=*/false).ok())
    std::ignore = transfer->cached->rename();
  return false;
}

void ParameterStore::write(uint64_t client, const proto::Question::WriteParameter &question,
                           const Values &tensors, const AnswerCallback &done) {
  if (tensors.size() != 1 || tensors[0].type() != ElementType::U8 ||
      !ContentHash::isDigest(question.hash()))
    return done(invalidArgument("what came is no piece of a parameter"));
  received += tensors[0].byteSize();
  // It is listed at once, so that it cannot outlive a client that goes meanwhile.
  std::pair key(client, question.transfer());
  if (question.first() == 0) {
    auto transfer = std::make_shared<Transfer>();
    transfer->expected = question.hash();
    transfer->size = question.size();
    std::scoped_lock lock(mutex);
    transfers[key] = transfer;
  }
  schedule([this, key, question, piece = tensors[0], done] {
    Result<bool> wantsMore =
        orOutOfMemory([&] { return receive(key.first, question, piece.bytes()); });
    Answer answer;
    if (wantsMore.ok() && *wantsMore) {
      answer.fields.add_missing_parameters(question.hash());
    } else {
      std::scoped_lock lock(mutex);
      transfers.erase(key);
    }
    done(wantsMore.ok() ? Result(std::move(answer)) : wantsMore.status());
  });
}

void ParameterStore::forget(uint64_t client) {
  std::scoped_lock lock(mutex);
  std::erase_if(transfers, [&](const auto &each) { return each.first.first == client; });
}

} // namespace dtf
