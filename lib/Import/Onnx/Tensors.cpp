#include "Tensors.h"

#include "dtf/Support/FileLog.h"
#include "dtf/Support/Files.h"

#include <filesystem>

using namespace mlir;

namespace dtf::import::onnx {

namespace fs = std::filesystem;

Result<DataType> DataType::decode(int64_t number) {
  using enum ElementType;
  static const std::map<int64_t, DataType> types{
      {ox::Tensor::FLOAT, {F32}},     {ox::Tensor::DOUBLE, {F64}},    {ox::Tensor::FLOAT16, {F16}},
      {ox::Tensor::BFLOAT16, {BF16}}, {ox::Tensor::INT8, {I8}},       {ox::Tensor::INT16, {I16}},
      {ox::Tensor::INT32, {I32}},     {ox::Tensor::INT64, {I64}},     {ox::Tensor::UINT8, {U8}},
      {ox::Tensor::UINT16, {U16}},    {ox::Tensor::UINT32, {U32}},    {ox::Tensor::UINT64, {U64}},
      {ox::Tensor::BOOL, {Bool}},     {ox::Tensor::STRING, {String}}, {ox::Tensor::INT4, {I8, 4}},
      {ox::Tensor::UINT4, {U8, 4}},   {ox::Tensor::INT2, {I8, 2}},    {ox::Tensor::UINT2, {U8, 2}}};
  if (auto found = types.find(number); found != types.end())
    return found->second;
  bool isNamed =
      number == static_cast<int>(number) && ox::Tensor::DataType_IsValid(static_cast<int>(number));
  return unimplemented("the element type ",
                       isNamed ? ox::Tensor::DataType_Name(static_cast<int>(number))
                               : strCat(number),
                       " is not supported");
}

std::string DataType::nameOf(int64_t number) {
  if (Result<DataType> type = decode(number); type.ok() && type->narrowBits == 0)
    return strCat(type->element);
  return ox::Tensor::DataType_IsValid(static_cast<int>(number))
             ? ox::Tensor::DataType_Name(static_cast<int>(number))
             : "?";
}

const ox::Type::OfTensor *tensorTypeIn(const ox::ValueInfo &info) {
  const ox::Type &type =
      info.type().has_optional_type() ? info.type().optional_type().elem_type() : info.type();
  return type.has_tensor_type() ? &type.tensor_type() : nullptr;
}

std::string sizeNameIn(const ox::Type::Dimension &dimension) {
  // Converters write these for any size that they do not know.
  static constexpr std::array placeholders{"?", "*", "-1", "None", "none", "unknown", "dynamic"};
  return llvm::is_contained(placeholders, dimension.dim_param()) ? "" : dimension.dim_param();
}

static Status wrongSize(uint64_t count, const char *unit, RankedTensorType type) {
  return Status(StatusCode::DataLoss, "it has ", count, " ", unit, ", which do not fit ",
                toTensorType(type).str());
}

static Result<ElementsAttr> denseFrom(std::string bytes, RankedTensorType type) {
  TensorType plain = toTensorType(type);
  if (std::cmp_not_equal(bytes.size(), knownBytesOf(type)))
    return wrongSize(bytes.size(), "bytes", type);
  if (plain.element == ElementType::Bool)
    std::ranges::replace_if(bytes, std::identity(), 1);
  DTF_ASSIGN(Tensor tensor, Tensor::fromBytes(plain.element, plain.dims, bytes));
  return ElementsAttr(fromTensor(type.getContext(), tensor));
}

static Result<ElementsAttr> readRange(const SourceFile &source, LargeConstants &constants,
                                      ByteRange range, RankedTensorType type) {
  if (std::cmp_not_equal(range.size, knownBytesOf(type)))
    return wrongSize(range.size, "bytes", type);
  if (range.size >= kMinParameterBytes && !type.getElementType().isInteger(1))
    return constants.at(range.offset, type);
  std::string bytes(range.size, '\0');
  DTF_TRY(source.read(range, bytes.data()));
  return denseFrom(std::move(bytes), type);
}

/// Each number holds one element in its lowest bytes.
template <typename T>
static std::string lowBytesOf(const google::protobuf::RepeatedField<T> &numbers, size_t width) {
  std::string bytes;
  for (const T &number : numbers)
    bytes.append(reinterpret_cast<const char *>(&number), std::min(width, sizeof(T)));
  return bytes;
}

Result<ElementsAttr> TensorReader::readStored(const ox::Tensor &tensor, RankedTensorType type) {
  if (isa<StringType>(type.getElementType())) {
    if (tensor.string_data_size() != type.getNumElements())
      return wrongSize(tensor.string_data_size(), "strings", type);
    return ElementsAttr(
        DenseStringElementsAttr::get(type, llvm::to_vector_of<StringRef>(tensor.string_data())));
  }
  if (tensor.data_location() == 1)
    return readExternal(tensor, type);
  for (std::string_view field : {std::string_view(tensor.raw_data()), bytesOf(tensor.float_data()),
                                 bytesOf(tensor.double_data())}) {
    if (field.empty())
      continue;
    if (std::optional<ByteRange> range = model.reader.rangeOf(field))
      return readRange(model.source, ownFile, *range, type);
    DTF_ASSIGN(std::string bytes, model.reader.restore(field));
    return denseFrom(std::move(bytes), type);
  }
  size_t width = sizeOf(toElementType(type.getElementType()));
  return denseFrom(lowBytesOf(tensor.int32_data(), width) + lowBytesOf(tensor.int64_data(), width) +
                       lowBytesOf(tensor.uint64_data(), width),
                   type);
}

static bool isWithin(const fs::path &path, const fs::path &folder) {
  fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

Result<TensorReader::DataFile *> TensorReader::open(const std::string &location) {
  if (auto found = dataFiles.find(location); found != dataFiles.end())
    return &found->second;
  const std::string &modelPath = model.source.path;
  if (!isRegularFile(modelPath))
    return invalidArgument("its data is in the file '", location,
                           "', so the model must be given by its path");
  std::error_code error;
  fs::path folder = fs::canonical(fs::absolute(modelPath).parent_path(), error);
  fs::path given = (folder / location).lexically_normal();
  Status escape(StatusCode::InvalidArgument, "its data is in '", location,
                "', which is outside the model's folder");
  if (StringRef(location).contains('\0') || fs::path(location).is_absolute() ||
      !isWithin(given, folder))
    return escape;
  fs::path real = fs::canonical(given, error);
  if (error)
    return fileFailure("read", given.string(), error.value())
        .within("its data is in a file that must lie beside the model");
  // A model hub's cache links both the model and its data into one folder of blobs.
  if (!isWithin(real, folder) &&
      real.parent_path() != fs::canonical(modelPath, error).parent_path())
    return escape;
  if (!isRegularFile(real))
    return invalidArgument("its data is in '", location, "', which is not a file");
  DTF_ASSIGN(InputFile file, InputFile::open(real));
  FileLog::noteUse(given);
  SourceFile source{.path = real, .stored = std::make_shared<InputFile>(std::move(file))};
  return &dataFiles.try_emplace(location, std::move(source)).first->second;
}

Result<ElementsAttr> TensorReader::readExternal(const ox::Tensor &tensor, RankedTensorType type) {
  std::map<std::string, std::string> keys{{"offset", "0"}, {"length", strCat(knownBytesOf(type))}};
  for (const ox::Entry &entry : tensor.external_data())
    keys[entry.key()] = entry.value();
  std::optional<int64_t> offset = parseInteger(keys["offset"]),
                         length = parseInteger(keys["length"]);
  if (offset < 0 || length < 0)
    return Status(StatusCode::DataLoss, "its data has the offset '", keys["offset"],
                  "' and the length '", keys["length"], "'");
  DTF_ASSIGN(DataFile * file, open(keys["location"]));
  ByteRange range{static_cast<uint64_t>(*offset), static_cast<uint64_t>(*length)};
  if (range.offset + range.size > file->source.size())
    return Status(StatusCode::DataLoss, "its data ends at byte ", range.offset + range.size,
                  " of '", keys["location"], "', which has only ", file->source.size());
  return readRange(file->source, file->constants, range, type);
}

/// ONNX packs narrow integers without a gap between rows.
static Expr unpacked(Expr bytes, DataType type, const Shape &shape) {
  ExprBuilder &builder = bytes.builder();
  Expr numbers = unpackBits(bytes, type.narrowBits)
                     .sliceAlong(0, builder.integer(0), builder.integer(product(shape)))
                     .to(fromElementType(builder.getContext(), type.element));
  if (int sign = 1 << (type.narrowBits - 1); type.element == ElementType::I8)
    numbers = apply<XorOp>(numbers, sign) - sign;
  return numbers.reshape(
      llvm::map_to_vector(shape, [&](int64_t size) { return builder.integer(size); }));
}

Expr TensorReader::read(ExprBuilder &builder, const ox::Tensor &tensor) {
  Result<DataType> type = DataType::decode(tensor.data_type());
  Shape shape(tensor.dims().begin(), tensor.dims().end());
  std::optional<int64_t> count = checkedProduct(shape);
  if (!type.ok() || !count)
    builder.fail(type.ok()
                     ? invalidArgument("[", strJoin(shape, ", ", 8), "] is not a possible shape")
                     : type.status());
  TensorType stored{type->element, shape};
  if (type->narrowBits > 0)
    stored = {ElementType::U8, {llvm::divideCeilSigned(*count * type->narrowBits, 8)}};
  Result<ElementsAttr> value = readStored(tensor, fromTensorType(builder.getContext(), stored));
  if (!value.ok())
    builder.fail(value.status());
  Expr constant = builder.constant(*value);
  return type->narrowBits > 0 ? unpacked(constant, *type, shape) : constant;
}

Expr TensorReader::read(ExprBuilder &builder, const ox::SparseTensor &tensor) {
  Expr values = read(builder, tensor.values()), indices = read(builder, tensor.indices());
  Shape sizes(tensor.dims().begin(), tensor.dims().end());
  std::optional<int64_t> count = checkedProduct(sizes);
  if (!count)
    builder.fail("[", strJoin(sizes, ", ", 8), "] is not a possible shape");
  if (indices.rank() == 2) {
    Exprs strides;
    for (size_t axis = 0; axis < sizes.size(); ++axis)
      strides.push_back(builder.integer(product(std::span(sizes).subspan(axis + 1))));
    indices = (indices * builder.pack(strides, indices.element())).reduce(Reduction::Sum, 1);
  }
  return values.like(0)
      .broadcast(builder.integer(*count))
      .scatter(Combining::Replace, indices, values)
      .reshape(llvm::map_to_vector(sizes, [&](int64_t size) { return builder.integer(size); }));
}

} // namespace dtf::import::onnx
