// libFuzzer's entry to the parsers that need MLIR. An input's first byte chooses one. It reads and
// writes files in the current folder.

#include "Compiler/Limits.h"
#include "Import/Onnx/Converter.h"
#include "Import/TensorFlow/Converter.h"
#include "Mutator.h"

#include "dtf/Compiler/SourceNames.h"
#include "dtf/Import/Import.h"
#include "dtf/Support/Files.h"
#include "dtf/Support/MemoryLimit.h"
#include "dtf/Transforms/Placement.h"
#include "dtf/tensorflow_models.pb.h"

#include "mlir/Parser/Parser.h"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

using namespace dtf;

namespace {

/// In the order of Inputs/seed.py.
enum class Parser : uint8_t {
  Graph,
  MetaGraph,
  SavedModel,
  GraphText,
  Vocabulary,
  Mlir,
  Rules,
  Wire,
  Onnx
};

Parser parserOf(uint8_t first) { return Parser(first % (static_cast<int>(Parser::Onnx) + 1)); }

struct QuietContext : mlir::MLIRContext {
  QuietContext() : MLIRContext(Threading::DISABLED) {
    getDiagEngine().registerHandler([](mlir::Diagnostic &) {});
    printOpOnDiagnostic(false);
    loadDialect<DtfDialect, mlir::func::FuncDialect>();
  }
};

/// Making a context takes longer than most inputs do, but one only ever grows.
mlir::MLIRContext &context() {
  constexpr int inputsForEach = 200;
  static std::optional<QuietContext> current;
  static int uses = 0;
  if (uses++ % inputsForEach == 0)
    current.emplace();
  return *current;
}

SourceFile sourceOf(std::string_view bytes) { return {"saved_model.pb", std::string(bytes)}; }

void importBytes(std::string_view bytes, const ImportRequest &request) {
  importModel(context(), sourceOf(bytes), request);
}

void readModel(std::string_view bytes, Parser parser) {
  // That op reads whichever file the graph names.
  if (bytes.find("FromTextFile") != std::string_view::npos)
    return;
  isModel(sourceOf(bytes));
  tf::GraphDef graph;
  if (parser == Parser::Graph && graph.ParseFromString(std::string(bytes)) && graph.node_size()) {
    std::string last = graph.node().rbegin()->name();
    return importBytes(bytes, bytes.size() % 2 ? ImportRequest{.fetches = {last}}
                                               : ImportRequest{.targets = {last}});
  }
  std::ignore = inspectModel(sourceOf(bytes));
  importBytes(bytes, {.fetches = parser == Parser::SavedModel ? std::vector<std::string>()
                                                              : std::vector<std::string>{"y"},
                      .isSupervised = true});
}

void readOnnx(std::string_view bytes) {
  // No file has this path, so no external data is opened.
  SourceFile source{"absent.onnx", std::string(bytes)};
  std::ignore = inspectModel(source);
  importModel(context(), source, {});
}

void readVocabulary(std::string_view bytes) {
  std::ignore = writeFile("words.txt", bytes);
  importBytes(R"(
    node { name: "table" op: "HashTableV2"
           attr { key: "key_dtype" value { type: DT_STRING } }
           attr { key: "value_dtype" value { type: DT_INT64 } } }
    node { name: "file" op: "Const"
           attr { key: "value" value { tensor { dtype: DT_STRING string_val: "words.txt" } } } }
    node { name: "fill" op: "InitializeTableFromTextFileV2" input: "table" input: "file"
           attr { key: "key_index" value { i: 0 } } attr { key: "value_index" value { i: 1 } } })",
              {.targets = {"fill"}});
}

void readMlir(const std::string &text) {
  if (!checkNesting(text).ok())
    return;
  if (auto module = mlir::parseSourceString<mlir::ModuleOp>(text, &context())) {
    attachSourceNames(*module, text);
    std::ignore = checkSize(*module);
    module->print(llvm::nulls(), mlir::OpPrintingFlags().assumeVerified());
  }
}

std::unique_ptr<google::protobuf::Message> messageFor(Parser parser) {
  if (parser == Parser::Graph)
    return std::make_unique<tf::GraphDef>();
  if (parser == Parser::Onnx)
    return std::make_unique<ox::Model>();
  if (parser == Parser::MetaGraph)
    return std::make_unique<tf::MetaGraphDef>();
  return parser == Parser::SavedModel ? std::make_unique<tf::SavedModel>() : nullptr;
}

/// Reads in all that the message and those in it have stand-ins for.
void restoreTensors(google::protobuf::Message &message, const import::WireReader &wire) {
  if (auto *tensor = dynamic_cast<tf::TensorProto *>(&message)) {
    auto restoreList = [&](auto &list) {
      std::string bytes = *wire.restore(import::bytesOf(list));
      list.Resize(static_cast<int>(bytes.size() / sizeof(list[0])), 0);
      bytes.copy(reinterpret_cast<char *>(list.mutable_data()), bytes.size());
    };
    tensor->set_tensor_content(*wire.restore(tensor->tensor_content()));
    restoreList(*tensor->mutable_float_val());
    restoreList(*tensor->mutable_double_val());
  }
  const google::protobuf::Reflection &access = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor *> fields;
  access.ListFields(message, &fields);
  for (const google::protobuf::FieldDescriptor *field : fields) {
    if (field->message_type() && !field->is_repeated())
      restoreTensors(*access.MutableMessage(&message, field), wire);
    else if (field->message_type())
      for (int i = 0; i < access.FieldSize(message, field); ++i)
        restoreTensors(*access.MutableRepeatedMessage(&message, field, i), wire);
  }
}

std::string knownFieldsOf(google::protobuf::Message &message) {
  message.DiscardUnknownFields();
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream output(&bytes);
    google::protobuf::io::CodedOutputStream stream(&output);
    stream.SetSerializationDeterministic(true);
    message.SerializeToCodedStream(&stream);
  }
  return bytes;
}

/// The walker takes nearly every value for large here, and must find what protobuf alone does.
void readWire(std::string_view bytes) {
  SourceFile source = sourceOf(bytes);
  import::WireReader wire(source, import::tensorflow::bulkFields(), 1 + (bytes.size() % 16));
  for (Parser parser : {Parser::Graph, Parser::MetaGraph, Parser::SavedModel}) {
    auto walked = messageFor(parser), direct = messageFor(parser);
    bool isWalked = wire.parse(*walked);
    // Once reflection has gone through a map, protobuf no longer looks for them in its values.
    walked->DiscardUnknownFields();
    if (isWalked)
      restoreTensors(*walked, wire);
    else
      std::ignore = wire.checkLimits(*walked->GetDescriptor());
    if (direct->ParseFromString(source.contents) &&
        (!isWalked || knownFieldsOf(*walked) != knownFieldsOf(*direct)))
      std::abort();
  }
}

std::vector<std::string> opsIn(const auto &table) {
  return {table.converters.keys().begin(), table.converters.keys().end()};
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer calls them so.
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  if (size == 0)
    return 0;
  setMemoryLimit(16 << 20);
  google::protobuf::LogSilencer quiet;
  std::string_view bytes(data + 1, size - 1);
  if (Parser parser = parserOf(data[0]); parser == Parser::Vocabulary) {
    readVocabulary(bytes);
  } else if (parser == Parser::Mlir) {
    readMlir(std::string(bytes));
  } else if (parser == Parser::Wire) {
    readWire(bytes);
  } else if (parser == Parser::Onnx) {
    readOnnx(bytes);
  } else if (parser == Parser::Rules) {
    std::ignore = parsePlacementRules(bytes);
    std::ignore = PlacementOptions().set("remap-device", std::string(bytes));
  } else {
    readModel(bytes, parser);
  }
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t room, unsigned seed) {
  static const std::vector<std::string> tensorFlowOps = opsIn(import::tensorflow::converters()),
                                        onnxOps = opsIn(import::onnx::converters());
  constexpr unsigned rarely = 16;
  google::protobuf::LogSilencer quiet;
  auto message = size > 0 && seed % rarely != 0 ? messageFor(parserOf(data[0])) : nullptr;
  if (!message || !message->ParseFromArray(data + 1, static_cast<int>(size - 1)))
    return LLVMFuzzerMutate(data, size, room);
  mutate(*message, parserOf(data[0]) == Parser::Onnx ? onnxOps : tensorFlowOps, seed);
  std::string bytes = message->SerializeAsString();
  return bytes.size() < room ? bytes.copy(data + 1, bytes.size()) + 1 : size;
}
// NOLINTEND(readability-identifier-naming)
