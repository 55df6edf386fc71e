#include "dtf/Training/WholeVariable.h"

#include "dtf/Formats/Part.h"
#include "dtf/Formats/TensorEncoding.h"
#include "dtf/Support/Training.h"

namespace dtf {

Result<std::vector<WholeVariable>> WholeVariable::allOf(const proto::Entry &entry) {
  std::vector<WholeVariable> all;
  std::map<std::string, size_t> positions;
  for (const proto::State &state : entry.state()) {
    if (!state.is_used() || state.has_items() || !state.table_declaration().empty() ||
        state.key().starts_with(kOwnPrefix))
      continue;
    bool isPart = !state.saved_part().empty();
    auto [position, isNew] = positions.try_emplace(
        state.key().substr(0, isPart ? state.key().rfind("/part_") : std::string::npos),
        all.size());
    WholeVariable &variable = isNew ? all.emplace_back() : all[position->second];
    variable.name = position->first;
    variable.home += strCat(isNew ? "" : "; ", state.task(), isPart ? " " : "", state.saved_part());
    variable.parts.push_back(state);
    DTF_ASSIGN(variable.type, decodeType(state.type()));
    if (isPart) {
      DTF_ASSIGN(Part part, Part::parse(state.saved_part()));
      variable.type.dims = part.whole;
    }
  }
  return all;
}

Result<Tensor> WholeVariable::read(const StateClient &client) const {
  DTF_ASSIGN(StateValues found, client.read(parts));
  if (found.size() < parts.size())
    return Status(StatusCode::FailedPrecondition, "variable '", name, "' is not initialized");
  if (parts.front().saved_part().empty())
    return found.front().second.front().toHost();
  DTF_ASSIGN(Tensor whole, Tensor::allocate(type.element, type.dims));
  int64_t covered = 0;
  for (const auto &[state, values] : found) {
    DTF_ASSIGN(Part part, Part::parse(state.saved_part()));
    DTF_ASSIGN(Tensor held, values.front().toHost());
    if (held.type() != type.element || held.shape() != part.shape() || part.whole != type.dims)
      return invalidArgument("'", state.key(), "' holds ", held.tensorType().str(),
                             ", which is not its part of ", type.str());
    copyOverlap(held, part, whole, Part::allOf(type.dims));
    covered += held.size();
  }
  if (covered != whole.size())
    return invalidArgument("the entry uses only some parts of variable '", name, "'");
  return whole;
}

Status WholeVariable::assign(const StateClient &client, const Tensor &value) const {
  if (value.type() != type.element || !type.admits(value.shape()))
    return invalidArgument("variable '", name, "' holds ", type.str(), ", not ",
                           value.tensorType().str());
  for (const proto::State &state : parts) {
    Tensor share = value;
    if (!state.saved_part().empty()) {
      DTF_ASSIGN(Part part, Part::parse(state.saved_part()));
      if (part.whole != type.dims)
        return invalidArgument("the parts of variable '", name, "' disagree on its shape");
      DTF_ASSIGN(share, Tensor::allocate(type.element, part.shape()));
      copyOverlap(value, Part::allOf(type.dims), share, part);
    }
    DTF_TRY(client.write({{state, {share}}}, StateClient::Over::Anything));
  }
  return {};
}

} // namespace dtf
