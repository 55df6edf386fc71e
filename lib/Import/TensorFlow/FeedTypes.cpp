#include "FeedTypes.h"

#include "Outputs.h"

#include "llvm/ADT/STLExtras.h"

namespace dtf::import::tensorflow {

static std::optional<tf::DataType> firstTypeAmong(const Node &node,
                                                  std::initializer_list<const char *> keys) {
  for (const char *key : keys)
    if (const tf::AttrValue *value = node.attribute(key); value && value->has_type())
      return value->type();
  return std::nullopt;
}

/// Nearly every op has it under one of a few names.
static std::optional<tf::DataType> typeOfFirstInput(const Node &node) {
  if (node.inputs.empty() ||
      llvm::is_contained({"Select", "SelectV2", "Fill", "OneHot", "Split", "Concat", "ScatterNd",
                          "SparseToDense", "DynamicStitch", "ParallelDynamicStitch",
                          "StridedSliceGrad", "AvgPoolGrad", "Conv2DBackpropInput",
                          "DepthwiseConv2dNativeBackpropInput"},
                         node.op()))
    return std::nullopt;
  return firstTypeAmong(node, {"SrcT", "Tparams", "T"});
}

std::optional<tf::DataType> FeedTypes::elementOf(const Edge &edge) {
  if (std::optional<tf::DataType> type = outputTypeOf(edge))
    return type;
  if (!toldByUsers) {
    toldByUsers.emplace();
    for (const Node &user : graph.nodes())
      if (std::optional<tf::DataType> type = typeOfFirstInput(user))
        toldByUsers->try_emplace(user.inputs.front(), *type);
  }
  if (auto found = toldByUsers->find(edge); found != toldByUsers->end())
    return found->second;
  return edge.index == 0 ? firstTypeAmong(*edge.node, {"dtype", "out_type", "T"}) : std::nullopt;
}

std::optional<Shape> declaredShapeOf(const Edge &edge, int producer) {
  const Node &node = *edge.node;
  if (const tf::AttrValue *shape = node.attribute("shape");
      edge.index == 0 && shape && shape->has_shape()) {
    // Before this version, no dimensions meant any shape.
    constexpr int firstWithScalars = 22;
    bool isAmbiguous =
        isPlaceholder(node) && producer < firstWithScalars && shape->shape().dim().empty();
    return isAmbiguous ? std::nullopt : decodeShape(shape->shape());
  }
  if (const tf::AttrValue *value = node.attribute("value"); value && value->has_tensor())
    return decodeShape(value->tensor().tensor_shape());
  // The first is an input pipeline's, and python/dtf/_callbacks.py writes the last.
  for (const char *key : {"output_shapes", "_output_shapes", "_dtf_set_shapes"})
    if (const tf::AttrValue *shapes = node.attribute(key);
        shapes && edge.index >= 0 && edge.index < shapes->list().shape_size())
      if (std::optional<Shape> shape = decodeShape(shapes->list().shape(edge.index)))
        return shape;
  return std::nullopt;
}

} // namespace dtf::import::tensorflow
