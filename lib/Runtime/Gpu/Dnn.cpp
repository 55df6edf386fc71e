#include "Dnn.h"

#include "dtf/Support/GpuAbi.h"

#include <ranges>

namespace dtf::gpu {

using Descriptor = DnnApi::Descriptor;

static constexpr size_t kMaxDnnPlans = 4096;
static constexpr int64_t kImageId = 1, kFilterId = 2, kOutputId = 3;

static Status explainDnnError(const char *function, int result) {
  return Status(StatusCode::Internal, function, " failed with status ", result);
}

DnnApi::DnnApi() : library(placesOfLibrary({"libcudnn.so.9"}), explainDnnError) {}

Descriptors::~Descriptors() {
  for (Descriptor descriptor : std::views::reverse(all))
    api.destroyDescriptor.raw(descriptor);
}

Result<Descriptor> Descriptors::blank(int kind) {
  Descriptor descriptor = nullptr;
  DTF_TRY(api.createDescriptor(kind, &descriptor));
  return all.emplace_back(descriptor);
}

Result<Descriptor> Descriptors::finalized(int kind, std::initializer_list<Attribute> attributes) {
  DTF_ASSIGN(Descriptor descriptor, blank(kind));
  for (const auto &[name, type, values, count] : attributes)
    DTF_TRY(api.set(descriptor, name, type, count, values));
  DTF_TRY(api.finalize(descriptor));
  return descriptor;
}

static int dnnTypeOf(ElementType element) {
  if (sizeOf(element) == 2)
    return element == ElementType::F16 ? DnnApi::kHalf : DnnApi::kBfloat16;
  return element == ElementType::F64 ? DnnApi::kDouble : DnnApi::kFloat;
}

Result<Descriptor> Descriptors::describeTensor(int64_t id, ElementType element,
                                               std::array<int64_t, 4> channelsLast) {
  // cuDNN lists the channels second, and learns from the strides that they come last.
  auto [count, height, width, channels] = channelsLast;
  std::array dimensions = {count, channels, height, width};
  std::array<int64_t, 4> strides = {height * width * channels, 1, width * channels, channels};
  int type = dnnTypeOf(element);
  return finalized(DnnApi::kTensor,
                   {{DnnApi::kDataType, DnnApi::kDataTypeType, &type},
                    {DnnApi::kDimensions, DnnApi::kInt64Type, dimensions.data(), 4},
                    {DnnApi::kStrides, DnnApi::kInt64Type, strides.data(), 4},
                    {DnnApi::kUniqueId, DnnApi::kInt64Type, &id},
                    {DnnApi::kAlignment, DnnApi::kInt64Type, &kVectorBytes}});
}

/// Any padding will do that gives the same number of positions. Most engines want equal ones.
static int64_t paddingAfter(const Slide &axis) {
  int64_t least = axis.at(axis.output - 1, axis.taps - 1) + 1 - axis.input;
  bool mayBeEqual = axis.before >= least && axis.before < least + axis.stride;
  return mayBeEqual ? axis.before : std::max<int64_t>(least, 0);
}

Result<Descriptor> Descriptors::describe(const Convolution &convolution) {
  const auto &[batch, height, width, channels, outputChannels, groups] = convolution.sweep;
  ElementType element = convolution.element;
  DTF_ASSIGN(Descriptor image,
             describeTensor(kImageId, element, {batch, height.input, width.input, channels}));
  DTF_ASSIGN(Descriptor filter,
             describeTensor(kFilterId, element,
                            {outputChannels, height.taps, width.taps, channels / groups}));
  DTF_ASSIGN(
      Descriptor output,
      describeTensor(kOutputId, element, {batch, height.output, width.output, outputChannels}));

  int computeType = dnnTypeOf(sumTypeOf(element));
  int64_t numAxes = 2;
  std::array before = {height.before, width.before};
  std::array after = {paddingAfter(height), paddingAfter(width)};
  std::array dilations = {height.dilation, width.dilation};
  std::array strides = {height.stride, width.stride};
  DTF_ASSIGN(Descriptor window,
             finalized(DnnApi::kConvolution,
                       {{DnnApi::kComputeType, DnnApi::kDataTypeType, &computeType},
                        {DnnApi::kMode, DnnApi::kConvolutionModeType, &DnnApi::kCrossCorrelation},
                        {DnnApi::kSpatialDims, DnnApi::kInt64Type, &numAxes},
                        {DnnApi::kPrePaddings, DnnApi::kInt64Type, before.data(), numAxes},
                        {DnnApi::kPostPaddings, DnnApi::kInt64Type, after.data(), numAxes},
                        {DnnApi::kDilations, DnnApi::kInt64Type, dilations.data(), numAxes},
                        {DnnApi::kFilterStrides, DnnApi::kInt64Type, strides.data(), numAxes}}));

  static constexpr std::array<float, 2> singles = {0, 1};
  static constexpr std::array<double, 2> doubles = {0, 1};
  auto scale = [&](int name, size_t value) {
    return element == ElementType::F64 ? Attribute{name, DnnApi::kDoubleType, &doubles[value]}
                                       : Attribute{name, DnnApi::kFloatType, &singles[value]};
  };
  auto part = [](int name, const Descriptor &descriptor) {
    return Attribute{name, DnnApi::kDescriptorType, static_cast<const void *>(&descriptor)};
  };
  const DnnApi::Operation &names =
      convolution.unknown == Unknown::Output  ? DnnApi::kForwardOperation
      : convolution.unknown == Unknown::Image ? DnnApi::kDataOperation
                                              : DnnApi::kFilterOperation;
  return finalized(names.kind, {part(names.image, image), part(names.filter, filter),
                                part(names.output, output), part(names.convolution, window),
                                scale(names.alpha, 1), scale(names.beta, 0)});
}

Result<std::unique_ptr<Dnn>> Dnn::open(int64_t maxWorkspaceBytes) {
  static const DnnApi &api = *new DnnApi;
  if (std::string problem = api.library.whyUnusable(); !problem.empty())
    return Status(StatusCode::NotFound, problem);
  DTF_ASSIGN(Owned<DnnApi::Handle> handle, make(api.create, api.destroy).within(api.library.path));
  return std::unique_ptr<Dnn>(new Dnn(api, std::move(handle), maxWorkspaceBytes));
}

Result<std::vector<Descriptor>> Dnn::listEngineConfigs(const Convolution &convolution,
                                                       Descriptors &parts) const {
  DnnApi::Handle own = handle.get();
  DTF_ASSIGN(Descriptor operation, parts.describe(convolution));
  DTF_ASSIGN(Descriptor graph,
             parts.finalized(DnnApi::kGraph, {{DnnApi::kGraphOperations, DnnApi::kDescriptorType,
                                               static_cast<void *>(&operation)},
                                              {DnnApi::kGraphHandle, DnnApi::kHandleType,
                                               static_cast<void *>(&own)}}));
  DTF_ASSIGN(Descriptor heuristic,
             parts.finalized(
                 DnnApi::kHeuristic,
                 {{DnnApi::kHeuristicGraph, DnnApi::kDescriptorType, static_cast<void *>(&graph)},
                  {DnnApi::kHeuristicMode, DnnApi::kHeuristicModeType, &DnnApi::kHeuristicModeA}}));
  int64_t count = 0;
  DTF_TRY(
      api.get(heuristic, DnnApi::kHeuristicResults, DnnApi::kDescriptorType, 0, &count, nullptr));
  std::vector<Descriptor> configs(count);
  for (Descriptor &config : configs) {
    DTF_ASSIGN(config, parts.blank(DnnApi::kEngineConfig));
  }
  if (count > 0)
    DTF_TRY(api.get(heuristic, DnnApi::kHeuristicResults, DnnApi::kDescriptorType, count, &count,
                    static_cast<void *>(configs.data())));
  configs.resize(std::min<size_t>(count, configs.size()));
  return configs;
}

/// The other notes are of engines that round early, that differ from run to run, or that transform
/// their operands and so spread an infinity to its neighbours. Tensor cores round f32 to TF32.
Result<bool> Dnn::isExact(Descriptor config, const Convolution &convolution,
                          Descriptors &parts) const {
  DTF_ASSIGN(Descriptor engine, parts.blank(DnnApi::kEngine));
  int64_t count = 0;
  DTF_TRY(api.get(config, DnnApi::kConfigEngine, DnnApi::kDescriptorType, 1, &count,
                  static_cast<void *>(&engine)));
  std::array<int, DnnApi::kStrictNanPropagation + 1> notes{};
  DTF_TRY(api.get(engine, DnnApi::kNumericalNotes, DnnApi::kNumericalNoteType, notes.size(), &count,
                  notes.data()));
  // cuDNN 9.19 has a Winograd engine for filters without any note.
  if (count == 0 && convolution.unknown == Unknown::Filter)
    return false;
  bool mayUseTensorCores = convolution.element != ElementType::F32 || convolution.allowsTf32;
  return std::ranges::all_of(notes | std::views::take(count), [&](int note) {
    return note == DnnApi::kStrictNanPropagation ||
           (note == DnnApi::kTensorCore && mayUseTensorCores);
  });
}

Result<std::unique_ptr<Dnn::Plan>> Dnn::makePlan(const Convolution &convolution) const {
  auto plan = std::make_unique<Plan>(api);
  DnnApi::Handle own = handle.get();
  DTF_ASSIGN(std::vector<Descriptor> configs, listEngineConfigs(convolution, plan->parts));
  for (Descriptor config : configs) {
    if (Result<bool> exact = isExact(config, convolution, plan->parts); !exact.ok() || !*exact)
      continue;
    // The heuristic also lists engines that then turn out not to support it.
    Result<Descriptor> execution = plan->parts.finalized(
        DnnApi::kPlan,
        {{DnnApi::kPlanConfig, DnnApi::kDescriptorType, static_cast<void *>(&config)},
         {DnnApi::kPlanHandle, DnnApi::kHandleType, static_cast<void *>(&own)}});
    if (!execution.ok())
      continue;
    int64_t count = 0;
    DTF_TRY(api.get(*execution, DnnApi::kPlanWorkspace, DnnApi::kInt64Type, 1, &count,
                    &plan->workspaceBytes));
    plan->execution = *execution;
    if (plan->workspaceBytes <= maxWorkspaceBytes)
      return plan;
  }
  return std::unique_ptr<Plan>();
}

const Dnn::Plan *Dnn::planFor(const Convolution &convolution) {
  const Sweep &sweep = convolution.sweep;
  // Many of its engines count elements in 32 bits.
  if (std::max(product(sweep.inputShape()), product(sweep.outputShape())) > INT32_MAX)
    return nullptr;
  Shape key = numbersOf(sweep);
  key.insert(key.end(), {static_cast<int64_t>(convolution.unknown),
                         static_cast<int64_t>(convolution.element), convolution.allowsTf32});
  std::scoped_lock lock(mutex);
  if (auto known = plans.find(key); known != plans.end())
    return known->second.get();
  if (plans.size() >= kMaxDnnPlans)
    return nullptr;
  // cuDNN says that it has no engine by a failure at any of several steps.
  Result<std::unique_ptr<Plan>> plan = makePlan(convolution);
  return (plans[key] = plan.ok() ? std::move(*plan) : nullptr).get();
}

Status Dnn::convolve(const Plan &plan, const ConvolutionOperands &operands, Stream stream) {
  std::array ids = {kImageId, kFilterId, kOutputId};
  std::array pointers = {pointerTo(operands.image), pointerTo(operands.filter),
                         pointerTo(operands.output)};
  std::byte *workspace = pointerTo(operands.workspace);
  std::scoped_lock lock(mutex);
  Descriptors parts(api);
  DTF_ASSIGN(
      Descriptor pack,
      parts.finalized(
          DnnApi::kVariantPack,
          {{DnnApi::kPackIds, DnnApi::kInt64Type, ids.data(), 3},
           {DnnApi::kPackPointers, DnnApi::kPointerType, static_cast<void *>(pointers.data()), 3},
           {DnnApi::kPackWorkspace, DnnApi::kPointerType, static_cast<void *>(&workspace)}}));
  DTF_TRY(api.setStream(handle.get(), stream));
  return api.execute(handle.get(), plan.execution, pack);
}

std::pair<size_t, size_t> Dnn::countPlans() {
  std::scoped_lock lock(mutex);
  size_t found =
      std::ranges::count_if(plans, [](const auto &each) { return each.second != nullptr; });
  return {found, plans.size() - found};
}

} // namespace dtf::gpu
