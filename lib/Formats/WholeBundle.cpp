#include "dtf/Formats/WholeBundle.h"

#include "dtf/Formats/Bundle.h"

namespace dtf {
namespace {

/// A parameter on its way into the section of weights.
struct Placed {
  uint64_t offset;
  StoredBytes source;
  /// Instead of the source's file.
  std::string bytes;
};

} // namespace

/// Gives each large constant a place from `end` on. Equal ones share it.
static std::vector<Placed> placeParameters(proto::Bundle &bundle, uint64_t &end) {
  std::vector<Placed> placed;
  std::map<std::string, uint64_t> offsets;
  for (proto::Constant *constant : constantsOf(bundle)) {
    Placed next{alignInBundle(end), storedBytesOf(constant->parameter())};
    if (!constant->has_parameter()) {
      if (constant->data().size() < kMinParameterBytes ||
          !isPlain(static_cast<ElementType>(constant->type().element())))
        continue;
      next.bytes = std::exchange(*constant->mutable_data(), "");
      next.source = {.size = next.bytes.size(), .hash = ContentHash::of(next.bytes)};
    }
    auto [known, isNew] = offsets.try_emplace(next.source.hash, next.offset);
    encodeParameter({"", known->second, next.source.size, next.source.hash},
                    *constant->mutable_parameter());
    if (!isNew)
      continue;
    end = next.offset + next.source.size;
    placed.push_back(std::move(next));
  }
  return placed;
}

Status writeWholeBundle(proto::Bundle bundle, const TrainedValues &values, const ByteSink &sink) {
  uint64_t end = 0;
  if (values.checkpoint) {
    DTF_ASSIGN(*bundle.mutable_checkpoint_index(),
               values.checkpoint->excerptIndex(values.names, end));
  }
  std::vector<Placed> parameters = placeParameters(bundle, end);
  bundle.set_weights_bytes(end);
  DTF_ASSIGN(std::string program, encodeBundle(bundle));
  if (end > 0)
    program.resize(alignInBundle(program.size()));
  DTF_TRY(sink(program));

  uint64_t written = 0;
  auto append = [&](std::string_view bytes) {
    written += bytes.size();
    return sink(bytes);
  };
  if (values.checkpoint)
    DTF_TRY(values.checkpoint->excerptData(values.names, append));
  for (const Placed &each : parameters) {
    DTF_TRY(append(std::string(each.offset - written, '\0')));
    DTF_TRY(each.bytes.empty() ? each.source.read(append) : append(each.bytes));
  }
  return {};
}

} // namespace dtf
