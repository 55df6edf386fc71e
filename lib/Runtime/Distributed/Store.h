#ifndef DTF_RUNTIME_DISTRIBUTED_STORE_H
#define DTF_RUNTIME_DISTRIBUTED_STORE_H

#include "../Journal.h"
#include "../Sequence.h"
#include "../Weights/ParameterStore.h"
#include "Registry.h"

#include "dtf/Runtime/Resources.h"
#include "dtf/Runtime/Session.h"
#include "dtf/Support/OnDemandThreads.h"

namespace dtf {

/// What a task keeps for all of its clients, by namespace.
class Store {
public:
  Store(const WeightsCacheOptions &cache, OnDemandThreads &blocking)
      : parameters(cache), blocking(blocking) {}

  ResourceTable &resourcesOf(const std::string &space) { return open(space).resources; }

  /// Answers all but a shutdown. A watch is answered later, or never if its client goes.
  void answer(uint64_t client, const proto::Question &question, const Values &tensors,
              const AnswerCallback &done);
  /// A client has one at a time, which the first to name it creates.
  std::shared_ptr<Journal> journalFor(uint64_t client, uint64_t id);
  /// Begins a step of one of the client's sequences. Its first creates it.
  std::shared_ptr<Sequence> beginInSequence(uint64_t client, uint64_t sequence,
                                            const SequenceStep &step);
  void endSequence(uint64_t client, uint64_t sequence);
  void forget(uint64_t client);
  std::vector<proto::Registry> registries();

  /// All namespaces share them.
  ParameterStore parameters;

private:
  struct Space {
    ResourceTable resources;
    Registry registry;
  };

  void answerHere(uint64_t client, const proto::Question &question, const Values &tensors,
                  const AnswerCallback &done);
  /// A namespace, once it is there, stays.
  Space &open(const std::string &space);
  std::vector<std::pair<std::string, Space *>> all();
  Answer inspect(const proto::Question &question);
  /// Without the changes of steps that are held.
  Result<std::vector<Tensor>> save(Resource &resource);
  Result<Answer> read(ResourceTable &resources, const proto::Question::Read &wanted);
  Answer consultJournal(uint64_t client, const proto::Question::Journal &question);

  /// A client, its namespace, and a variable that it is reading or writing in chunks.
  using TransitKey = std::tuple<uint64_t, std::string, std::string, bool>;
  Result<Answer> readChunk(uint64_t client, const proto::Question &question);
  Result<Answer> writeChunk(uint64_t client, const proto::Question &question,
                            const Values &tensors);
  /// The value of a transfer whose next element is `first`. The transfer is no longer listed.
  Result<Tensor> resumeTransit(const TransitKey &key, uint64_t first);
  void suspendTransit(const TransitKey &key, Tensor value, uint64_t next);

  OnDemandThreads &blocking;
  std::mutex mutex;
  /// Once for each of its questions that another thread is answering, unless the client has gone.
  std::multiset<uint64_t> clientsAwaiting;
  std::map<std::string, Space> spaces;
  std::map<TransitKey, std::pair<Tensor, uint64_t>> transits;
  std::map<uint64_t, std::shared_ptr<Journal>> journals;
  /// By their client, and its number for them.
  std::map<std::pair<uint64_t, uint64_t>, std::shared_ptr<Sequence>> sequences;
};

} // namespace dtf

#endif // DTF_RUNTIME_DISTRIBUTED_STORE_H
