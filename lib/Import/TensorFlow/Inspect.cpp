// What a user needs to know of a file in order to run it.

#include "Inspect.h"

#include "../Common/Reports.h"
#include "Models/SavedNames.h"
#include "Models/Selection.h"
#include "Outputs.h"
#include "Protos.h"
#include "Unsupported.h"

namespace dtf::import::tensorflow {
namespace {

std::string typeText(std::optional<tf::DataType> type, const tf::TensorShapeProto *shape) {
  Result<ElementType> element = decodeElementType(type.value_or(tf::DT_INVALID));
  std::optional<Shape> dims = shape ? decodeShape(*shape) : std::nullopt;
  std::string name =
      element.ok() ? strCat(*element) : tf::DataType_Name(type.value_or(tf::DT_INVALID));
  return (type ? name : "?") + (dims ? formatShape(*dims) : "[...]");
}

std::string typeText(const Node &node) {
  const tf::AttrValue *shape = node.attribute("shape");
  const tf::AttrValue *listed = node.attribute("_output_shapes");
  const tf::TensorShapeProto *known =
      listed && listed->list().shape_size() > 0 ? &listed->list().shape(0) : nullptr;
  const tf::AttrValue *held = node.op() == "VarHandleOp" ? node.attribute("dtype") : nullptr;
  return typeText(held ? held->type() : outputTypeOf({&node, 0}),
                  shape && shape->has_shape() ? &shape->shape() : known);
}

bool opStartsWith(const Node &node, std::initializer_list<llvm::StringRef> prefixes) {
  return llvm::any_of(prefixes, [&](llvm::StringRef prefix) {
    return llvm::StringRef(node.op()).starts_with(prefix);
  });
}

/// Whether it belongs to a saver, to a gradient or to a variable's own nodes.
bool isHousekeeping(const Node &node) {
  llvm::StringRef name = node.name();
  return name.starts_with("save/") || name.starts_with("save_") || name == "saver_filename" ||
         name.contains("gradients/") || name.contains("/Initializer/") || name.ends_with("/read") ||
         name.ends_with("/Read/ReadVariableOp") || name.ends_with("/Assign") ||
         name.contains("IsInitialized") || name.starts_with("report_uninitialized");
}

class Inspection {
public:
  explicit Inspection(Model &model) : model(model), savedNames(findSavedNames(model)) {}

  std::string text() const {
    constexpr std::array kinds{"GraphDef", "MetaGraphDef", "SavedModel"};
    std::string all =
        strCat("A ", kinds[static_cast<size_t>(model.container)], " with ",
               model.graph->nodes().size(), " nodes and ", model.def().library().function_size(),
               " functions, from graph version ", model.def().versions().producer(), "\n");
    Lines inputs, outputs, targets, variables;
    sortNodes(inputs, outputs, targets, variables);
    return all + section("Inputs", inputs) + section("Likely outputs", outputs) +
           section("Likely targets", targets) + section("Signatures", signatures()) +
           section("Variables", variables) + section("Devices", devices()) +
           unsupported().describe();
  }

private:
  void sortNodes(Lines &inputs, Lines &outputs, Lines &targets, Lines &variables) const {
    std::set<const Node *> consumed;
    for (const Node &node : model.graph->nodes()) {
      // A value that is only trained on or summarized is still an output, as a loss is.
      if (isHousekeeping(node) || opStartsWith(node, {"ScalarSummary", "HistogramSummary"}))
        continue;
      for (const Edge &edge : node.inputs)
        consumed.insert(edge.node);
      consumed.insert(node.controls.begin(), node.controls.end());
    }
    for (const Node &node : model.graph->nodes()) {
      bool isInput = opStartsWith(node, {"Placeholder"});
      bool isEnd = !consumed.contains(&node) &&
                   !opStartsWith(node, {"Const", "ReadVariableOp", "LookupTableExport"});
      if (opStartsWith(node, {"VarHandleOp", "VariableV2"}) || node.op() == "Variable")
        variables.push_back(describeVariable(node));
      else if (isHousekeeping(node) || (!isInput && !isEnd))
        continue;
      else if (isInput)
        inputs.push_back(
            strCat(node.name(), "  ", typeText(node), node.inputs.empty() ? "" : ", optional"));
      else if (opStartsWith(node, {"NoOp", "Assign", "Apply", "ResourceApply", "QueueEnqueue",
                                   "QueueClose", "LookupTableInsert", "LookupTableImport"}))
        targets.push_back(strCat(node.name(), "  ", node.op()));
      else
        outputs.push_back(strCat(node.name(), "  ", node.op(), "  ", typeText(node)));
    }
  }

  std::string describeVariable(const Node &node) const {
    std::string line = strCat(node.name(), "  ", typeText(node));
    if (auto saved = savedNames.find(&node);
        saved != savedNames.end() && saved->second.name != node.name())
      line += strCat("  saved as ", saved->second.name,
                     saved->second.part.empty() ? "" : ", part " + saved->second.part);
    return line;
  }

  Lines signatures() const {
    Lines lines;
    for (const auto &[name, signature] : signaturesOf(model)) {
      lines.push_back(name);
      for (auto [flag, ports] :
           {std::pair("feed ", &signature->inputs()), {"fetch", &signature->outputs()}}) {
        size_t first = lines.size();
        for (const auto &[key, info] : *ports)
          lines.push_back(strCat("  ", flag, " ", key, "  ",
                                 typeText(info.dtype(), &info.tensor_shape()), "  ", info.name()));
        llvm::sort(llvm::drop_begin(lines, first));
      }
    }
    return lines;
  }

  Lines devices() const {
    std::map<std::string, std::vector<std::string>> pinned;
    for (const Node &node : model.graph->nodes())
      if (!node.def->device().empty())
        pinned[node.def->device()].push_back(node.name());
    Lines lines;
    for (const auto &[device, nodes] : pinned)
      lines.push_back(countNodes(device, nodes.size(), nodes.front()));
    return lines;
  }

  UnsupportedOps unsupported() const {
    std::set<std::string> functions;
    for (const tf::FunctionDef &function : model.def().library().function())
      functions.insert(function.signature().name());
    UnsupportedOps found;
    auto survey = [&](const auto &defs, llvm::StringRef function) {
      for (const tf::NodeDef &def : defs)
        if (!isSupported({&def}) && !functions.contains(def.op()))
          found.add(def.op(), def.name(), function);
    };
    survey(model.def().node(), "");
    for (const tf::FunctionDef &function : model.def().library().function())
      survey(function.node_def(), function.signature().name());
    return found;
  }

  const Model &model;
  SavedNames savedNames;
};

} // namespace

std::string describeModel(Model &model) { return Inspection(model).text(); }

} // namespace dtf::import::tensorflow
