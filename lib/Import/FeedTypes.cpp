#include "FeedTypes.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace dtf::import {

static bool isOneOf(const Node &node, llvm::StringRef ops) {
  return llvm::is_contained(llvm::split(ops, ' '), node.op());
}

static std::optional<tf::DataType> firstTypeAmong(const Node &node,
                                                  std::initializer_list<const char *> keys) {
  for (const char *key : keys)
    if (const tf::AttrValue *value = node.attribute(key); value && value->has_type())
      return value->type();
  return std::nullopt;
}

/// A parser's dense tensors come after three for each sparse one.
static int positionInList(const Edge &edge) {
  const tf::AttrValue *sparse = edge.node->attribute("sparse_types");
  return edge.index - (sparse ? 3 * sparse->list().type_size() : 0);
}

const tf::TensorShapeProto *listedShapeOf(const Edge &edge) {
  const tf::AttrValue *shapes = edge.node->attribute("output_shapes");
  return shapes && edge.index >= 0 && edge.index < shapes->list().shape_size()
             ? &shapes->list().shape(edge.index)
             : nullptr;
}

std::optional<tf::DataType> producedElementOf(const Edge &edge) {
  const Node &node = *edge.node;
  if (isOneOf(node, "Equal NotEqual Less LessEqual Greater GreaterEqual IsNan IsInf IsFinite "
                    "LogicalAnd LogicalOr LogicalNot All Any InTopK InTopKV2 LoopCond"))
    return tf::DT_BOOL;
  if (isOneOf(node, "Mfcc AudioSpectrogram DecodeWav ResizeBilinear ResizeBicubic ResizeArea"))
    return edge.index == 0 ? tf::DT_FLOAT : tf::DT_INT32;
  if (isOneOf(node, "DecodeJpeg DecodePng DecodeBmp DecodeGif DecodeImage"))
    return firstTypeAmong(node, {"dtype"}).value_or(tf::DT_UINT8);
  if (isOneOf(node, "AsString StringJoin ReadFile"))
    return tf::DT_STRING;
  if (isOneOf(node, "Where ArgMax ArgMin"))
    return firstTypeAmong(node, {"output_type"}).value_or(tf::DT_INT64);
  if (isOneOf(node, "Shape ShapeN Size Rank") ||
      (edge.index > 0 && isOneOf(node, "Merge TopK TopKV2 Unique UniqueWithCounts ListDiff")))
    return firstTypeAmong(node, {"out_type", "out_idx", "index_type"}).value_or(tf::DT_INT32);
  for (const char *key :
       {"output_types", "component_types", "Tdense", "OUT_TYPE", "dtypes", "Tout", "T"})
    if (const tf::AttrValue *types = node.attribute(key);
        types && positionInList(edge) >= 0 && positionInList(edge) < types->list().type_size())
      return types->list().type(positionInList(edge));
  return firstTypeAmong(node, {"dtype", "DstT", "out_type", "output_type", "Tout", "Tparams", "T",
                               "Tidx", "element_dtype", "elem_type"});
}

std::optional<tf::DataType> elementOf(const Graph &graph, const Edge &edge) {
  if (std::optional<tf::DataType> type = producedElementOf(edge))
    return type;
  // Nearly every op has the type of its first input under one of these names.
  for (const Node &user : graph.nodes())
    if (!user.inputs.empty() && user.inputs.front() == edge &&
        !isOneOf(
            user,
            "Select SelectV2 Fill OneHot Split Concat ScatterNd RandomUniform Conv2DBackpropInput"))
      if (std::optional<tf::DataType> type = firstTypeAmong(user, {"SrcT", "Tparams", "T"}))
        return type;
  return std::nullopt;
}

} // namespace dtf::import
