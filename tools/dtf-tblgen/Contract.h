#ifndef DTF_TBLGEN_CONTRACT_H
#define DTF_TBLGEN_CONTRACT_H

#include "llvm/TableGen/Record.h"

#include <optional>
#include <string>
#include <vector>

namespace dtf::tblgen {

/// One attribute of an instruction.
struct Field {
  /// As bundles store it.
  std::string name;
  std::string cppName, cppType;
  /// The value that it has when it is left out. Without one, it is required.
  std::optional<std::string> fallback;
  /// How the compiler gets it from `op`. Empty if the generated writer does not set it.
  std::string value;
};

/// A generated struct.
struct Attributes {
  std::string cppName;
  std::vector<std::string> bases;
  std::vector<Field> fields;
};

/// An op that the runtime runs, on a CPU, a GPU or both.
struct Instruction {
  std::string name, opClass;
  /// Those that both devices have.
  Attributes common;
  std::optional<Attributes> onGpu;
  bool isOnCpu = false;
  std::string effect = "None";
  bool waits = false, relays = false;
  size_t numBlocks = 0;
};

/// What InstructionBase.td's records say. A fault in them ends the process with a message.
struct Contract {
  explicit Contract(const llvm::RecordKeeper &records);

  /// The `EnumInfo`s that fields have.
  std::vector<const llvm::Record *> enums;
  std::vector<Attributes> sharedSettings;
  std::vector<Instruction> instructions;
};

} // namespace dtf::tblgen

#endif // DTF_TBLGEN_CONTRACT_H
