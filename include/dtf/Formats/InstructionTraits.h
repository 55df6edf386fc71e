// What can be asked of any instruction, without knowing which one it is.

#ifndef DTF_FORMATS_INSTRUCTIONTRAITS_H
#define DTF_FORMATS_INSTRUCTIONTRAITS_H

#include "dtf/Support/Status.h"

namespace dtf {

namespace proto {
class Bundle;
class Instruction;
} // namespace proto

/// What an instruction does to the state that outlives its step.
enum class StateEffect : uint8_t {
  None,
  /// It writes the variables that are its first inputs.
  Variables,
  /// It moves items in or out of a queue.
  Items,
  /// Anything else, which cannot be taken back.
  Lasting,
};

namespace instr {

struct Traits {
  /// A variable's old value cannot be kept from a GPU.
  Traits onGpu() const {
    return {effect == StateEffect::Variables ? StateEffect::Lasting : effect, waits, relays,
            numBlocks};
  }

  StateEffect effect = StateEffect::None;
  /// It may wait for another instruction, of this step or of any other.
  bool waits = false;
  /// It only hands on tensors or tokens.
  bool relays = false;
  uint8_t numBlocks = 0;
};

/// Fails, with the name of what is at fault, unless this release has the instruction and it has
/// exactly the attributes and blocks that it should.
Result<Traits> inspect(const proto::Instruction &encoded);

/// The failure for an instruction that this release lacks.
Status refuseUnknown(const proto::Instruction &encoded);

/// A bundle of version 1 also has the attributes that a program's author put on ops as notes.
void dropUndeclaredAttributes(proto::Bundle &bundle);

} // namespace instr

/// `None` for an instruction that would not load.
StateEffect stateEffectOf(const proto::Instruction &instruction);

} // namespace dtf

#endif // DTF_FORMATS_INSTRUCTIONTRAITS_H
