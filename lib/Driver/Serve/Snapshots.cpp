#include "Snapshots.h"

#include "../Process.h"
#include "../Run/LoadedProgram.h"

#include "dtf/Formats/Bundle.h"
#include "dtf/Support/Training.h"
#include "dtf/Training/Freeze.h"
#include "dtf/Training/ProgramState.h"

#include <fstream>

namespace dtf {

static Result<serving::Snapshot> takeSnapshot(const ServeFlags &flags, const std::string &entry,
                                              const std::string &task,
                                              const std::stop_token &stop) {
  DTF_ASSIGN(InputFile file, InputFile::createUnnamed());
  std::vector<std::string> command{ownExecutable(), "--snapshot-file=" + file.path(),
                                   "--snapshot-entry=" + entry, "--snapshot-task=" + task};
  std::ranges::copy(flags.run.arguments, std::back_inserter(command));
  DTF_ASSIGN(Process child, Process::start(command));
  while (!child.poll().has_value() && !stop.stop_requested())
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  if (child.poll() != true)
    return Status(StatusCode::FailedPrecondition, "cannot serve ", flags.run.program);

  DTF_ASSIGN(OpenBundle bundle, OpenBundle::open(file.path()));
  const auto &entries = bundle.program.entries();
  serving::Snapshot snapshot{.file = std::make_shared<InputFile>(std::move(file)),
                             .entry = entries[0].name()};
  // With values, loading the entry runs `local_init`.
  for (int index = 1; index < entries.size() && !entries[0].has_values(); ++index)
    snapshot.initializers.push_back(entries[index].name());
  return snapshot;
}

Result<std::vector<serving::Snapshot>>
takeSnapshots(const ServeFlags &flags, const std::string &task, const std::stop_token &stop) {
  std::vector<serving::Snapshot> all;
  for (const std::string &entry :
       flags.entries.empty() ? std::vector{std::string()} : flags.entries) {
    DTF_ASSIGN(serving::Snapshot snapshot, takeSnapshot(flags, entry, task, stop));
    snapshot.names = flags.namesOf(all.size());
    all.push_back(std::move(snapshot));
  }
  return all;
}

/// The served entry, and then its initializers in the order in which they run.
static proto::Bundle servedPartOf(const proto::Bundle &whole, const proto::Entry &served) {
  proto::Bundle part;
  part.set_producer(whole.producer());
  *part.mutable_code() = whole.code();
  for (std::string_view name : {std::string_view(served.name()), kInitEntry, kLocalInitEntry})
    for (const proto::Entry &entry : whole.entries())
      if (entry.name() == name && entry.caller() == served.caller())
        *part.add_entries() = entry;
  return part;
}

static Result<TrainedValues> takeValues(proto::Bundle &bundle, const std::string &restore,
                                        bool isCompiledAhead) {
  const proto::Entry &entry = bundle.entries(0);
  if (!restore.empty())
    return freeze(bundle, restore);
  if (std::string own = entry.checkpoint(); !own.empty() && !stateOf(entry, {}).empty())
    return freeze(bundle, own);
  if (isCompiledAhead && !entry.trained_by().empty())
    return Status(StatusCode::FailedPrecondition, "entry '", entry.name(),
                  "' reads variables that '", entry.trained_by(),
                  "' trains, but the bundle has only their initial values; pass --restore with a ",
                  "checkpoint to dtf-compile or to dtf-serve");
  for (proto::Entry &each : *bundle.mutable_entries()) {
    each.clear_checkpoint();
    each.clear_has_values();
  }
  return TrainedValues();
}

/// The file has no name, so it cannot be replaced as others are.
static Status writeInPlace(const std::string &path, const proto::Bundle &bundle,
                           const TrainedValues &values) {
  std::ofstream file(path, std::ios::binary);
  auto check = [&] {
    return file ? Status() : fileFailure("write", "the model's copy in TMPDIR or /tmp");
  };
  DTF_TRY(writeWholeBundle(bundle, values, [&](std::string_view bytes) {
    file << bytes;
    return check();
  }));
  file.close();
  return check();
}

Status writeSnapshot(ServeFlags &flags) {
  RunFlags &run = flags.run;
  run.selection.entry = flags.snapshot.entry;
  DTF_ASSIGN(ProgramFile file, readProgram(run.program));
  DTF_ASSIGN(std::vector<FeedSource> feeds, run.selection.readFeeds());
  std::unique_ptr<Task> task;
  std::unique_ptr<Session> session;
  if (flags.snapshot.task.empty()) {
    DTF_ASSIGN(task, Task::start(run.task));
    session = task->openSession();
  } else {
    DTF_ASSIGN(session, Session::connect(flags.snapshot.task, run.run, run.task.links));
  }

  LoadedProgram program(std::move(file), *session, run);
  DTF_ASSIGN(LoadedProgram::Runnable main,
             program.selectMain(feeds, /*withInit=*/run.training.restore.empty()));
  const proto::Entry &entry = main.entry();
  if (isHelperEntry(entry.name()))
    return invalidArgument("entry '", entry.name(), "' only helps others; pass another --entry");
  main.announce();
  // A task that is not this server's child may have another CPU, also after its next restart.
  bool hasOtherCpus = !run.connect.empty() || (entry.tasks_size() > 1 && !flags.startsAllTasks);
  DTF_ASSIGN(proto::Bundle whole, hasOtherCpus ? main.forAllCpus() : main.forCallersCpu());
  proto::Bundle bundle = servedPartOf(whole, entry);
  DTF_ASSIGN(TrainedValues values,
             takeValues(bundle, run.training.restore, program.isCompiledAhead()));
  return writeInPlace(flags.snapshot.file, bundle, values);
}

} // namespace dtf
