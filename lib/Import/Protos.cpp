#include "Protos.h"

#include "dtf/Import/TensorFlow.h"

#include "llvm/ADT/StringExtras.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <bit>
#include <climits>

namespace dtf {

/// The first word of a text, past blank lines and `#` comments.
static llvm::StringRef firstWordOf(llvm::StringRef text) {
  for (text = text.ltrim(); text.starts_with("#"); text = text.ltrim())
    text = text.split('\n').second;
  return text.take_while([](char c) { return llvm::isAlpha(c) || c == '_'; });
}

static bool isTextGraph(llvm::StringRef contents) {
  return llvm::is_contained({"node", "library", "versions", "meta_info_def", "graph_def"},
                            firstWordOf(contents));
}

static bool isBinary(llvm::StringRef contents) {
  return llvm::any_of(contents.take_front(512),
                      [](unsigned char c) { return c < ' ' && !llvm::isSpace(c); });
}

bool looksLikeTensorFlow(llvm::StringRef contents) {
  return isBinary(contents) ? !contents.starts_with("ML\xEFR") : isTextGraph(contents);
}

namespace import {
namespace {

struct FirstError : google::protobuf::io::ErrorCollector {
  void AddError(int line, int column, const std::string &message) override {
    if (status.ok())
      status = invalidArgument("line ", line + 1, ", column ", column + 1, ": ", message);
  }

  Status status;
};

} // namespace

static bool hasNodes(const tf::GraphDef &graph) {
  return !graph.node().empty() && llvm::none_of(graph.node(), [](const tf::NodeDef &node) {
    return node.name().empty() || node.op().empty();
  });
}

Result<tf::GraphDef> parseGraph(std::string_view contents) {
  if (contents.size() > INT_MAX)
    return invalidArgument("a graph cannot be larger than 2 GiB");
  google::protobuf::LogSilencer quiet;
  FirstError errors;
  bool isText = !isBinary(contents) && isTextGraph(contents);
  auto parse = [&](google::protobuf::Message &message) {
    if (!isText)
      return message.ParseFromArray(contents.data(), static_cast<int>(contents.size()));
    google::protobuf::TextFormat::Parser parser;
    parser.AllowUnknownField(true);
    parser.SetRecursionLimit(100);
    parser.RecordErrorsTo(&errors);
    return parser.ParseFromString(std::string(contents), &message);
  };
  if (tf::GraphDef graph; parse(graph) && hasNodes(graph))
    return graph;
  if (tf::MetaGraphDef meta; parse(meta) && hasNodes(meta.graph_def()))
    return std::move(*meta.mutable_graph_def());
  DTF_TRY(errors.status);
  return invalidArgument(
      "not a GraphDef or a MetaGraphDef with nodes; it may be damaged or cut short");
}

Result<ElementType> decodeElementType(tf::DataType type) {
  static const std::map<tf::DataType, ElementType> elements = {
      {tf::DT_HALF, ElementType::F16},   {tf::DT_BFLOAT16, ElementType::BF16},
      {tf::DT_FLOAT, ElementType::F32},  {tf::DT_DOUBLE, ElementType::F64},
      {tf::DT_INT8, ElementType::I8},    {tf::DT_INT16, ElementType::I16},
      {tf::DT_INT32, ElementType::I32},  {tf::DT_INT64, ElementType::I64},
      {tf::DT_UINT8, ElementType::U8},   {tf::DT_UINT16, ElementType::U16},
      {tf::DT_UINT32, ElementType::U32}, {tf::DT_UINT64, ElementType::U64},
      {tf::DT_BOOL, ElementType::Bool},  {tf::DT_STRING, ElementType::String}};
  if (auto found = elements.find(type); found != elements.end())
    return found->second;
  return Status(StatusCode::Unimplemented, "the element type ",
                tf::DataType_IsValid(type) ? tf::DataType_Name(type) : std::to_string(type),
                " is not supported");
}

std::optional<Shape> decodeShape(const tf::TensorShapeProto &shape) {
  if (shape.unknown_rank())
    return std::nullopt;
  Shape dims;
  for (const tf::TensorShapeProto::Dim &dim : shape.dim())
    dims.push_back(std::max(dim.size(), kOpenDim));
  return dims;
}

template <typename T>
static const auto &listOf(const tf::TensorProto &tensor) {
  if constexpr (std::is_same_v<T, std::string>)
    return tensor.string_val();
  else if constexpr (std::is_same_v<T, float>)
    return tensor.float_val();
  else if constexpr (std::is_same_v<T, double>)
    return tensor.double_val();
  else if constexpr (std::is_same_v<T, bool>)
    return tensor.bool_val();
  else if constexpr (std::is_same_v<T, int64_t>)
    return tensor.int64_val();
  else if constexpr (std::is_same_v<T, uint64_t>)
    return tensor.uint64_val();
  else if constexpr (std::is_same_v<T, uint32_t>)
    return tensor.uint32_val();
  else if constexpr (std::is_integral_v<T>)
    return tensor.int_val();
  else
    return tensor.half_val();
}

Result<DecodedTensor> decodeTensor(const tf::TensorProto &tensor) {
  DTF_ASSIGN(ElementType element, decodeElementType(tensor.dtype()));
  Shape shape = decodeShape(tensor.tensor_shape()).value_or(Shape{kOpenDim});
  if (!checkedProduct(shape))
    return invalidArgument("a constant cannot have the shape ", formatShape(shape));
  if (!tensor.tensor_content().empty() && isPlain(element)) {
    DTF_ASSIGN(Tensor value, Tensor::fromBytes(element, shape, tensor.tensor_content()));
    return DecodedTensor{value, shape};
  }
  auto fromList = [&]<typename T>(const T &) -> Result<DecodedTensor> {
    const auto &list = listOf<T>(tensor);
    bool isSplat = list.size() <= 1 && product(shape) > 0;
    DTF_ASSIGN(Tensor value, Tensor::allocate(element, isSplat ? Shape() : shape));
    T item{};
    int index = 0;
    for (T &slot : value.values<T>()) {
      if (index < list.size()) {
        if constexpr (sizeof(T) == 2 && !std::is_integral_v<T>)
          item = std::bit_cast<T>(static_cast<uint16_t>(list[index++]));
        else
          item = static_cast<T>(list[index++]);
      }
      slot = item;
    }
    return DecodedTensor{value, shape};
  };
  return isPlain(element) ? visitPlain(element, fromList) : fromList(std::string());
}

} // namespace import
} // namespace dtf
