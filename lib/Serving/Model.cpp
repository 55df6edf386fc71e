#include "Model.h"

#include "WireTensors.h"

#include <ranges>

namespace dtf::serving {

static std::vector<Model::Port> portsOf(const std::vector<embed::Entry::Port> &given) {
  std::vector<Model::Port> ports;
  for (const auto &[name, type] : given)
    ports.push_back(
        {name, {static_cast<ElementType>(type.element), {type.shape.begin(), type.shape.end()}}});
  return ports;
}

Model::Model(const Deployment &deployment, std::vector<std::string> names, embed::Entry loaded)
    : deployment(deployment), names(std::move(names)), entry(std::move(loaded)),
      inputs(portsOf(entry.feeds())), outputs(portsOf(entry.fetches())),
      carriesState(entry.property("carries-state") == "true"),
      keepsRowsApart(entry.property("keeps-rows-apart") == "true"),
      numTasks(std::stoul(entry.property("tasks"))) {}

Status Model::checkServable() const {
  for (const std::vector<Port> *ports : {&inputs, &outputs})
    for (const auto &[name, type] : *ports)
      if (datatypeOf(type.element).empty())
        return invalidArgument("'", name, "' is ", type.str(),
                               ", for which the protocol has no datatype");
  return {};
}

/// Finds a port that no earlier name has taken.
static Result<size_t> claimPort(const std::vector<Model::Port> &ports, std::vector<bool> &isTaken,
                                const std::string &name, std::string_view role) {
  auto found = std::ranges::find(ports, name, &Model::Port::name);
  if (found == ports.end())
    return invalidArgument(
        "the model has no ", role, " ", inQuotes(name), "; it has ",
        ports.empty() ? "none"
                      : strJoin(std::views::transform(ports, &Model::Port::name), ", ", 8));
  size_t index = found - ports.begin();
  if (isTaken[index])
    return invalidArgument("the request names ", role, " '", name, "' twice");
  isTaken[index] = true;
  return index;
}

static std::string describe(ElementType element, std::span<const int64_t> shape) {
  return strCat(datatypeOf(element), " of the shape [", strJoin(shape), "]");
}

Status Model::admit(InferRequest &request) const {
  if (!request.sequence.empty() && !carriesState)
    return invalidArgument("the model carries no state, so it takes no 'sequence_id'");
  if (request.sequence.empty() && (request.startsSequence || request.endsSequence))
    return invalidArgument("'sequence_start' and 'sequence_end' need a 'sequence_id'");
  std::vector<bool> isWanted(outputs.size()), isGiven(inputs.size());
  for (const WantedOutput &output : request.outputs)
    DTF_TRY(claimPort(outputs, isWanted, output.name, "output").status());

  std::vector<NamedTensor> ordered(inputs.size());
  for (const NamedTensor &input : request.inputs) {
    DTF_ASSIGN(size_t index, claimPort(inputs, isGiven, input.name, "input"));
    const TensorType &type = inputs[index].type;
    if (input.value.type() != type.element || !type.admits(input.value.shape()))
      return invalidArgument("input '", input.name, "' must be ", describe(type.element, type.dims),
                             ", but is ", describe(input.value.type(), input.value.shape()));
    ordered[index] = input;
  }
  if (auto missing = std::find(isGiven.begin(), isGiven.end(), false); missing != isGiven.end())
    return invalidArgument("the request lacks input '", inputs[missing - isGiven.begin()].name,
                           "'");
  request.inputs = std::move(ordered);
  return {};
}

bool Model::holdsRows(size_t input) const {
  const Shape &dims = inputs[input].type.dims;
  return !dims.empty() && dims.front() == kOpenDim;
}

int64_t Model::joinableRowsOf(const InferRequest &request) const {
  std::optional<int64_t> rows;
  for (size_t index = 0; keepsRowsApart && index < inputs.size(); ++index) {
    if (!holdsRows(index))
      continue;
    int64_t own = request.inputs[index].value.shape().front();
    if (rows.value_or(own) != own)
      return 0;
    rows = own;
  }
  return rows.value_or(0);
}

static bool haveSameElements(const Tensor &left, const Tensor &right) {
  return left.type() == ElementType::String
             ? std::ranges::equal(left.values<TensorString>(), right.values<TensorString>())
             : left.bytes() == right.bytes();
}

bool Model::canJoin(const InferRequest &left, const InferRequest &right) const {
  // Comparing more would hold up the queue.
  constexpr size_t maxSharedBytes = 16 << 10;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Tensor &first = left.inputs[index].value, &second = right.inputs[index].value;
    size_t from = holdsRows(index) ? 1 : 0;
    if (!std::ranges::equal(std::span(first.shape()).subspan(from),
                            std::span(second.shape()).subspan(from)))
      return false;
    if (!holdsRows(index) &&
        (first.byteSize() > maxSharedBytes || !haveSameElements(first, second)))
      return false;
  }
  return true;
}

} // namespace dtf::serving
