#include "dtf/Formats/Bundle.h"

#include "Crc32c.h"

#include "dtf/Formats/InstructionTraits.h"
#include "dtf/Support/Files.h"
#include "dtf/Support/Hash.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <climits>
#include <cstring>
#include <filesystem>

namespace dtf {

static constexpr std::string_view kMagic = "\x89"
                                           "DTFB\r\n\x1a";
static constexpr size_t kHashOffset = kMagic.size() + sizeof(kBundleVersion);
/// Version 1 has its program here, up to the end of the file. Later ones have the program's size.
static constexpr size_t kSizeOffset = kHashOffset + kHashBytes;
static constexpr size_t kHeaderBytes = kSizeOffset + sizeof(uint64_t);

template <typename... Reasons>
static Status damaged(const Reasons &...reasons) {
  return Status(StatusCode::DataLoss, "the bundle is damaged: ", reasons...);
}

std::vector<proto::Constant *> constantsOf(proto::Bundle &bundle) {
  std::vector<proto::Constant *> all;
  for (proto::Entry &entry : *bundle.mutable_entries())
    for (proto::TaskProgram &task : *entry.mutable_tasks())
      for (proto::Constant &constant : *task.mutable_constants())
        all.push_back(&constant);
  return all;
}

StoredBytes storedBytesOf(const proto::Parameter &parameter) {
  return {parameter.file(),
          parameter.offset(),
          parameter.size(),
          parameter.hash(),
          std::max<uint64_t>(parameter.runs(), 1),
          parameter.stride()};
}

void encodeParameter(const StoredBytes &stored, proto::Parameter &parameter) {
  parameter.set_file(stored.path);
  parameter.set_offset(stored.offset);
  parameter.set_size(stored.size);
  parameter.set_hash(stored.hash);
  parameter.set_runs(stored.runs > 1 ? stored.runs : 0);
  parameter.set_stride(stored.stride);
}

bool isBundle(std::string_view bytes) { return bytes.starts_with(kMagic.substr(0, 5)); }

bool isBundleFile(const std::string &path) {
  if (!isRegularFile(path))
    return false;
  Result<InputFile> file = InputFile::open(path);
  std::string start(kMagic.size(), '\0');
  return file.ok() && file->read(0, start.data(), start.size()).ok() && isBundle(start);
}

Result<std::string> encodeBundle(const proto::Bundle &bundle) {
  uint64_t size = bundle.ByteSizeLong();
  if (size > INT_MAX)
    return Status(StatusCode::ResourceExhausted, "the compiled program takes ", formatBytes(size),
                  " apart from the weights that stay in files, and the limit is 2 GiB");
  std::string bytes =
      strCat(kMagic, bytesOf(kBundleVersion), std::string(kHashBytes, '\0'), bytesOf(size));
  {
    // Maps would otherwise come in an order that differs from one process to the next.
    google::protobuf::io::StringOutputStream end(&bytes);
    google::protobuf::io::CodedOutputStream stream(&end);
    stream.SetSerializationDeterministic(true);
    bundle.SerializeToCodedStream(&stream);
  }
  bytes.replace(kHashOffset, kHashBytes, sha256(std::string_view(bytes).substr(kHeaderBytes)));
  return bytes;
}

bool parseWithPrograms(std::string_view bytes, google::protobuf::MessageLite &message) {
  // Two for each of the 200 branches and loops that the compiler admits, and those that it adds.
  constexpr int maxDepth = 512;
  if (bytes.size() > INT_MAX)
    return false;
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t *>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  stream.SetRecursionLimit(maxDepth);
  return message.ParseFromCodedStream(&stream) && stream.ConsumedEntireMessage();
}

/// The earliest bundles do not tell a variable's type, which only messages show.
static void addVariableTypes(proto::Block &block) {
  for (proto::Instruction &instruction : *block.mutable_instructions()) {
    if (instruction.op() == "variable" && !instruction.attributes().contains("type"))
      (*instruction.mutable_attributes())["type"].add_strings("a variable");
    for (proto::Block &nested : *instruction.mutable_blocks())
      addVariableTypes(nested);
  }
}

static void upgradeVersion1(proto::Bundle &bundle) {
  instr::dropUndeclaredAttributes(bundle);
  for (proto::Entry &entry : *bundle.mutable_entries())
    for (proto::TaskProgram &task : *entry.mutable_tasks())
      for (proto::Partition &partition : *task.mutable_partitions())
        addVariableTypes(*partition.mutable_body());
}

using RangeReader = absl::FunctionRef<Result<std::string_view>(uint64_t offset, uint64_t count)>;

/// What `read` gives has to last only until its next call.
static Result<OpenBundle> readProgram(uint64_t fileBytes, RangeReader read) {
  DTF_ASSIGN(std::string_view header, read(0, std::min<uint64_t>(fileBytes, kHeaderBytes)));
  if (header.size() < kHeaderBytes || !header.starts_with(kMagic))
    return damaged("its header is incomplete");
  uint32_t version = 0;
  std::memcpy(&version, &header[kMagic.size()], sizeof(version));
  if (version == 0 || version > kBundleVersion)
    return Status(StatusCode::FailedPrecondition, "the bundle has format version ", version,
                  ", and this dtf reads up to ", kBundleVersion, "; upgrade dtf");
  std::string hash(header.substr(kHashOffset, kHashBytes));
  uint64_t start = version == 1 ? kSizeOffset : kHeaderBytes, size = fileBytes - start;
  if (version > 1)
    std::memcpy(&size, &header[kSizeOffset], sizeof(size));
  if (size > fileBytes - start || size > INT_MAX)
    return damaged("it is cut short, or its header is wrong");

  DTF_ASSIGN(std::string_view payload, read(start, size));
  OpenBundle bundle{.weightsOffset = alignInBundle(start + size)};
  if (sha256(payload) != hash)
    return damaged("its checksum does not match");
  if (!parseWithPrograms(payload, bundle.program))
    return damaged("it holds no program");
  if (version == 1)
    upgradeVersion1(bundle.program);
  uint64_t weights = bundle.program.weights_bytes();
  uint64_t whole = weights > 0 ? bundle.weightsOffset + weights : start + size;
  if (weights > fileBytes || whole != fileBytes)
    return damaged(whole > fileBytes ? "it is cut short, and has " : "it has ", fileBytes,
                   " bytes instead of ", whole);
  return bundle;
}

static Result<OpenBundle> readProgram(std::string_view bytes) {
  return readProgram(bytes.size(), [&](uint64_t offset, uint64_t count) {
    return Result(bytes.substr(offset, count));
  });
}

Result<proto::Bundle> decodeBundle(std::string_view bytes) {
  DTF_ASSIGN(OpenBundle bundle, readProgram(bytes));
  return std::move(bundle.program);
}

static void nameOwnFile(OpenBundle &bundle, const std::string &path) {
  for (proto::Constant *constant : constantsOf(bundle.program)) {
    if (!constant->has_parameter() || !constant->parameter().file().empty())
      continue;
    constant->mutable_parameter()->set_file(path);
    constant->mutable_parameter()->set_offset(constant->parameter().offset() +
                                              bundle.weightsOffset);
  }
  for (proto::Entry &entry : *bundle.program.mutable_entries())
    if (entry.has_values())
      entry.set_checkpoint(path);
}

Result<OpenBundle> OpenBundle::open(const std::string &path) {
  DTF_ASSIGN(InputFile file, InputFile::open(path));
  std::string bytes;
  auto read = [&](uint64_t offset, uint64_t count) -> Result<std::string_view> {
    bytes.resize(count);
    DTF_TRY(file.read(offset, bytes.data(), count));
    return std::string_view(bytes);
  };
  DTF_ASSIGN(OpenBundle bundle, readProgram(file.size(), read).within(path));
  // Tasks have other working folders.
  nameOwnFile(bundle, std::filesystem::absolute(path));
  return bundle;
}

Result<OpenBundle> OpenBundle::of(std::string_view bytes) {
  DTF_ASSIGN(OpenBundle bundle, readProgram(bytes));
  if (bundle.program.weights_bytes() == 0 && bundle.program.checkpoint_index().empty())
    return bundle;
  // The copy's path would tell the user nothing, so damage is reported here.
  std::string_view weights = bytes.substr(std::min<uint64_t>(bundle.weightsOffset, bytes.size()));
  std::set<uint64_t> checked;
  for (const proto::Constant *constant : constantsOf(bundle.program))
    if (const proto::Parameter &own = constant->parameter();
        constant->has_parameter() && own.file().empty() && checked.insert(own.offset()).second &&
        (own.offset() > weights.size() ||
         ContentHash::of(weights.substr(own.offset(), own.size())) != own.hash()))
      return damaged("the weights at byte ", bundle.weightsOffset + own.offset(),
                     " do not match their checksum");
  DTF_ASSIGN(InputFile copy, InputFile::holding(bytes));
  bundle.copy = std::make_shared<InputFile>(std::move(copy));
  nameOwnFile(bundle, bundle.copy->path());
  return bundle;
}

} // namespace dtf
