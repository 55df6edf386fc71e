#include "dtf/Support/InstructionSet.h"

namespace dtf {

std::string_view nameOf(InstructionSet set) {
  constexpr std::array names = {"portable", "avx2", "avx512"};
  return names[static_cast<size_t>(set)];
}

Result<InstructionSet> parseInstructionSet(std::string_view name) {
  if (name == "native")
    return hostInstructionSet();
  for (InstructionSet set : kInstructionSets)
    if (name == nameOf(set))
      return set;
  return invalidArgument("unknown instruction set '", name,
                         "'; the choices are portable, avx2, avx512 and native");
}

InstructionSet hostInstructionSet() {
  // The main features of the levels x86-64-v3 and x86-64-v4, which the code is generated for.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi") || !__builtin_cpu_supports("bmi2"))
    return InstructionSet::Portable;
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512vl") ||
      !__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512dq") ||
      !__builtin_cpu_supports("avx512cd"))
    return InstructionSet::Avx2;
  return InstructionSet::Avx512;
}

} // namespace dtf
