// Instructions that move values: to and from memory, between registers and between lanes.

#include "Ptx.h"

#include <cstring>

namespace standin {
namespace {

uint64_t addressOf(Warp &warp, const Instruction &self, size_t operand, int lane) {
  return warp.registers[self.operands[operand]][lane] + self.offset;
}

template <typename Word>
void load(Warp &warp, const Instruction &self, Mask mask) {
  size_t count = self.operands.size() - 1;
  forEachLane(mask, [&](int lane) {
    const std::byte *from = warp.locate(self.space, addressOf(warp, self, count, lane),
                                        count * sizeof(Word), lane, false);
    for (size_t i = 0; i < count; ++i) {
      Word word;
      std::memcpy(&word, from + (i * sizeof(Word)), sizeof(Word));
      warp.registers[self.operands[i]][lane] = self.type.isPair ? word : self.type.extend(word);
    }
  });
}

/// Flips a high bit of the mantissa. PTX stores floats as plain bits, so they are told by their top
/// byte. That spares sizes and indices, which could make a later kernel fault.
void spoil(std::byte *word, size_t bytes) {
  if (bytes == 1 || word[bytes - 1] == std::byte{0} || word[bytes - 1] == std::byte{0xFF})
    return;
  word[bytes - 2] ^= std::byte(bytes == 8 ? 0x08 : 0x40);
}

template <typename Word>
void store(Warp &warp, const Instruction &self, Mask mask) {
  size_t count = self.operands.size() - 1;
  forEachLane(mask, [&](int lane) {
    uint64_t address = addressOf(warp, self, 0, lane);
    std::byte *to = warp.locate(self.space, address, count * sizeof(Word), lane, true);
    for (size_t i = 0; i < count; ++i)
      std::memcpy(to + (i * sizeof(Word)), &warp.registers[self.operands[i + 1]][lane],
                  sizeof(Word));
    if (warp.block.launch.isWrong && warp.block.recent.holds(address, sizeof(Word)))
      for (size_t i = 0; i < count; ++i)
        spoil(to + (i * sizeof(Word)), sizeof(Word));
  });
}

enum Atomic : uint8_t { Add, Min, Max, And, Or, Xor, Exchange, CompareAndSwap };

uint64_t combine(const Instruction &self, uint64_t old, uint64_t given, uint64_t replacement) {
  const Type &type = self.type;
  if (type.isFloat())
    return type.encode(type.decode(old) + type.decode(given));
  old = type.extend(old);
  given = type.extend(given);
  bool isLess = type.kind == Type::Signed ? static_cast<int64_t>(given) < static_cast<int64_t>(old)
                                          : given < old;
  return std::array{old + given,
                    isLess ? given : old,
                    isLess ? old : given,
                    old & given,
                    old | given,
                    old ^ given,
                    given,
                    old == given ? replacement : old}[self.variant];
}

void atomic(Warp &warp, const Instruction &self, Mask mask) {
  forEachLane(mask, [&](int lane) {
    size_t bytes = self.type.bytes();
    std::byte *place = warp.locate(self.space, addressOf(warp, self, 1, lane), bytes, lane, true);
    uint64_t old = 0;
    std::memcpy(&old, place, bytes);
    uint64_t next = combine(self, old, warp.registers[self.operands[2]][lane],
                            warp.registers[self.operands.back()][lane]);
    std::memcpy(place, &next, bytes);
    warp.registers[self.operands[0]][lane] = old;
  });
}

enum Shuffling : uint8_t { Up, Down, Butterfly, Index };

/// The operands are the result, whether its source was in range, the value, the lane or the offset,
/// the bounds and the members.
void shuffle(Warp &warp, const Instruction &self, Mask mask) {
  Register values = warp.registers[self.operands[2]];
  forEachLane(mask, [&](int lane) {
    auto given = static_cast<int>(warp.registers[self.operands[3]][lane] & 31);
    auto bounds = static_cast<int>(warp.registers[self.operands[4]][lane]);
    int segment = (bounds >> 8) & 31;
    int limit = (lane & segment) | (bounds & 31 & ~segment);
    int source = std::array{lane - given, lane + given, lane ^ given,
                            (lane & segment) | (given & ~segment)}[self.variant];
    bool isInRange = self.variant == Up ? source >= limit : source <= limit;
    source = isInRange ? source : lane;
    warp.registers[self.operands[0]][lane] = (mask >> source) & 1 ? values[source] : ~uint64_t{0};
    warp.registers[self.operands[1]][lane] = isInRange;
  });
}

void pack(Warp &warp, const Instruction &self, Mask mask) {
  Type part{Type::Bits, self.type.bits / static_cast<int>(self.operands.size() - 1)};
  forEachLane(mask, [&](int lane) {
    uint64_t whole = 0;
    for (size_t i = 1; i < self.operands.size(); ++i)
      whole |= part.extend(warp.registers[self.operands[i]][lane]) << ((i - 1) * part.bits);
    warp.registers[self.operands[0]][lane] = whole;
  });
}

void unpack(Warp &warp, const Instruction &self, Mask mask) {
  size_t count = self.operands.size() - 1;
  forEachLane(mask, [&](int lane) {
    uint64_t whole = warp.registers[self.operands[count]][lane];
    for (size_t i = 0; i < count; ++i)
      warp.registers[self.operands[i]][lane] = whole >> (i * self.type.bits / count);
  });
}

Space takeSpace(Opcode &opcode) {
  return static_cast<Space>(opcode.takeOneOf({"global", "shared", "local", "param"}).value_or(-1) +
                            1);
}

Handler decodeLoadOrStore(Opcode &opcode, Instruction &instruction) {
  instruction.space = takeSpace(opcode);
  opcode.takeOneOf({"nc", "volatile"});
  size_t count = size_t{2} << opcode.takeOneOf({"v2", "v4"}).value_or(0);
  if (instruction.operands.size() != 2 && instruction.operands.size() != count + 1)
    return nullptr;
  auto handlers =
      opcode.name == "ld"
          ? std::array{load<uint8_t>, load<uint16_t>, load<uint32_t>, load<uint64_t>}
          : std::array{store<uint8_t>, store<uint16_t>, store<uint32_t>, store<uint64_t>};
  return handlers[std::countr_zero(static_cast<unsigned>(instruction.type.bytes()))];
}

Handler decodeAtomic(Opcode &opcode, Instruction &instruction) {
  instruction.space = takeSpace(opcode);
  opcode.take("relaxed");
  opcode.take("noftz");
  opcode.takeOneOf({"gpu", "sys"});
  std::optional<int> kind =
      opcode.takeOneOf({"add", "min", "max", "and", "or", "xor", "exch", "cas"});
  instruction.variant = kind.value_or(0);
  bool fits = kind && instruction.operands.size() == (kind == CompareAndSwap ? 4 : 3);
  return fits && (kind == Add || !instruction.type.isFloat()) ? atomic : nullptr;
}

} // namespace

Handler decodeAccess(Opcode &opcode, Instruction &instruction) {
  const std::string &name = opcode.name;
  auto same = [](const Instruction &, uint64_t x) { return x; };
  if (name == "ld" || name == "st")
    return decodeLoadOrStore(opcode, instruction);
  if (name == "atom")
    return decodeAtomic(opcode, instruction);
  if (name == "mov")
    return opcode.numFirst > 1  ? unpack
           : opcode.numLast > 1 ? pack
                                : lanewise<1>(instruction, same);
  if (name == "cvta") {
    opcode.take("to");
    takeSpace(opcode);
    return lanewise<1>(instruction, same);
  }
  if (name == "selp")
    return lanewise<3>(instruction, [](const Instruction &, uint64_t x, uint64_t y,
                                       uint64_t holds) { return holds & 1 ? x : y; });
  if (name != "shfl" || !opcode.take("sync"))
    return nullptr;
  if (opcode.numFirst == 1)
    instruction.operands.insert(instruction.operands.begin() + 1, Sink);
  std::optional<int> kind = opcode.takeOneOf({"up", "down", "bfly", "idx"});
  if (!kind || instruction.operands.size() != 6)
    return nullptr;
  instruction.variant = *kind;
  instruction.flow = Instruction::Shuffle;
  return shuffle;
}

} // namespace standin
