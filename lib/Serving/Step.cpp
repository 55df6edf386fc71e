#include "Step.h"

#include "Deployment.h"

#include "dtf/Formats/CInterface.h"

namespace dtf::serving {

Step::Step(const Model &model, uint64_t maxCarriedBytes)
    : model(model), handle(model.entry, {{"peer-timeout", kNoWaitForTasks},
                                         {"sequence-memory", std::to_string(maxCarriedBytes)}}) {}

static Result<Tensor> joinRows(std::span<const InferRequest *const> requests, size_t input) {
  const Tensor &first = requests.front()->inputs[input].value;
  Shape shape = first.shape();
  for (const InferRequest *request : requests.subspan(1))
    shape.front() += request->inputs[input].value.shape().front();
  DTF_ASSIGN(Tensor joined, Tensor::allocate(first.type(), shape));
  std::byte *next = joined.data();
  for (const InferRequest *request : requests) {
    const Tensor &own = request->inputs[input].value;
    copyElements(own.type(), next, own.data(), own.size());
    next += own.byteSize();
  }
  return joined;
}

Status Step::feed(std::span<const InferRequest *const> requests, size_t input) {
  auto [name, value] = requests.front()->inputs[input];
  if (requests.size() > 1 && model.holdsRows(input)) {
    DTF_ASSIGN(value, joinRows(requests, input));
  }
  std::vector<dtf_string> strings;
  handle.feed(name, embed::TensorView(viewForC(value, strings)));
  return {};
}

Result<Tensor> Step::fetch(const std::string &name, int64_t first, int64_t count, int64_t total) {
  embed::TensorView view = handle.fetch(name);
  if (count < total) {
    if (view.shape.empty() || view.shape.front() % total != 0)
      return Status(StatusCode::Internal, "output '", name, "' does not follow the batch's rows");
    size_t elementBytes = view.element == DTF_STRING
                              ? sizeof(dtf_string)
                              : sizeOf(static_cast<ElementType>(view.element));
    view.data = static_cast<const char *>(view.data) + (view.size() / total * first * elementBytes);
    view.shape.front() = view.shape.front() / total * count;
  }
  return copyFromC(view.forC());
}

Result<std::vector<Outputs>> Step::run(std::span<const InferRequest *const> requests,
                                       embed::Sequence *sequence) {
  for (size_t input = 0; input < requests.front()->inputs.size(); ++input)
    DTF_TRY(feed(requests, input));
  if (sequence)
    handle.execute(*sequence);
  else
    handle.execute();

  int64_t first = 0, total = 0;
  for (const InferRequest *request : requests)
    total += model.joinableRowsOf(*request);
  std::vector<Outputs> all;
  for (const InferRequest *request : requests) {
    Outputs &own = all.emplace_back();
    for (const WantedOutput &wanted : request->outputs)
      own.push_back({wanted.name});
    for (size_t index = 0; request->outputs.empty() && index < model.outputs.size(); ++index)
      own.push_back({model.outputs[index].name});
    int64_t rows = model.joinableRowsOf(*request);
    for (NamedTensor &output : own) {
      DTF_ASSIGN(output.value, fetch(output.name, first, rows, total));
    }
    first += rows;
  }
  return all;
}

} // namespace dtf::serving
