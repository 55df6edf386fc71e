#include "Model.h"

#include "dtf/Dialect/Diagnostics.h"

#include "llvm/ADT/StringExtras.h"

namespace dtf::import::onnx {

static bool isStandard(const std::string &domain) { return domain.empty() || domain == "ai.onnx"; }

int64_t standardVersionIn(const Opsets &opsets) {
  auto found =
      llvm::find_if(opsets, [](const ox::Opset &each) { return isStandard(each.domain()); });
  return found == opsets.end() ? 0 : found->version();
}

std::string qualifiedOpOf(const ox::Node &node) {
  return isStandard(node.domain()) ? node.op_type() : node.domain() + "." + node.op_type();
}

/// PyTorch's newer exporter only numbers its nodes, and notes their modules apart, as in
/// `['', 'encoder', 'encoder.layer.0', 'linear']`. This gives `/encoder/layer.0/`, as the older
/// did.
static std::string modulePathOf(const ox::Node &node) {
  for (const ox::Entry &note : node.metadata_props()) {
    if (note.key() != "pkg.torch.onnx.name_scopes")
      continue;
    llvm::StringRef module = llvm::StringRef(note.value()).rsplit(',').first;
    module = module.drop_front(module.rfind(',') + 1).trim("['\" ");
    std::string path;
    for (llvm::StringRef part : llvm::split(module, '.'))
      if (!part.empty())
        path += (llvm::all_of(part, llvm::isDigit) && !path.empty() ? "." : "/") + part.str();
    return path.empty() ? "" : path + "/";
  }
  return "";
}

std::string nameOf(const ox::Node &node) {
  const std::string &own =
      node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
  return modulePathOf(node) + (own.empty() ? node.op_type() : own);
}

bool Model::isMeantBy(const SourceFile &source) {
  // A model begins with its version, as a SavedModel does. That one's is 1, and ONNX is past 2.
  constexpr char versionTag = 0x08;
  const std::string &head = source.contents;
  if (head.size() > 1 && head[0] == versionTag)
    return head[1] > 2 || source.path.ends_with(".onnx");
  // Git LFS leaves a text in a model's place, and MLIR has no such word.
  return source.path.ends_with(".onnx") &&
         (head.starts_with("version https://git-lfs") || head.starts_with("<"));
}

static WireReader::Fields bulkFieldsOfTensors() {
  WireReader::Fields fields;
  for (const char *name : {"raw_data", "float_data", "double_data"})
    fields.push_back(ox::Tensor::descriptor()->FindFieldByName(name));
  return fields;
}

Model::Model(const SourceFile &source) : source(source), reader(source, bulkFieldsOfTensors()) {}

Result<std::unique_ptr<Model>> Model::parse(const SourceFile &source) {
  if (source.contents.starts_with("version https://git-lfs"))
    return invalidArgument("this is only Git LFS's pointer to a model; run 'git lfs pull'");
  if (source.contents.starts_with("<"))
    return invalidArgument("this is a web page, and no model; download the file itself");
  auto model = std::make_unique<Model>(source);
  if (!model->reader.parse(model->proto)) {
    DTF_TRY(model->reader.checkLimits(*ox::Model::descriptor()));
    return Status(StatusCode::DataLoss, "it begins as an ONNX model, but is damaged or cut short");
  }
  if (!model->proto.has_graph() || model->proto.opset_import().empty())
    return Status(StatusCode::DataLoss, "it begins as an ONNX model, but has no ",
                  model->proto.has_graph() ? "opset" : "graph", "; it may be cut short");
  for (const ox::Function &function : model->proto.functions())
    model->functions[{function.domain(), function.name(), function.overload()}] = &function;
  return model;
}

Status Model::checkOpsets() const {
  int64_t version = standardVersionIn(proto.opset_import());
  if (version != 0 && (version < kOldestOpset || version > kNewestOpset))
    return unimplemented("the model has opset ", version, ", but dtf reads ", kOldestOpset, " to ",
                         kNewestOpset,
                         "; export it for one of those, or use onnx.version_converter");
  return {};
}

const ox::Function *Model::functionFor(const ox::Node &node) const {
  auto found = functions.find({node.domain(), node.op_type(), node.overload()});
  return found == functions.end() ? nullptr : found->second;
}

} // namespace dtf::import::onnx
