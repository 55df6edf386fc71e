// PTX, decoded once into instructions that each work on a whole warp. What is not understood is
// refused when the module is loaded.

#ifndef DTF_TEST_CUDA_STANDIN_PTX_H
#define DTF_TEST_CUDA_STANDIN_PTX_H

#include "Memory.h"

#include <array>
#include <bit>
#include <cfenv>
#include <map>
#include <optional>
#include <span>
#include <string>

namespace standin {

constexpr int kLanes = 32;
using Mask = uint32_t;
/// The bits above a value's width mean nothing. A predicate is the lowest bit.
using Register = std::array<uint64_t, kLanes>;

struct Type {
  enum Kind : uint8_t { Bits, Unsigned, Signed, Float, BFloat };

  static std::optional<Type> parse(std::string_view name);
  bool isFloat() const { return kind >= Float; }
  int bytes() const { return bits / 8 * (isPair ? 2 : 1); }
  /// The value in all 64 bits.
  uint64_t extend(uint64_t word) const {
    word <<= 64 - bits;
    return kind == Signed ? static_cast<int64_t>(word) >> (64 - bits) : word >> (64 - bits);
  }
  // These are for floats.
  double decode(uint64_t word) const;
  uint64_t encode(double value) const;
  double round(double value) const { return decode(encode(value)); }

  Kind kind = Bits;
  int bits = 0;
  /// Two 16-bit floats in a register.
  bool isPair = false;
};

/// TF32 keeps 10 of the 23 bits.
inline double toTf32(double value) {
  return std::bit_cast<float>(std::bit_cast<uint32_t>(static_cast<float>(value)) & ~0x1FFFU);
}

enum class Space : uint8_t { Generic, Global, Shared, Local, Param };
/// Shared and local memory and parameters have windows in the generic space.
constexpr uint64_t kSharedBase = 1 << 28, kLocalBase = 2 << 28, kParamBase = 3 << 28;

/// The registers that the interpreter sets come first.
enum Special : uint8_t {
  ThreadX,
  ThreadsX,
  BlockX,
  BlockY,
  BlocksX,
  BlocksY,
  Carry,
  Sink,
  kNumSpecials
};

struct Warp;
struct Instruction;
using Handler = void (*)(Warp &, const Instruction &, Mask);

struct Instruction {
  enum Flow : uint8_t { Next, Branch, Return, Barrier, Shuffle };

  Handler run = nullptr;
  Flow flow = Next;
  /// Registers, in the order of the text. An immediate is a register that nothing writes.
  std::vector<uint32_t> operands;
  std::optional<uint32_t> guard;
  bool isGuardNegated = false;
  /// That of an address, or the target of a branch.
  int64_t offset = 0;
  /// That of a copy's second address.
  int64_t sourceOffset = 0;

  /// For a conversion, `type` is the source's.
  Type type, resultType;
  Space space = Space::Generic;
  int rounding = FE_TONEAREST;
  bool flushes = false, saturates = false;
  /// What is left for a handler to tell apart.
  int variant = 0;
  int line = 0;
};

/// An opcode's parts. A decoder takes those that it understands, and none may be left.
class Opcode {
public:
  explicit Opcode(std::string_view text);

  bool take(std::string_view modifier);
  /// The position in `choices` of the modifier that was taken.
  std::optional<int> takeOneOf(std::initializer_list<std::string_view> choices);

  std::string name;
  std::vector<std::string> modifiers;
  std::vector<Type> types;
  /// How many registers the first and the last operand list in braces.
  size_t numFirst = 1, numLast = 1;
};

// Each returns null for an instruction of another family.
Handler decodeAccess(Opcode &opcode, Instruction &instruction);
Handler decodeTensorCores(Opcode &opcode, Instruction &instruction);
Handler decodeFloat(Opcode &opcode, Instruction &instruction);
Handler decodeInteger(Opcode &opcode, Instruction &instruction);

struct Kernel {
  std::string name;
  std::vector<Instruction> code;
  uint32_t numRegisters = kNumSpecials;
  std::map<uint64_t, uint32_t> constants;
  /// The offset and the size of each.
  std::vector<std::pair<size_t, size_t>> parameters;
  size_t parameterBytes = 0, sharedBytes = 0, localBytes = 0;
  unsigned maxThreads = 1024;
};

struct Module {
  Module(std::string_view text, int device);
  Module(const Module &) = delete;
  ~Module();

  int version = 0, target = 0;
  std::map<std::string, Kernel> kernels;
  std::vector<uint64_t> globals;
};

struct Launch {
  const Kernel *kernel;
  int device;
  unsigned blocksX, blocksY, threads;
  std::vector<std::byte> parameters;
  /// Spoils the floats that it stores in global memory.
  bool isWrong = false;
};

void execute(Launch &launch);

/// What the warps of a block share.
struct Block {
  /// Who has touched a byte of shared memory since the last barrier, as a bit for each warp.
  struct Touches {
    uint32_t readers = 0, writers = 0;
  };

  Launch &launch;
  std::vector<std::byte> shared;
  std::vector<Touches> touches;
  /// The allocation that was used last.
  Region recent;
};

struct Warp {
  /// Checks the bounds and the alignment of an access, and that no other warp races with it.
  std::byte *locate(Space space, uint64_t address, size_t bytes, int lane, bool writes);

  Block &block;
  int number;
  std::vector<Register> registers;
  std::vector<std::byte> local;
  std::array<uint32_t, kLanes> places{};
  Mask live = 0, atBarrier = 0, atShuffle = 0;

  /// A copy to shared memory, which happens only when its lane waits for it.
  struct AsyncCopy {
    uint64_t to;
    std::array<std::byte, 16> bytes;
    int lane;
    bool isCommitted = false;
  };
  std::vector<AsyncCopy> copies;
};

template <typename Visitor>
void forEachLane(Mask mask, Visitor visit) {
  if (mask == ~Mask{0})
    for (int lane = 0; lane < kLanes; ++lane)
      visit(lane);
  else
    for (; mask; mask &= mask - 1)
      visit(std::countr_zero(mask));
}

/// The handler that sets the first operand to `compute(instruction, the others...)`.
template <size_t arity, typename Compute>
Handler lanewise(Instruction &instruction, Compute) {
  if (instruction.operands.size() != arity + 1)
    return nullptr;
  return [](Warp &warp, const Instruction &self, Mask mask) {
    [&]<size_t... index>(std::index_sequence<index...>) {
      Register &result = warp.registers[self.operands[0]];
      std::array inputs = {&warp.registers[self.operands[index + 1]]...};
      forEachLane(mask,
                  [&](int lane) { result[lane] = Compute()(self, (*inputs[index])[lane]...); });
    }(std::make_index_sequence<arity>());
  };
}

} // namespace standin

#endif // DTF_TEST_CUDA_STANDIN_PTX_H
