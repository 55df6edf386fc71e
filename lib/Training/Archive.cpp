#include "Archive.h"

#include "dtf/Formats/TensorEncoding.h"
#include "dtf/Support/Training.h"
#include "dtf/Training/SavedState.h"

#include <filesystem>

namespace dtf {

namespace fs = std::filesystem;

Result<Archive> Archive::open(const Job &job) {
  DTF_ASSIGN(std::unique_ptr<CheckpointFolder> folder,
             CheckpointFolder::open(job.options.logdir, job.options.checkpointsKept,
                                    std::bind_front(&Job::notify, &job)));
  std::error_code ignored;
  return Archive(job, std::move(folder), fs::canonical(job.options.logdir, ignored));
}

bool Archive::contains(const Checkpoint &checkpoint) const {
  std::error_code ignored;
  return fs::equivalent(fs::path(checkpoint.prefix()).parent_path() / ".", canonicalPath, ignored);
}

Result<std::optional<Checkpoint>> Archive::findLatest() {
  if (Result<Checkpoint> known = base ? Checkpoint::open(base->prefix()) : Status();
      known.ok() && known->verify().ok())
    return std::optional(std::move(*known));
  // A damaged checkpoint keeps its number.
  DTF_ASSIGN(std::vector<std::string> prefixes,
             listCheckpoints(job.options.logdir, /*withUnlisted=*/true));
  for (const std::string &prefix : prefixes) {
    if (Result<Checkpoint> each = Checkpoint::open(prefix);
        each.ok() && each->notes().serial > latestNotes.serial) {
      latestNotes.serial = each->notes().serial;
      latestNotes.lineage = each->notes().lineage;
    }
  }
  return folder->findLatest();
}

void Archive::continueFrom(const std::optional<Checkpoint> &checkpoint) {
  base = checkpoint;
  if (base && contains(*base)) {
    latestNotes.origin = base->notes().origin;
    latestNotes.originPath = base->notes().originPath;
  }
}

void Archive::noteOrigin(const Checkpoint &origin) {
  latestNotes.origin = origin.fingerprint();
  latestNotes.originPath = job.options.restore;
  folder->spare(origin.prefix());
}

Result<std::vector<std::string>> Archive::saveUnnamed(CheckpointWriter &writer) const {
  std::set<std::string> known = job.program.named;
  for (const proto::State &state : job.program.state)
    known.insert(state.key());
  std::vector<std::string> saved;
  for (const std::string &task : job.keepers) {
    DTF_ASSIGN(std::vector<proto::State> held, job.client.list(task));
    for (proto::State &state : held) {
      bool isTable = !state.table_declaration().empty();
      const std::string &name = state.saved_as();
      if (state.key().starts_with(kOwnPrefix) || !known.insert(state.key()).second ||
          writer.contains(name) || writer.contains(name + "-keys") ||
          writer.contains(name + "-values"))
        continue;
      DTF_ASSIGN(StateValues table, isTable ? job.client.read({state}) : StateValues());
      if (!isTable)
        DTF_TRY(saveState(job.client, {state}, writer));
      for (const auto &[same, entries] : table) {
        TensorType value = entries[1].tensorType();
        value.dims.erase(value.dims.begin());
        encodeType(value, *state.mutable_type());
        state.set_table_key(static_cast<uint32_t>(entries[0].type()));
        DTF_TRY(writer.add({name + "-keys", entries[0]}));
        DTF_TRY(writer.add({name + "-values", entries[1]}));
      }
      saved.push_back(state.SerializeAsString());
    }
  }
  return saved;
}

/// Among what this keeps is the object graph, by which `tf.train.Checkpoint` finds a variable.
Status Archive::carryOver(CheckpointWriter &writer) const {
  std::set<std::string> lost;
  auto copyFrom = [&](const Checkpoint &source, bool onlyLost) -> Status {
    for (const std::string &name : source.names()) {
      if (writer.contains(name) || (onlyLost && !lost.contains(name)) ||
          (name.starts_with(kOwnPrefix) && !name.starts_with(kItemsPrefix)))
        continue;
      Status copied = writer.copy(source, name);
      if (copied.code() != StatusCode::DataLoss)
        DTF_TRY(copied);
      if (copied.ok())
        lost.erase(name);
      else
        lost.insert(name);
    }
    return {};
  };
  if (base)
    DTF_TRY(copyFrom(*base, false));
  if (!lost.empty()) {
    DTF_ASSIGN(std::vector<std::string> prefixes, listCheckpoints(job.options.logdir));
    for (const std::string &prefix : prefixes)
      if (Result<Checkpoint> earlier = Checkpoint::open(prefix); earlier.ok())
        DTF_TRY(copyFrom(*earlier, true));
  }
  // The base may lack some of what a SavedModel has.
  const std::string &model = job.program.entry->checkpoint();
  if (Result<Checkpoint> own = model.empty() ? Status() : Checkpoint::open(model); own.ok())
    DTF_TRY(copyFrom(*own, false));
  if (!lost.empty())
    job.notify("no whole copy is left of what this program does not name: " +
               strJoin(lost, ", ", 8));
  return {};
}

Status Archive::add(int64_t step, uint64_t generation, absl::FunctionRef<Status()> resume) {
  DTF_ASSIGN(CheckpointWriter writer, folder->begin(step));
  DTF_TRY(saveState(job.client, job.program.state, writer));
  CheckpointNotes notes = latestNotes;
  DTF_ASSIGN(notes.unnamedState, saveUnnamed(writer));
  DTF_ASSIGN(StateValues records,
             job.client.readAll(job.keepers.front(), std::string(kWorkerPrefix)));
  for (const auto &[state, tensors] : records)
    DTF_TRY(writer.add({state.key(), tensors.front()}));
  DTF_TRY(resume());

  DTF_TRY(carryOver(writer));
  if (!latestPrefix().empty() && base->notes().serial == latestNotes.serial &&
      base->fingerprint() == writer.fingerprint() && base->verify().ok())
    return {};
  notes.lineage = notes.lineage != 0 ? notes.lineage : uniqueNumber();
  notes.generation = generation;
  // A checkpoint whose listing fails is whole all the same, so its number is used up.
  latestNotes.lineage = notes.lineage;
  notes.serial = ++latestNotes.serial;
  DTF_ASSIGN(base, folder->finish(std::move(writer), notes));
  latestNotes = notes;
  return {};
}

} // namespace dtf
