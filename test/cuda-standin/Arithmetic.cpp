// Instructions on integers, bits and predicates.

#include "Ptx.h"

#include <algorithm>

namespace standin {
namespace {

using Self = const Instruction &;
using Word = uint64_t;

/// The exact value, whatever its type.
__int128 valueOf(Self self, Word x) {
  x = self.type.extend(x);
  return self.type.kind == Type::Signed ? __int128{static_cast<int64_t>(x)} : __int128{x};
}

enum Part : uint8_t { Low, High, Wide };

Word multiply(Self self, Word x, Word y) {
  auto product = static_cast<unsigned __int128>(valueOf(self, x)) * valueOf(self, y);
  return static_cast<Word>(self.variant == High ? product >> self.type.bits : product);
}

enum Carrying : uint8_t { TakesCarry = 4, SetsCarry = 8, Subtracts = 16 };

/// Adds or subtracts the last operand, to the one before or to the product of two.
void addWithCarry(Warp &warp, Self self, Mask mask) {
  Instruction factors;
  factors.type = self.type;
  factors.variant = self.variant % TakesCarry;
  Type bits{Type::Bits, self.type.bits};
  forEachLane(mask, [&](int lane) {
    auto operand = [&](size_t index) { return warp.registers[self.operands[index]][lane]; };
    size_t last = self.operands.size() - 1;
    __int128 x = bits.extend(last == 3 ? multiply(factors, operand(1), operand(2)) : operand(1));
    Word &carry = warp.registers[Carry][lane];
    __int128 y = __int128{bits.extend(operand(last))} + (self.variant & TakesCarry ? carry & 1 : 0);
    __int128 sum = self.variant & Subtracts ? x - y : x + y;
    warp.registers[self.operands[0]][lane] = static_cast<Word>(sum);
    if (self.variant & SetsCarry)
      carry = static_cast<Word>(sum >> self.type.bits) & 1;
  });
}

Handler decodeSum(Opcode &opcode, Instruction &self) {
  std::string stem = opcode.name.substr(0, 3);
  if (stem == "mul" || stem == "mad") {
    std::optional<int> part = opcode.takeOneOf({"lo", "hi", "wide"});
    if (!part)
      return nullptr;
    self.variant = *part;
  }
  if (int carrying = (opcode.take("cc") ? SetsCarry : 0) | (opcode.name != stem ? TakesCarry : 0)) {
    self.variant |= carrying | (stem == "sub" ? Subtracts : 0);
    return self.operands.size() == (stem == "mad" ? 4 : 3) ? addWithCarry : nullptr;
  }
  if (stem == "add")
    return lanewise<2>(self, [](Self, Word x, Word y) { return x + y; });
  if (stem == "sub")
    return lanewise<2>(self, [](Self, Word x, Word y) { return x - y; });
  if (stem == "mul")
    return lanewise<2>(self, [](Self i, Word x, Word y) { return multiply(i, x, y); });
  return lanewise<3>(self, [](Self i, Word x, Word y, Word z) { return multiply(i, x, y) + z; });
}

Word permute(Word x, Word y, Word selector) {
  Word bytes = static_cast<uint32_t>(x) | (y << 32);
  Word result = 0;
  for (int i = 0; i < 4; ++i, selector >>= 4) {
    auto byte = static_cast<int8_t>(bytes >> (selector & 7) * 8);
    result |= Word{static_cast<uint8_t>(selector & 8 ? byte >> 7 : byte)} << (i * 8);
  }
  return result;
}

Word extractField(Self self, Word x, Word start, Word length) {
  length &= 0xFF;
  if (length == 0)
    return 0;
  auto shifted = static_cast<Word>(valueOf(self, x) >> std::min<Word>(start & 0xFF, 64));
  return Type{self.type.kind, static_cast<int>(std::min<Word>(length, 64))}.extend(shifted);
}

Word insertField(Word field, Word base, Word start, Word length) {
  start &= 0xFF;
  if (start >= 64)
    return base;
  Word mask = ((length & 0xFF) >= 64 ? ~Word{0} : (Word{1} << (length & 0xFF)) - 1) << start;
  return (base & ~mask) | ((field << start) & mask);
}

Handler decodeBits(Opcode &opcode, Instruction &self) {
  const std::string &name = opcode.name;
  if (name == "and")
    return lanewise<2>(self, [](Self, Word x, Word y) { return x & y; });
  if (name == "or")
    return lanewise<2>(self, [](Self, Word x, Word y) { return x | y; });
  if (name == "xor")
    return lanewise<2>(self, [](Self, Word x, Word y) { return x ^ y; });
  if (name == "not")
    return lanewise<1>(self, [](Self, Word x) { return ~x; });
  if (name == "shl")
    return lanewise<2>(self,
                       [](Self, Word x, uint32_t count) { return count < 64 ? x << count : 0; });
  if (name == "shr")
    return lanewise<2>(self, [](Self i, Word x, uint32_t count) {
      return static_cast<Word>(valueOf(i, x) >> std::min(count, 64U));
    });
  if (name == "shf") {
    self.variant = opcode.takeOneOf({"l", "r"}).value_or(0);
    self.saturates = opcode.takeOneOf({"wrap", "clamp"}) == 1;
    return lanewise<3>(self, [](Self i, uint32_t low, Word high, uint32_t count) {
      count = i.saturates ? std::min(count, 32U) : count % 32;
      return (low | (high << 32)) >> (i.variant == 0 ? 32 - count : count);
    });
  }
  if (name == "clz")
    return lanewise<1>(self, [](Self i, Word x) -> Word {
      return i.type.bits - std::bit_width(i.type.extend(x));
    });
  if (name == "popc")
    return lanewise<1>(self,
                       [](Self i, Word x) -> Word { return std::popcount(i.type.extend(x)); });
  if (name == "prmt")
    return lanewise<3>(self, [](Self, Word x, Word y, Word z) { return permute(x, y, z); });
  if (name == "bfe")
    return lanewise<3>(self, [](Self i, auto... words) { return extractField(i, words...); });
  if (name == "bfi")
    return lanewise<4>(self, [](Self, auto... words) { return insertField(words...); });
  return nullptr;
}

Handler decodeComparison(Opcode &opcode, Instruction &self) {
  // A bit each for less, equal and greater.
  constexpr std::array outcomes = {2, 5, 1, 3, 4, 6, 1, 3, 4, 6};
  std::optional<int> test =
      opcode.takeOneOf({"eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs"});
  if (!test)
    return nullptr;
  self.variant = outcomes[*test];
  return lanewise<2>(self, [](Self i, Word x, Word y) -> Word {
    __int128 left = valueOf(i, x), right = valueOf(i, y);
    return (i.variant >> ((left >= right) + (left > right))) & 1;
  });
}

} // namespace

Handler decodeInteger(Opcode &opcode, Instruction &self) {
  const std::string &name = opcode.name;
  if (self.type.isFloat() || self.resultType.isFloat())
    return nullptr;
  for (const char *sum : {"add", "addc", "sub", "subc", "mul", "mad", "madc"})
    if (name == sum)
      return decodeSum(opcode, self);
  if (name == "setp")
    return decodeComparison(opcode, self);
  if (name == "cvt")
    return lanewise<1>(self, [](Self i, Word x) { return i.resultType.extend(i.type.extend(x)); });
  if (name == "neg")
    return lanewise<1>(self, [](Self, Word x) { return -x; });
  if (name == "abs")
    return lanewise<1>(self, [](Self i, Word x) { return valueOf(i, x) < 0 ? -x : x; });
  if (name == "min" || name == "max") {
    self.variant = name == "max";
    self.saturates = opcode.take("relu");
    return lanewise<2>(self, [](Self i, Word x, Word y) {
      Word chosen = (valueOf(i, x) > valueOf(i, y)) == (i.variant != 0) ? x : y;
      return i.saturates && valueOf(i, chosen) < 0 ? 0 : chosen;
    });
  }
  if (name != "div" && name != "rem")
    return decodeBits(opcode, self);
  self.variant = name == "rem";
  return lanewise<2>(self, [](Self i, Word x, Word y) {
    __int128 left = valueOf(i, x), right = valueOf(i, y);
    // The hardware does not trap, and what it gives is unspecified.
    return right == 0 ? ~Word{0} : static_cast<Word>(i.variant ? left % right : left / right);
  });
}

} // namespace standin
