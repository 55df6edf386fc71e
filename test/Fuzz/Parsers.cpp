// libFuzzer's entry to every parser of dtf's own that needs no MLIR. An input's first byte chooses
// one.

#include "Driver/Run/RunFlags.h"
#include "Driver/Scheduler.h"
#include "Formats/Checkpoints/Index.h"
#include "Records.h"
#include "Requests.h"
#include "Runtime/Transport/Framing.h"
#include "dtf/Formats/WireTensors.h"

#include "dtf/Formats/Bundle.h"
#include "dtf/Formats/CheckpointFolder.h"
#include "dtf/Formats/NumPy.h"
#include "dtf/Formats/Part.h"
#include "dtf/Formats/TensorEncoding.h"
#include "dtf/Formats/TensorText.h"
#include "dtf/Support/Files.h"
#include "dtf/Support/MemoryLimit.h"

#include <iostream>

using namespace dtf;

/// Printing reads every element, so a tensor that is larger than its memory shows.
static void use(const Result<Tensor> &tensor) {
  if (tensor.ok() && tensor->size() < 10000 && tensor->rank() < 100)
    formatTensor(*tensor);
}

static const TemporaryFolder &folder() {
  static const Result<TemporaryFolder> created = TemporaryFolder::create();
  return *created;
}

/// The index has checksums that mutation would never meet, so the input is its entries instead:
/// keys and values in turn, each after a length, and then the data.
static void readCheckpoint(std::string_view bytes) {
  auto take = [&] {
    size_t length = bytes.empty() ? 0 : static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(bytes.empty() ? 0 : 1);
    return std::string(
        std::exchange(bytes, bytes.substr(std::min(length, bytes.size()))).substr(0, length));
  };
  CheckpointIndex index{{"", "\x08\x01"}};
  for (std::string key = take(); !key.empty(); key = take())
    index[key] = take();
  std::string prefix = folder().path("model");
  std::ignore = writeFile(prefix + ".index", encodeIndex(index));
  std::ignore = writeFile(shardPath(prefix, 0, 1), bytes);
  if (Result<Checkpoint> checkpoint = Checkpoint::open(prefix); checkpoint.ok())
    for (const std::string &name : checkpoint->names())
      for (const char *part : {"", "4 1,2", "4 2 -:1,1"})
        use(checkpoint->read(name, part));
}

static void parseFrames(std::string_view bytes) {
  FrameParser parser;
  auto check = [](const proto::Message &, const Values &tensors, const Status &) {
    std::ranges::for_each(tensors, use);
  };
  if (parser.consume(bytes.substr(0, bytes.size() / 2), check).ok())
    std::ignore = parser.consume(bytes.substr(bytes.size() / 2), check);
}

/// A NUL ends each argument.
static void parseCommandLine(std::string_view bytes) {
  std::vector<std::string> words = strSplit(bytes, '\0');
  std::vector<const char *> arguments{"dtf-run"};
  for (const std::string &word : words)
    arguments.push_back(word.c_str());
  Flags flags("dtf-run", "", "");
  RunFlags given;
  given.addTo(flags);
  for (std::ostream *stream : {&std::cout, &std::cerr})
    stream->setstate(std::ios::badbit);
  if (!flags.parse(static_cast<int>(arguments.size()), arguments.data(), given.program))
    given.check();
  std::ignore = TaskId::parse(bytes);
}

template <typename Message>
static Message parsed(std::string_view bytes) {
  Message message;
  message.ParseFromString(std::string(bytes));
  return message;
}

static constexpr auto kParsers = std::to_array<void (*)(std::string_view)>({
    [](std::string_view bytes) { use(decodeNpy(bytes)), findPlainLayout(bytes); },
    [](std::string_view bytes) { std::ignore = decodeNpz(bytes); },
    [](std::string_view bytes) { use(parseTensor(bytes)); },
    [](std::string_view bytes) { std::ignore = Cluster::parse(bytes); },
    [](std::string_view bytes) { std::ignore = DeviceName::parse(bytes); },
    [](std::string_view bytes) { std::ignore = expandHostList(bytes); },
    [](std::string_view bytes) { std::ignore = decodeBundle(bytes); },
    [](std::string_view bytes) { use(decodeConstant(parsed<proto::Constant>(bytes))); },
    [](std::string_view bytes) { use(fromWire(parsed<logs::Tensor>(bytes))); },
    [](std::string_view bytes) { std::ignore = decodeIndex(bytes); },
    [](std::string_view bytes) { std::ignore = Part::parse(bytes); },
    [](std::string_view bytes) {
      std::ignore = writeFile(folder().path("checkpoint"), bytes);
      std::ignore = listCheckpoints(folder().path(""));
    },
    readCheckpoint,
    parseFrames,
    parseCommandLine,
    fuzzRecordFile,
    fuzzCsv,
    fuzzExamples,
    fuzzValues,
    fuzzImage,
    fuzzJsonRequest,
    fuzzProtobufRequest,
    fuzzPath,
});

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it so.
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  setMemoryLimit(16 << 20);
  google::protobuf::LogSilencer quiet;
  if (size > 0)
    kParsers[static_cast<uint8_t>(data[0]) % kParsers.size()]({data + 1, size - 1});
  return 0;
}
