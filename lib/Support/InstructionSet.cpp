#include "dtf/Support/InstructionSet.h"

namespace dtf {

static bool hostRuns(InstructionSet set) {
#define DTF_HAS __builtin_cpu_supports
  // clang-format off
  const auto hasAdditions = std::to_array<bool>({
#define DTF_INSTRUCTION_SET(Name, name, Base, features, bytes, vectors, rows, test) (test),
#include "dtf/Support/InstructionSets.def"
  });
  // clang-format on
#undef DTF_HAS
  InstructionSet base = infoOf(set).base;
  return hasAdditions[static_cast<size_t>(set)] && (base == set || hostRuns(base));
}

static std::string namesOf(bool (*isListed)(InstructionSet)) {
  std::vector<std::string_view> names;
  for (InstructionSet set : kInstructionSets)
    if (isListed(set))
      names.push_back(nameOf(set));
  return strJoin(names);
}

std::string instructionSetChoices() {
  return namesOf([](InstructionSet) { return true; }) + " or native";
}

Result<InstructionSet> parseInstructionSet(std::string_view name) {
  if (name == "native")
    return hostInstructionSet();
  for (InstructionSet set : kInstructionSets)
    if (name == nameOf(set))
      return set;
  return invalidArgument("unknown instruction set '", name, "'; choose ", instructionSetChoices());
}

InstructionSet hostInstructionSet() {
  InstructionSet best = InstructionSet::Portable;
  for (InstructionSet set : kInstructionSets)
    best = hostRuns(set) ? set : best;
  return best;
}

Status checkHostRuns(InstructionSet set) {
  if (hostRuns(set))
    return {};
  return Status(StatusCode::Unimplemented, "this machine's CPU does not run ", nameOf(set),
                "; it runs ", namesOf(hostRuns));
}

} // namespace dtf
