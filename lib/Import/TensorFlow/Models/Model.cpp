#include "Model.h"

#include "llvm/ADT/StringExtras.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

#include <filesystem>

namespace dtf::import::tensorflow {

namespace fs = std::filesystem;

/// The first word of a text, past blank lines and `#` comments.
static llvm::StringRef firstWordOf(llvm::StringRef text) {
  for (text = text.ltrim(); text.starts_with("#"); text = text.ltrim())
    text = text.split('\n').second;
  return text.take_while([](char c) { return llvm::isAlpha(c) || c == '_'; });
}

bool isTextModel(const SourceFile &source) {
  return llvm::is_contained({"node", "library", "versions", "version", "meta_info_def", "graph_def",
                             "saved_model_schema_version", "meta_graphs"},
                            firstWordOf(source.text()));
}

namespace {

struct FirstError : google::protobuf::io::ErrorCollector {
  void AddError(int line, int column, const std::string &message) override {
    if (status.ok())
      status = invalidArgument("line ", line + 1, ", column ", column + 1, ": ", message);
  }
  Status status;
};

/// A text spells out the message in an `Any`, under TensorFlow's name for its type.
struct TypeFinder : google::protobuf::TextFormat::Finder {
  const google::protobuf::Descriptor *FindAnyType(const google::protobuf::Message &,
                                                  const std::string &,
                                                  const std::string &name) const override {
    return name == "tensorflow.AssetFileDef" ? tf::AssetFileDef::descriptor()
                                             : tf::Ignored::descriptor();
  }
};

bool hasNodes(const tf::GraphDef &graph) {
  return !graph.node().empty() && llvm::none_of(graph.node(), [](const tf::NodeDef &node) {
    return node.name().empty() || node.op().empty();
  });
}

/// The graph for serving on any device, or else the nearest to that.
tf::MetaGraphDef &servingGraphOf(tf::SavedModel &saved) {
  auto rank = [](const tf::MetaGraphDef &meta) {
    return std::pair(!llvm::is_contained(meta.meta_info_def().tags(), "serve"),
                     meta.meta_info_def().tags_size());
  };
  return *llvm::min_element(*saved.mutable_meta_graphs(),
                            [&](const tf::MetaGraphDef &left, const tf::MetaGraphDef &right) {
                              return rank(left) < rank(right);
                            });
}

Status parseContainer(Model &model) {
  bool isText = !model.source.isBinaryModel() && isTextModel(model.source);
  std::string_view text = model.source.text();
  if (isText && text.size() > INT_MAX)
    return invalidArgument("a graph as text cannot be larger than 2 GiB");
  google::protobuf::LogSilencer quiet;
  FirstError errors;
  auto parse = [&](google::protobuf::Message &message) {
    if (!isText)
      return model.wire.parse(message);
    google::protobuf::TextFormat::Parser parser;
    parser.AllowUnknownField(true);
    TypeFinder finder;
    parser.SetFinder(&finder);
    parser.SetRecursionLimit(kMaxMessageDepth);
    parser.RecordErrorsTo(&errors);
    google::protobuf::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
    return parser.Parse(&stream, &message);
  };

  if (parse(*model.meta.mutable_graph_def()) && hasNodes(model.def()))
    return {};
  model.container = Model::Container::MetaGraphDef;
  if (parse(model.meta) && hasNodes(model.def()))
    return {};
  model.container = Model::Container::SavedModel;
  if (tf::SavedModel saved;
      parse(saved) && !saved.meta_graphs().empty() && hasNodes(servingGraphOf(saved).graph_def())) {
    model.meta = std::move(servingGraphOf(saved));
    return {};
  }
  DTF_TRY(errors.status);
  for (const google::protobuf::Descriptor *root :
       {tf::GraphDef::descriptor(), tf::MetaGraphDef::descriptor(), tf::SavedModel::descriptor()})
    DTF_TRY(isText ? Status() : model.wire.checkLimits(*root));
  return invalidArgument("not an ONNX model, nor a GraphDef, a MetaGraphDef or a SavedModel with "
                         "nodes; it may be compressed, damaged or cut short");
}

void makeConstant(tf::NodeDef &node, const std::string &text) {
  node.set_op("Const");
  node.clear_input();
  node.clear_attr();
  (*node.mutable_attr())["dtype"].set_type(tf::DT_STRING);
  tf::TensorProto &value = *(*node.mutable_attr())["value"].mutable_tensor();
  value.set_dtype(tf::DT_STRING);
  value.add_string_val(text);
}

/// TensorFlow feeds each asset's path when it loads a model. Here the paths become constants, and
/// so do the reads of the variables that TensorFlow 2 passes them through.
void bindAssets(Model &model, const fs::path &folder) {
  std::vector<tf::AssetFileDef> assets(model.meta.asset_file_def().begin(),
                                       model.meta.asset_file_def().end());
  if (auto found = model.meta.collection_def().find("saved_model_assets");
      found != model.meta.collection_def().end())
    for (const auto &item : found->second.any_list().value())
      assets.emplace_back().ParseFromString(item.value());
  auto nodeOf = [](llvm::StringRef tensor) { return tensor.split(':').first.str(); };
  std::map<std::string, std::string> paths, heldPaths;
  for (const tf::AssetFileDef &asset : assets)
    paths[nodeOf(asset.tensor_info().name())] = folder / asset.filename();
  for (const tf::NodeDef &node : model.def().node())
    if (node.op() == "AssignVariableOp" && node.input_size() > 1 &&
        paths.contains(nodeOf(node.input(1))))
      heldPaths[node.input(0)] = paths[nodeOf(node.input(1))];
  for (tf::NodeDef &node : *model.meta.mutable_graph_def()->mutable_node()) {
    if (paths.contains(node.name()))
      makeConstant(node, paths[node.name()]);
    else if (node.op() == "ReadVariableOp" && node.input_size() > 0 &&
             heldPaths.contains(node.input(0)))
      makeConstant(node, heldPaths[node.input(0)]);
  }
}

} // namespace

Result<std::unique_ptr<Model>> Model::parse(const SourceFile &source) {
  auto model = std::make_unique<Model>(source);
  DTF_TRY(parseContainer(*model));
  if (model->container == Container::SavedModel) {
    std::error_code ignored;
    fs::path folder = fs::absolute(source.path, ignored).lexically_normal().parent_path();
    model->checkpoint = folder / "variables/variables";
    bindAssets(*model, folder / "assets");
  }
  DTF_ASSIGN(model->graph, Graph::of(model->def()));
  return model;
}

std::vector<std::string> Model::nodesIn(const std::string &collection) const {
  auto found = meta.collection_def().find(collection);
  if (found == meta.collection_def().end())
    return {};
  return {found->second.node_list().value().begin(), found->second.node_list().value().end()};
}

} // namespace dtf::import::tensorflow
