// All that dtf knows of an instruction set comes from the table in InstructionSets.def.

#ifndef DTF_SUPPORT_INSTRUCTIONSET_H
#define DTF_SUPPORT_INSTRUCTIONSET_H

#include "dtf/Support/Status.h"

#include <array>

namespace dtf {

enum class InstructionSet : uint8_t {
#define DTF_INSTRUCTION_SET(Name, ...) Name,
#include "dtf/Support/InstructionSets.def"
};

/// A row of InstructionSets.def.
struct InstructionSetInfo {
  std::string_view name;
  InstructionSet base;
  std::string_view target;
  int vectorBytes, tileVectors, tileRows;
};

// clang-format off
inline constexpr std::array kInstructionSets = {
#define DTF_INSTRUCTION_SET(Name, ...) InstructionSet::Name,
#include "dtf/Support/InstructionSets.def"
};

inline constexpr auto kInstructionSetInfos = std::to_array<InstructionSetInfo>({
#define DTF_INSTRUCTION_SET(Name, name, Base, features, bytes, vectors, rows, ...) \
  {name, InstructionSet::Base, features, bytes, vectors, rows},
#include "dtf/Support/InstructionSets.def"
});
// clang-format on

constexpr const InstructionSetInfo &infoOf(InstructionSet set) {
  return kInstructionSetInfos[static_cast<size_t>(set)];
}

constexpr std::string_view nameOf(InstructionSet set) { return infoOf(set).name; }
constexpr int vectorBytesOf(InstructionSet set) { return infoOf(set).vectorBytes; }

/// Whether a CPU that has `cpu` runs code for `set`. Two sets may extend the same one, so their
/// order does not tell.
constexpr bool canRun(InstructionSet cpu, InstructionSet set) {
  return cpu == set || (infoOf(cpu).base != cpu && canRun(infoOf(cpu).base, set));
}

/// The first set with vectors of that size. Those that extend it add only dot products of narrow
/// types, so all other code is generated once for them all.
constexpr InstructionSet vectorSetOf(InstructionSet set) {
  InstructionSet base = infoOf(set).base;
  return base != set && vectorBytesOf(base) == vectorBytesOf(set) ? vectorSetOf(base) : set;
}

/// Parses a name that `nameOf` gives, or `native`.
Result<InstructionSet> parseInstructionSet(std::string_view name);
/// Those names, as in "portable, avx2 or native".
std::string instructionSetChoices();

/// The best set that this machine runs.
InstructionSet hostInstructionSet();
/// Fails unless this machine runs the set.
Status checkHostRuns(InstructionSet set);

} // namespace dtf

#endif // DTF_SUPPORT_INSTRUCTIONSET_H
