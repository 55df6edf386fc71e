#ifndef DTF_SUPPORT_INSTRUCTIONSET_H
#define DTF_SUPPORT_INSTRUCTIONSET_H

#include "dtf/Support/Status.h"

#include <array>

namespace dtf {

/// The kinds of x86-64 CPU that code is generated for. Each runs the ones before it.
enum class InstructionSet : uint8_t { Portable, Avx2, Avx512 };

constexpr std::array kInstructionSets = {InstructionSet::Portable, InstructionSet::Avx2,
                                         InstructionSet::Avx512};

constexpr int vectorBytesOf(InstructionSet set) { return 16 << static_cast<int>(set); }

std::string_view nameOf(InstructionSet set);

/// Parses a name that `nameOf` gives, or `native`.
Result<InstructionSet> parseInstructionSet(std::string_view name);

/// The best set that this machine runs.
InstructionSet hostInstructionSet();

} // namespace dtf

#endif // DTF_SUPPORT_INSTRUCTIONSET_H
