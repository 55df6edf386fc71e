#include "Descriptor.h"

#include "Handles.h"

#include <algorithm>

namespace standin {
namespace {

using Name = Descriptor::Name;

struct OperationNames {
  cudnnBackendDescriptorType_t type;
  std::array<Name, 3> tensors;
  Name convolution, alpha, beta;
};

#define NAME(suffix) CUDNN_ATTR_OPERATION_CONVOLUTION_##suffix
/// In the order of `Convolution::Kind`.
constexpr std::array<OperationNames, 3> kOperations = {{
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     {NAME(BWD_DATA_DX), NAME(BWD_DATA_W), NAME(BWD_DATA_DY)},
     NAME(BWD_DATA_CONV_DESC),
     NAME(BWD_DATA_ALPHA),
     NAME(BWD_DATA_BETA)},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     {NAME(BWD_FILTER_X), NAME(BWD_FILTER_DW), NAME(BWD_FILTER_DY)},
     NAME(BWD_FILTER_CONV_DESC),
     NAME(BWD_FILTER_ALPHA),
     NAME(BWD_FILTER_BETA)},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     {NAME(FORWARD_X), NAME(FORWARD_W), NAME(FORWARD_Y)},
     NAME(FORWARD_CONV_DESC),
     NAME(FORWARD_ALPHA),
     NAME(FORWARD_BETA)},
}};
#undef NAME

const OperationNames *namesOf(cudnnBackendDescriptorType_t type) {
  const auto *found = std::ranges::find(kOperations, type, &OperationNames::type);
  return found == kOperations.end() ? nullptr : found;
}

/// An attribute that may be set.
struct Field {
  Name name;
  /// Where this is a float, a double will do too.
  cudnnBackendAttributeType_t type;
  bool isList = false, isOptional = false;
};

/// The real library has defaults for some that are required here, but does not promise them.
std::vector<Field> fieldsOf(cudnnBackendDescriptorType_t type) {
  constexpr auto integer = CUDNN_TYPE_INT64, descriptor = CUDNN_TYPE_BACKEND_DESCRIPTOR;
  if (const OperationNames *names = namesOf(type))
    return {{names->tensors[0], descriptor},  {names->tensors[1], descriptor},
            {names->tensors[2], descriptor},  {names->convolution, descriptor},
            {names->alpha, CUDNN_TYPE_FLOAT}, {names->beta, CUDNN_TYPE_FLOAT}};
  switch (type) {
  case CUDNN_BACKEND_TENSOR_DESCRIPTOR:
    return {{CUDNN_ATTR_TENSOR_UNIQUE_ID, integer},
            {CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE},
            {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, integer},
            {CUDNN_ATTR_TENSOR_DIMENSIONS, integer, true},
            {CUDNN_ATTR_TENSOR_STRIDES, integer, true},
            {CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, false, true}};
  case CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR:
    return {{CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE},
            {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE},
            {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, integer},
            {CUDNN_ATTR_CONVOLUTION_DILATIONS, integer, true},
            {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, integer, true},
            {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, integer, true},
            {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, integer, true}};
  case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR:
    return {{CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE},
            {CUDNN_ATTR_OPERATIONGRAPH_OPS, descriptor}};
  case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR:
    return {{CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, descriptor},
            {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE}};
  case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR:
    return {{CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE},
            {CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, descriptor}};
  case CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR:
    return {{CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, integer, true},
            {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, true},
            {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, false, true}};
  case CUDNN_BACKEND_ENGINECFG_DESCRIPTOR:
  case CUDNN_BACKEND_ENGINE_DESCRIPTOR:
    return {};
  default:
    throw DnnFault(CUDNN_STATUS_NOT_SUPPORTED, "the stand-in does not know descriptor type ", type);
  }
}

size_t sizeOf(cudnnBackendAttributeType_t type) {
  if (type == CUDNN_TYPE_BOOLEAN)
    return 1;
  bool isWide = type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_DOUBLE ||
                type == CUDNN_TYPE_HANDLE || type == CUDNN_TYPE_VOID_PTR ||
                type == CUDNN_TYPE_BACKEND_DESCRIPTOR;
  return isWide ? 8 : 4;
}

void checkType(Name name, cudnnBackendAttributeType_t given, cudnnBackendAttributeType_t own) {
  if (given != own)
    throw DnnFault(CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE, "attribute ", name, " has type ", own,
                   ", not ", given);
}

template <size_t count>
std::array<int64_t, count> exactly(const std::vector<int64_t> &list) {
  if (list.size() != count)
    throw DnnFault(CUDNN_STATUS_NOT_SUPPORTED,
                   "the stand-in knows only 2-D convolutions of 4-D tensors");
  std::array<int64_t, count> elements{};
  std::ranges::copy(list, elements.begin());
  return elements;
}

} // namespace

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) : type(type) { fieldsOf(type); }

const Descriptor &Descriptor::as(cudnnBackendDescriptorType_t wanted) const {
  require(type == wanted, "a descriptor has type ", type, ", but should have ", wanted);
  require(isFinal, "a descriptor of type ", type, " was not finalized before its use");
  return *this;
}

void Descriptor::set(Name name, cudnnBackendAttributeType_t given, int64_t count,
                     const void *elements) {
  require(!isFinal, "the descriptor is finalized");
  std::vector<Field> fields = fieldsOf(type);
  auto field = std::ranges::find(fields, name, &Field::name);
  require(field != fields.end(), "the stand-in cannot set attribute ", name, " of type ", type);
  checkType(name, given == CUDNN_TYPE_DOUBLE ? CUDNN_TYPE_FLOAT : given, field->type);
  require(elements && (count == 1 || (field->isList && count > 1)), "attribute ", name,
          " is null, or cannot have ", count, " elements");
  const auto *bytes = static_cast<const std::byte *>(elements);
  Attribute attribute{given, count, {bytes, bytes + (count * sizeOf(given))}};
  if (given == CUDNN_TYPE_BACKEND_DESCRIPTOR)
    attribute.part = std::make_shared<Descriptor>(
        live<Descriptor>(*static_cast<const cudnnBackendDescriptor_t *>(elements)));
  attributes[name] = std::move(attribute);
}

void Descriptor::finalizeTensor() const {
  auto sizes = list<int64_t>(CUDNN_ATTR_TENSOR_DIMENSIONS);
  auto strides = list<int64_t>(CUDNN_ATTR_TENSOR_STRIDES);
  require(sizes.size() == strides.size() && sizes.size() <= CUDNN_DIM_MAX, "the tensor has ",
          sizes.size(), " sizes and ", strides.size(), " strides");
  require(std::ranges::min(sizes) >= 0 && std::ranges::min(strides) >= 0,
          "a size or a stride is negative");
  auto alignment = one<int64_t>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT);
  Tensor typed{.type = one<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE)};
  require(alignment > 0 && alignment % typed.element().bytes() == 0, "an alignment of ", alignment,
          " does not suit the type");
}

Tensor Descriptor::tensor() const {
  as(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  require(!attributes.contains(CUDNN_ATTR_TENSOR_IS_VIRTUAL) ||
              !one<uint8_t>(CUDNN_ATTR_TENSOR_IS_VIRTUAL),
          "a graph of one operation can have no virtual tensor");
  return {one<int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID), one<int64_t>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT),
          one<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE),
          exactly<4>(list<int64_t>(CUDNN_ATTR_TENSOR_DIMENSIONS)),
          exactly<4>(list<int64_t>(CUDNN_ATTR_TENSOR_STRIDES))};
}

void Descriptor::finalizeConvolution() const {
  auto check = [&](Name name, int64_t least) {
    auto values = list<int64_t>(name);
    require(std::ssize(values) == one<int64_t>(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS) &&
                std::ranges::min(values) >= least,
            "attribute ", name, " needs a value of at least ", least, " for each spatial axis");
  };
  check(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, 1);
  check(CUDNN_ATTR_CONVOLUTION_DILATIONS, 1);
  check(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, 0);
  check(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, 0);
  if (one<int>(CUDNN_ATTR_CONVOLUTION_CONV_MODE) != CUDNN_CROSS_CORRELATION)
    throw DnnFault(CUDNN_STATUS_NOT_SUPPORTED, "the stand-in knows only cross-correlation");
}

void Descriptor::finalizeOperation() {
  const OperationNames &names = *namesOf(type);
  const Descriptor &window = part(names.convolution).as(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  auto pair = [&](Name name) { return exactly<2>(window.list<int64_t>(name)); };
  auto scale = [&](Name name) {
    return attributes.at(name).type == CUDNN_TYPE_DOUBLE ? one<double>(name) : one<float>(name);
  };
  convolution = {static_cast<Convolution::Kind>(&names - kOperations.data()),
                 {part(names.tensors[0]).tensor(), part(names.tensors[1]).tensor(),
                  part(names.tensors[2]).tensor()},
                 window.one<cudnnDataType_t>(CUDNN_ATTR_CONVOLUTION_COMP_TYPE),
                 pair(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES),
                 pair(CUDNN_ATTR_CONVOLUTION_DILATIONS),
                 pair(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS),
                 pair(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS),
                 scale(names.alpha),
                 scale(names.beta)};
  convolution.check();
}

void Descriptor::finalizeGraph() {
  context = own<DnnHandle>(one<cudnnHandle_t>(CUDNN_ATTR_OPERATIONGRAPH_HANDLE)).context;
  const Descriptor &operation = part(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  require(namesOf(operation.type) && operation.isFinal, "the graph needs a finalized operation");
  convolution = operation.convolution;
  const auto &[x, w, y] = convolution.tensors;
  require(x.id != w.id && x.id != y.id && w.id != y.id, "two tensors have the same id");
}

void Descriptor::finalizePlan() {
  context = own<DnnHandle>(one<cudnnHandle_t>(CUDNN_ATTR_EXECUTION_PLAN_HANDLE)).context;
  const Descriptor &config =
      part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).as(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  require(config.context == context, "the engine is for another device");
  // It may load a module.
  requireNoStrictCapture();
  if (config.engine == Engine::Unplannable)
    throw DnnFault(CUDNN_STATUS_NOT_SUPPORTED_SHARED_MEMORY_INSUFFICIENT);
  convolution = config.convolution;
  engine = config.engine;
}

void Descriptor::finalize() {
  require(!isFinal, "the descriptor is finalized already");
  std::vector<Field> fields = fieldsOf(type);
  require(!fields.empty(), "the stand-in's engines come only from the heuristic");
  for (const Field &field : fields)
    require(field.isOptional || attributes.contains(field.name), "attribute ", field.name,
            " has not been set");
  switch (type) {
  case CUDNN_BACKEND_TENSOR_DESCRIPTOR:
    finalizeTensor();
    break;
  case CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR:
    finalizeConvolution();
    break;
  case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR:
    finalizeGraph();
    break;
  case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR: {
    const Descriptor &graph =
        part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH).as(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    require(one<unsigned>(CUDNN_ATTR_ENGINEHEUR_MODE) < CUDNN_HEUR_MODES_COUNT, "a bad mode");
    convolution = graph.convolution;
    context = graph.context;
    break;
  }
  case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR:
    finalizePlan();
    break;
  case CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR:
    require(attributes.at(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS).count ==
                attributes.at(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).count,
            "the numbers of ids and of pointers differ");
    break;
  default:
    finalizeOperation();
  }
  isFinal = true;
}

void Descriptor::fill(cudnnBackendDescriptor_t handle, cudnnBackendDescriptorType_t wanted,
                      Engine chosen) const {
  auto &target = live<Descriptor>(handle);
  require(target.type == wanted, "the descriptor to fill has type ", target.type, ", not ", wanted);
  target.convolution = convolution;
  target.context = context;
  target.engine = chosen;
  target.isFinal = true;
}

int64_t Descriptor::getResults(int64_t room, const cudnnBackendDescriptor_t *configs) const {
  std::vector<Engine> engines =
      convolution.engines(one<cudnnBackendHeurMode_t>(CUDNN_ATTR_ENGINEHEUR_MODE));
  // The real count includes engines that turn out not to apply, even if none does.
  if (!configs)
    return std::ssize(engines) + 2;
  int64_t count = std::min(room, std::ssize(engines));
  for (int64_t i = 0; i < count; ++i)
    fill(configs[i], CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, engines[i]);
  return count;
}

int64_t Descriptor::get(Name name, cudnnBackendAttributeType_t wanted, int64_t room,
                        void *elements) const {
  if (!isFinal)
    throw DnnFault(CUDNN_STATUS_NOT_INITIALIZED, "the descriptor is not finalized");
  require(room >= 0, "the count is negative");
  auto is = [&](Name candidate, cudnnBackendDescriptorType_t owner,
                cudnnBackendAttributeType_t own) {
    if (name != candidate || type != owner)
      return false;
    checkType(name, wanted, own);
    return true;
  };
  auto give = [&](const void *values, int64_t count) {
    if (!elements || room == 0 || count == 0)
      return count;
    std::memcpy(elements, values, std::min(room, count) * sizeOf(wanted));
    return std::min(room, count);
  };
  const auto *handles = static_cast<const cudnnBackendDescriptor_t *>(elements);

  if (is(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
         CUDNN_TYPE_BACKEND_DESCRIPTOR))
    return getResults(room, handles);
  if (is(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
         CUDNN_TYPE_BACKEND_DESCRIPTOR)) {
    require(handles && room == 1, "there must be one descriptor to fill");
    fill(*handles, CUDNN_BACKEND_ENGINE_DESCRIPTOR, engine);
    return 1;
  }
  if (is(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_BACKEND_ENGINE_DESCRIPTOR,
         CUDNN_TYPE_NUMERICAL_NOTE)) {
    std::vector<cudnnBackendNumericalNote_t> notes = convolution.notesOf(engine);
    return give(notes.data(), std::ssize(notes));
  }
  if (is(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_BACKEND_ENGINE_DESCRIPTOR,
         CUDNN_TYPE_BEHAVIOR_NOTE))
    return 0;
  if (is(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
         CUDNN_TYPE_INT64))
    return give(&kDnnWorkspaceBytes, 1);

  auto found = attributes.find(name);
  require(found != attributes.end() && !found->second.part, "the stand-in cannot get attribute ",
          name, " of type ", type);
  checkType(name, wanted, found->second.type);
  return give(found->second.bytes.data(), found->second.count);
}

} // namespace standin
