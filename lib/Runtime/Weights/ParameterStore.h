#ifndef DTF_RUNTIME_WEIGHTS_PARAMETERSTORE_H
#define DTF_RUNTIME_WEIGHTS_PARAMETERSTORE_H

#include "Constant.h"
#include "DiskCache.h"

namespace dtf {

/// A task's parameters, by their hashes. Each is held once for all programs that have it, and goes
/// with the last of them. Threads of its own read and pack them, so no step waits for a disk.
class ParameterStore {
public:
  explicit ParameterStore(const WeightsCacheOptions &cache) : cache(cache) {}

  /// It has no value yet, unless another program has it in the same form and the same memory.
  std::shared_ptr<Constant> find(const std::string &hash, const TensorType &type, Packing packing,
                                 WeightsMemory *home = nullptr);

  // control.proto has these two questions.
  void load(const proto::Question::LoadParameters &question, const AnswerCallback &done);
  void write(uint64_t client, const proto::Question::WriteParameter &question,
             const Values &tensors, const AnswerCallback &done);

  /// Drops what the client has sent in part.
  void forget(uint64_t client);
  uint64_t bytesReceived() const { return received; }
  /// Ends the reading, and waits for it.
  void stop();

private:
  class Filling;
  struct Transfer;

  std::vector<std::shared_ptr<Constant>> lacking(const std::string &hash);
  /// Returns whether the parameter was found.
  Result<bool> read(const proto::Parameter &parameter);
  /// Returns whether more of it is wanted.
  Result<bool> receive(uint64_t client, const proto::Question::WriteParameter &question,
                       std::string_view bytes);
  /// Once the task stops, it runs the job at once.
  void schedule(std::function<void()> job);
  Status checkRunning() const;

  DiskCache cache;
  std::atomic<uint64_t> received = 0;
  std::atomic<bool> isStopping = false;
  std::mutex mutex;
  std::multimap<std::string, std::weak_ptr<Constant>> constants;
  size_t sizeAtLastSweep = 0;
  /// By client and number.
  std::map<std::pair<uint64_t, uint64_t>, std::shared_ptr<Transfer>> transfers;
  /// Most tasks never need it.
  std::unique_ptr<ThreadPool> readers;
};

} // namespace dtf

#endif // DTF_RUNTIME_WEIGHTS_PARAMETERSTORE_H
