#include "Inspect.h"

#include "GraphImporter.h"

#include "llvm/ADT/StringSet.h"

#include <iomanip>

namespace dtf::import::onnx {

static std::string describePort(const ox::ValueInfo &info) {
  const ox::Type::OfTensor *type = tensorTypeIn(info);
  if (!type)
    return info.name() + (info.type().has_sequence_type() ? "  a sequence" : "  not a tensor");
  Lines sizes;
  for (const ox::Type::Dimension &dimension : type->shape().dim())
    sizes.push_back(dimension.has_dim_value() && dimension.dim_value() >= 0
                        ? strCat(dimension.dim_value())
                    : sizeNameIn(dimension).empty() ? "?"
                                                    : dimension.dim_param());
  return strCat(info.name(), "  ", DataType::nameOf(type->elem_type()), "[",
                type->has_shape() ? strJoin(sizes) : "...", "]");
}

/// A line for each element type and file.
static Lines describeWeights(const ox::Graph &graph) {
  std::map<std::string, std::pair<int64_t, double>> totals;
  for (const ox::Tensor &tensor : graph.initializer()) {
    std::string kind = DataType::nameOf(tensor.data_type());
    for (const ox::Entry &entry : tensor.external_data())
      kind += entry.key() == "location" ? " in " + entry.value() : "";
    auto &[count, elements] = totals[kind];
    ++count;
    elements += llvm::product_of(tensor.dims(), 1.0);
  }
  Lines lines;
  for (const auto &[kind, total] : totals)
    lines.push_back(strCat(kind, "  ", total.first,
                           total.first == 1 ? " tensor with " : " tensors with ", std::fixed,
                           std::setprecision(0), total.second, " elements"));
  return lines;
}

std::string describeModel(const Model &model) {
  const ox::Graph &graph = model.proto.graph();
  llvm::StringSet<> initialized;
  for (const ox::Tensor &tensor : graph.initializer())
    initialized.insert(tensor.name());
  Lines inputs, outputs, opsets;
  for (const ox::ValueInfo &input : graph.input())
    inputs.push_back(describePort(input) +
                     (initialized.contains(input.name()) ? ", optional" : ""));
  for (const ox::ValueInfo &output : graph.output())
    outputs.push_back(describePort(output));
  for (const ox::Opset &opset : model.proto.opset_import())
    opsets.push_back(
        strCat(opset.domain().empty() ? "ai.onnx" : opset.domain(), "  ", opset.version()));
  SupportSurvey survey(model);
  for (const ox::Node &node : graph.node())
    survey.add(node);
  std::string producer(strTrim(model.proto.producer_name() + " " + model.proto.producer_version()));
  return strCat("An ONNX model with ", graph.node_size(), " nodes and ",
                model.proto.functions_size(), " functions", producer.empty() ? "" : ", from ",
                producer, "\n", section("Opsets", opsets), section("Inputs", inputs),
                section("Outputs", outputs), section("Weights", describeWeights(graph)),
                survey.unsupported.describe());
}

} // namespace dtf::import::onnx
