// Calls out to a script, and the boxes for results of unknown rank.

#include "../Kernels.h"

#include "dtf/Runtime/Callbacks.h"
#include "dtf/Runtime/Step.h"
#include "dtf/Support/OutOfMemory.h"

namespace dtf {

Result<Tensor> openBoxes(const Tensor &boxes) {
  if (boxes.type() != ElementType::Nested)
    return boxes;
  std::span items = boxes.values<Tensor>();
  if (items.empty())
    return invalidArgument("there is no element to tell the rank of ", formatShape(boxes.shape()));
  const Tensor &first = items.front();
  if (!isPlain(first.type()) && first.type() != ElementType::String)
    return invalidArgument("a box holds no numbers or strings");
  if (boxes.rank() == 0)
    return first.toHost();
  Shape shape = boxes.shape();
  shape.insert(shape.end(), first.shape().begin(), first.shape().end());
  DTF_ASSIGN(Tensor stacked, Tensor::allocate(first.type(), shape));
  std::byte *next = stacked.data();
  for (const Tensor &boxed : items) {
    if (boxed.type() != first.type() || boxed.shape() != first.shape())
      return invalidArgument("cannot stack ", first.tensorType().str(), " and ",
                             boxed.tensorType().str());
    DTF_ASSIGN(const Tensor item, boxed.toHost());
    copyElements(item.type(), next, item.data(), item.size());
    next += item.byteSize();
  }
  return stacked;
}

namespace {

Result<Tensor> boxOf(Tensor value) {
  DTF_ASSIGN(Tensor box, Tensor::allocate(ElementType::Nested, {}));
  box.values<Tensor>()[0] = std::move(value);
  return box;
}

Status takeResults(const Call &call, Values results) {
  if (results.size() != call.numOutputs())
    return invalidArgument("the Python function gave ", results.size(),
                           " values, but the graph expects ", call.numOutputs());
  for (size_t i = 0; i < results.size(); ++i) {
    const TensorType &type = call.outputType(i);
    if (type.element == ElementType::Nested) {
      DTF_ASSIGN(results[i], boxOf(std::move(results[i])));
    } else if (results[i].type() != type.element || !type.admits(results[i].shape())) {
      return invalidArgument("value ", i, " of the Python function is ",
                             results[i].tensorType().str(), ", but the graph expects ", type.str());
    }
    call.output(i) = std::move(results[i]);
  }
  return {};
}

/// The calls of one instruction that wait for their function. A function cannot be interrupted, so
/// a step that fails leaves it running, and its answer finds nobody.
class PendingCalls : public Waitable {
public:
  uint64_t add(const Call &call) {
    std::scoped_lock lock(mutex);
    calls.emplace(++latest, call);
    return latest;
  }

  bool has(uint64_t number) {
    std::scoped_lock lock(mutex);
    return calls.contains(number);
  }

  void finish(uint64_t number, Result<Values> results) {
    std::unique_lock lock(mutex);
    auto waiting = calls.extract(number);
    lock.unlock();
    if (!waiting)
      return;
    const Call &call = waiting.mapped();
    call.finish(results.ok() ? orOutOfMemory([&] { return takeResults(call, *results); })
                             : results.status());
  }

  void wake() override {
    std::vector<Call> failed;
    std::unique_lock lock(mutex);
    std::erase_if(calls, [&](const auto &entry) {
      bool hasFailed = entry.second.step().hasFailed();
      if (hasFailed)
        failed.push_back(entry.second);
      return hasFailed;
    });
    lock.unlock();
    for (const Call &call : failed)
      call.finish({});
  }

  void listWaitsOf(const Step &step, Waits &waits) override {
    std::scoped_lock lock(mutex);
    for (const auto &[number, call] : calls)
      if (&call.step() == &step)
        waits.emplace_back(call.place(), "its Python function");
  }

private:
  std::mutex mutex;
  std::map<uint64_t, Call> calls;
  uint64_t latest = 0;
};

class CallbackKernel : public Kernel {
public:
  CallbackKernel(CallbackHost *host, std::string function)
      : host(host), function(std::move(function)) {}

  void start(const Call &call) const override {
    if (Status status = begin(call); !status.ok())
      call.finish(status);
  }

private:
  Status begin(const Call &call) const {
    if (!host)
      return Status(StatusCode::FailedPrecondition,
                    "this task has no script to run the Python function '", function,
                    "' in; start it with dtf.Server or `python -m dtf`, and place the op on the "
                    "script's own task");
    CallbackHost::Request request{function};
    for (size_t i = 0; i < call.numInputs(); ++i) {
      DTF_ASSIGN(request.arguments.emplace_back(), openBoxes(call.input(i)));
    }
    // Once the call is listed, another thread may end it, and this kernel with its step.
    CallbackHost &script = *host;
    std::shared_ptr<PendingCalls> calls = pending;
    std::shared_ptr<Step> step = call.step().shared_from_this();
    step->wakeOnFailure(calls);
    uint64_t number = calls->add(call);
    Status status = orOutOfMemory([&] {
      request.isWanted = [calls, number] { return calls->has(number); };
      request.done = [calls, number](Result<Values> results) {
        calls->finish(number, std::move(results));
      };
      if (step->hasFailed())
        calls->wake();
      else
        script.call(std::move(request));
      return Status();
    });
    if (!status.ok())
      calls->finish(number, status);
    return {};
  }

  CallbackHost *host;
  std::string function;
  std::shared_ptr<PendingCalls> pending = std::make_shared<PendingCalls>();
};

Status box(const Call &call) {
  const Tensor &elements = call.input(0);
  std::span sizes = call.input(1).values<int64_t>();
  if (checkedProduct(sizes) != elements.size())
    return invalidArgument(elements.size(), " elements cannot have the shape [", strJoin(sizes),
                           "]");
  DTF_ASSIGN(call.output(0), boxOf(elements.reshaped(Shape(sizes.begin(), sizes.end()))));
  return {};
}

Status unbox(const instr::Unbox &attributes, const Call &call) {
  DTF_ASSIGN(const Tensor value, openBoxes(call.input(0)));
  const TensorType &type = call.outputType(0);
  Shape shape = attributes.flattens ? Shape{value.size()} : value.shape();
  if (attributes.pads && shape.size() < type.dims.size())
    shape.insert(shape.begin(), type.dims.size() - shape.size(), 1);
  if (value.type() != type.element)
    return invalidArgument("the Python function gave ", value.tensorType().str(),
                           ", but the graph expects ", nameOf(type.element));
  if (!type.admits(shape))
    return invalidArgument("the Python function gave ", value.tensorType().str(),
                           ", but this op was compiled for ", type.str(),
                           "; declare the result's shape with set_shape or tf.ensure_shape");
  call.output(0) = value.reshaped(std::move(shape));
  DTF_TRY(call.allocateOutput(1, {static_cast<int64_t>(value.rank())}));
  std::ranges::copy(value.shape(), call.output(1).values<int64_t>().begin());
  return {};
}

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::Callback &attributes) {
  return KernelPointer(
      std::make_shared<CallbackKernel>(setup.target.callbacks, attributes.function));
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Box &) {
  return makeKernel(Effort::Constant, box);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Unbox &attributes) {
  return makeKernel(Effort::Constant, std::bind_front(unbox, attributes));
}

} // namespace dtf
