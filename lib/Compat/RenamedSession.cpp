// Steps are compiled for the session's names, so that is what devices are called in logs and
// errors. Only the ends of transfers are then rewritten, to the tasks' addresses.

#include "RenamedSession.h"

#include "dtf/Formats/Instructions.h"

namespace dtf {
namespace {

bool isTransfer(const proto::Instruction &instruction) {
  const std::string &op = instruction.op();
  return op == instr::Send::kName || op == instr::Recv::kName || op == instr::GpuSend::kName;
}

class RenamedSession : public Session {
public:
  RenamedSession(std::unique_ptr<Session> inner, Cluster named, TaskId own)
      : inner(std::move(inner)), named(std::move(named)), own(std::move(own)) {}

  const Cluster &cluster() const override { return named; }
  const TaskId &task() const override { return own; }
  InstructionSet instructionSet() const override { return inner->instructionSet(); }

  Result<EntryHandle> load(const proto::Bundle &bundle, const std::string &space,
                           const RunOptions &options) override {
    proto::Bundle renamed = bundle;
    for (proto::Entry &entry : *renamed.mutable_entries()) {
      entry.set_caller(inner->task().key());
      for (proto::TaskProgram &program : *entry.mutable_tasks()) {
        for (proto::Partition &partition : *program.mutable_partitions())
          DTF_TRY(renamePeers(*partition.mutable_body(), program.task()));
        DTF_ASSIGN(TaskId place, placeOf(program.task()));
        program.set_task(program.task() == own.key() ? entry.caller() : place.key());
      }
    }
    return inner->load(renamed, space, options);
  }

  void unload(EntryHandle entry) override { inner->unload(entry); }
  void endSequence(uint64_t sequence) override { inner->endSequence(sequence); }

  std::unique_ptr<PendingRun> begin(EntryHandle entry, Values feeds,
                                    const RunOptions &options) override {
    return inner->begin(entry, std::move(feeds), options);
  }

  Result<Answer> ask(const TaskId &task, const proto::Question &question, const Values &tensors,
                     const RunOptions &options) override {
    DTF_ASSIGN(TaskId place, placeOf(task.key()));
    return inner->ask(task == own ? inner->task() : place, question, tensors, options);
  }

private:
  /// What has the task's address as its key.
  Result<TaskId> placeOf(const std::string &key) const {
    DTF_ASSIGN(TaskId id, TaskId::parse(key));
    const TaskSpec *spec = named.find(id);
    if (!spec)
      return Status(StatusCode::NotFound, "the session's cluster_def has no task ", key);
    size_t colon = spec->address.rfind(':');
    return TaskId{strCat(kAtAddress, spec->address.substr(0, colon)),
                  static_cast<int>(parseInteger(spec->address.substr(colon + 1)).value_or(0))};
  }

  Status renamePeers(proto::Block &block, const std::string &runner) const {
    for (proto::Instruction &instruction : *block.mutable_instructions()) {
      for (proto::Block &nested : *instruction.mutable_blocks())
        DTF_TRY(renamePeers(nested, runner));
      if (!isTransfer(instruction))
        continue;
      for (std::string &peer : *(*instruction.mutable_attributes())["task"].mutable_strings()) {
        DTF_ASSIGN(TaskId place, placeOf(peer));
        peer = peer == runner ? "" : place.key();
      }
    }
    return {};
  }

  const std::unique_ptr<Session> inner;
  const Cluster named;
  const TaskId own;
};

Result<Cluster> clusterOf(const master::ClusterDef &sent, const Cluster &known) {
  Cluster cluster;
  for (const master::ClusterDef::Job &job : sent.jobs()) {
    for (const auto &[index, text] : job.tasks()) {
      DTF_ASSIGN(TaskId id, TaskId::parse(strCat(job.name(), ":", index)));
      DTF_ASSIGN(std::string address, parseAddress(text).within("task ", id.key()));
      // A task that this one knows keeps its devices.
      auto same = std::ranges::find(known.tasks(), address, &TaskSpec::address);
      TaskSpec task = same == known.tasks().end() ? TaskSpec{.address = address} : *same;
      task.id = id;
      DTF_TRY(cluster.addTask(std::move(task)));
    }
  }
  return cluster;
}

} // namespace

Result<std::unique_ptr<Session>> withCluster(std::unique_ptr<Session> session,
                                             const master::ClusterDef &sent,
                                             const std::string &target) {
  DTF_ASSIGN(Cluster named, clusterOf(sent, session->cluster()).within("the cluster_def"));
  Result<std::string> asked = parseAddress(target);
  const std::string &listed = session->cluster().find(session->task())->address;
  for (const std::string &address : {asked.ok() ? *asked : listed, listed}) {
    auto own = std::ranges::find(named.tasks(), address, &TaskSpec::address);
    if (own != named.tasks().end())
      return std::unique_ptr<Session>(
          std::make_unique<RenamedSession>(std::move(session), named, own->id));
  }
  return invalidArgument("the cluster_def has no task at the session's target, ", target);
}

} // namespace dtf
