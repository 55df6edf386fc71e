// Summaries, and the checkpoints that programs read and write themselves.

#include "Shared.h"

#include "dtf/Formats/Checkpoint.h"
#include "dtf/Formats/Events.h"
#include "dtf/control.pb.h"

namespace dtf {
namespace {

/// A disk may take any time, so these never run on the network's thread.
class FileKernel : public Kernel {
public:
  explicit FileKernel(std::function<Status(const Call &)> work) : work(std::move(work)) {}
  void start(const Call &call) const override { call.finish(work(call)); }
  int64_t cost(const Call &) const override { return kHandOverCost; }

private:
  std::function<Status(const Call &)> work;
};

class SummaryKernel : public Kernel {
public:
  explicit SummaryKernel(instr::Summary attributes) : attributes(std::move(attributes)) {}

  void start(const Call &call) const override {
    call.finish(isWanted(call) ? summarize(call) : Status());
  }
  int64_t cost(const Call &call) const override {
    constexpr int64_t searchCost = 100;
    if (!isWanted(call))
      return 0;
    return call.input(0).device() ? kHandOverCost : call.input(0).size() * searchCost;
  }

private:
  static bool isWanted(const Call &call) {
    return call.numOutputs() > 0 || call.step().context().wantsSummaries;
  }

  Result<std::string> encode(const Tensor &value) const {
    constexpr int64_t usualLimit = 3;
    const std::string &tag = attributes.tag;
    int64_t limit = attributes.limit.value_or(usualLimit);
    switch (attributes.kind) {
    case instr::SummaryKind::Histogram:
      return histogramSummary(tag, value);
    case instr::SummaryKind::Image:
      return imageSummary(tag, value, limit, attributes.badColor.value_or(Shape{255, 0, 0, 255}));
    case instr::SummaryKind::Audio:
      return audioSummary(tag, value, limit, attributes.rate.value_or(0));
    case instr::SummaryKind::Whole:
      return tensorSummary(tag, value, attributes.metadata);
    case instr::SummaryKind::Scalar:
      break;
    }
    return visitPlain(value.type(), [&]<typename T>(T) {
      return scalarSummary(tag, static_cast<double>(value.values<T>()[0]));
    });
  }

  Status summarize(const Call &call) const {
    DTF_ASSIGN(const Tensor value, call.input(0).toHost());
    DTF_ASSIGN(std::string summary, encode(value));
    if (call.step().context().wantsSummaries)
      call.step().addSummary(summary);
    if (call.numOutputs() > 0) {
      DTF_TRY(call.allocateOutput(0, {}));
      call.output(0).values<TensorString>()[0] = summary;
    }
    return {};
  }

  instr::Summary attributes;
};

std::string textOf(const Tensor &scalar) { return std::string(bytesAt(scalar, 0)); }

/// The op's names and parts, without values.
Result<std::vector<SavedTensor>> namesOf(const auto &attributes, size_t count) {
  if (attributes.names.size() != count || attributes.parts.size() != count)
    return invalidArgument("its names and its parts must each be ", count, " strings");
  std::vector<SavedTensor> tensors(count);
  for (size_t i = 0; i < count; ++i) {
    tensors[i].name = attributes.names[i];
    tensors[i].part = attributes.parts[i];
  }
  return tensors;
}

/// Tells the caller, which can see whether this task's disk is the one that its user means.
void noteUse(const Call &call, proto::CheckpointUse::Kind kind, const Checkpoint &checkpoint) {
  if (!call.step().context().onNotes)
    return;
  proto::Notes notes;
  proto::CheckpointUse &use = *notes.add_checkpoints();
  use.set_kind(kind);
  use.set_prefix(checkpoint.prefix());
  use.set_fingerprint(checkpoint.fingerprint());
  call.step().context().onNotes(notes);
}

Status noteWritten(const Call &call, const std::string &prefix) {
  DTF_ASSIGN(Checkpoint written, Checkpoint::open(prefix));
  noteUse(call, proto::CheckpointUse::WRITTEN, written);
  return {};
}

Result<Checkpoint> openToRead(const Call &call, const std::string &prefix,
                              proto::CheckpointUse::Kind kind) {
  Result<Checkpoint> checkpoint = Checkpoint::open(prefix);
  if (checkpoint.ok())
    noteUse(call, kind, *checkpoint);
  if (checkpoint.status().code() != StatusCode::NotFound)
    return checkpoint;
  return Status(StatusCode::NotFound, checkpoint.status().message(),
                "; the op reads its own task's disk, so a sharded saver needs a folder that all "
                "tasks share");
}

Status mergeSaved(const Call &call) {
  std::span given = call.input(0).values<TensorString>();
  std::vector<std::string> sources(given.begin(), given.end());
  std::string prefix = textOf(call.input(1));
  for (const std::string &source : sources)
    if (source != prefix)
      DTF_TRY(openToRead(call, source, proto::CheckpointUse::MERGED).status());
  DTF_TRY(mergeCheckpoints(sources, prefix));
  return noteWritten(call, prefix);
}

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Summary &attributes) {
  return KernelPointer(std::make_shared<SummaryKernel>(attributes));
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::Save &attributes) {
  DTF_ASSIGN(std::vector<SavedTensor> named,
             namesOf(attributes, setup.instruction.inputs.size() - 1));
  return KernelPointer(std::make_shared<FileKernel>([named](const Call &call) {
    std::vector<SavedTensor> tensors = named;
    for (size_t i = 0; i < tensors.size(); ++i)
      tensors[i].value = call.input(i + 1);
    DTF_TRY(writeCheckpoint(textOf(call.input(0)), tensors));
    return noteWritten(call, textOf(call.input(0)));
  }));
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::Restore &attributes) {
  DTF_ASSIGN(std::vector<SavedTensor> named, namesOf(attributes, setup.instruction.outputs.size()));
  return KernelPointer(std::make_shared<FileKernel>([named](const Call &call) -> Status {
    DTF_ASSIGN(Checkpoint checkpoint,
               openToRead(call, textOf(call.input(0)), proto::CheckpointUse::READ));
    for (size_t i = 0; i < named.size(); ++i) {
      DTF_ASSIGN(Tensor value,
                 checkpoint.read(named[i].name, named[i].part).within("'", named[i].name, "'"));
      const TensorType &type = call.outputType(i);
      if (value.type() != type.element || !type.admits(value.shape()))
        return invalidArgument("'", named[i].name, "' is ", value.tensorType().str(),
                               " in the checkpoint, but ", type.str(), " in the program");
      call.output(i) = value;
    }
    return {};
  }));
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::MergeSaved &) {
  return KernelPointer(std::make_shared<FileKernel>(mergeSaved));
}

} // namespace dtf
