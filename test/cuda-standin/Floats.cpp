// Instructions on floats. The approximate ones are computed as exactly as the host can.

#include "Ptx.h"

#include <algorithm>
#include <cmath>

namespace standin {

double Type::decode(uint64_t word) const {
  if (bits == 64)
    return std::bit_cast<double>(word);
  if (bits == 16 && kind == Float)
    return static_cast<double>(std::bit_cast<_Float16>(static_cast<uint16_t>(word)));
  return std::bit_cast<float>(static_cast<uint32_t>(word << (32 - bits)));
}

uint64_t Type::encode(double value) const {
  if (bits == 64)
    return std::bit_cast<uint64_t>(value);
  if (bits == 16 && kind == Float)
    return std::bit_cast<uint16_t>(static_cast<_Float16>(value));
  auto single = std::bit_cast<uint32_t>(static_cast<float>(value));
  if (bits == 32)
    return single;
  return std::isnan(value) ? 0x7FFF : (single + 0x7FFF + ((single >> 16) & 1)) >> 16;
}

namespace {

using Self = const Instruction &;
using Word = uint64_t;

template <typename Real>
Real flushed(Self self, Real x) {
  return self.flushes && std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(Real(0), x) : x;
}

float singleOf(Self self, Word word) {
  return flushed(self, std::bit_cast<float>(static_cast<uint32_t>(word)));
}

/// The handler of `compute(instruction, reals...)` for the instruction's type.
template <size_t arity, typename Compute>
Handler onFloats(Instruction &self, Compute) {
  if (self.type.bits == 32)
    return lanewise<arity>(self, [](Self i, auto... words) -> Word {
      return std::bit_cast<uint32_t>(flushed<float>(i, Compute()(i, singleOf(i, words)...)));
    });
  return lanewise<arity>(self, [](Self i, auto... words) {
    auto half = [&](int shift) {
      return i.type.encode(
          flushed<double>(i, Compute()(i, flushed(i, i.type.decode(words >> shift))...)));
    };
    return i.type.isPair ? half(0) | (half(16) << 16) : half(0);
  });
}

/// A bit each for less, equal, greater and unordered.
bool compare(Self self, double x, double y) {
  return (self.variant >> (std::isunordered(x, y) ? 3 : (x >= y) + (x > y))) & 1;
}

void comparePairs(Warp &warp, Self self, Mask mask) {
  forEachLane(mask, [&](int lane) {
    auto half = [&](size_t operand, int which) {
      return self.type.decode(warp.registers[self.operands[operand]][lane] >> (16 * which));
    };
    for (int which = 0; which < 2; ++which)
      warp.registers[self.operands[which]][lane] = compare(self, half(2, which), half(3, which));
  });
}

Handler decodeFloatComparison(Opcode &opcode, Instruction &self) {
  std::optional<int> test = opcode.takeOneOf(
      {"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"});
  if (!test)
    return nullptr;
  self.variant = *test + 1;
  if (self.type.isPair)
    return self.operands.size() == 4 ? comparePairs : nullptr;
  return lanewise<2>(self, [](Self i, Word x, Word y) -> Word {
    return i.type.bits == 32 ? compare(i, singleOf(i, x), singleOf(i, y))
                             : compare(i, i.type.decode(x), i.type.decode(y));
  });
}

Word fromInteger(Self self, Word word) {
  word = self.type.extend(word);
  // Straight to the result's type, so that it is rounded once.
  auto convert = [&](auto value) {
    return self.resultType.encode(self.resultType.bits == 32 ? static_cast<float>(value)
                                                             : static_cast<double>(value));
  };
  return self.type.kind == Type::Signed ? convert(static_cast<int64_t>(word)) : convert(word);
}

Word fromFloat(Self self, Word word) {
  const Type &to = self.resultType;
  double x = self.type.bits == 32 ? singleOf(self, word) : self.type.decode(word);
  if (self.variant)
    x = std::nearbyint(x);
  if (to.isFloat())
    return to.encode(self.saturates ? (x > 0 ? std::min(x, 1.0) : 0) : x);
  bool isSigned = to.kind == Type::Signed;
  __int128 end = __int128{1} << (to.bits - isSigned);
  auto whole = static_cast<__int128>(std::isnan(x) ? 0 : std::clamp(x, -0x1p65, 0x1p65));
  return static_cast<Word>(std::clamp<__int128>(whole, isSigned ? -end : 0, end - 1));
}

Handler decodeConversion(Opcode &opcode, Instruction &self) {
  self.saturates = opcode.take("sat");
  if (self.resultType.isPair)
    return lanewise<2>(self, [](Self i, Word high, Word low) {
      return (fromFloat(i, high) << 16) | fromFloat(i, low);
    });
  if (self.type.isFloat())
    return lanewise<1>(self, [](Self i, Word x) { return fromFloat(i, x); });
  return lanewise<1>(self, [](Self i, Word x) { return fromInteger(i, x); });
}

enum Extreme : uint8_t { IsMax = 1, KeepsNan = 2 };

Handler decodeFunction(Opcode &opcode, Instruction &self) {
  const std::string &name = opcode.name;
  opcode.takeOneOf({"approx", "full"});
  if (name == "div")
    return onFloats<2>(self, [](Self, auto x, auto y) { return x / y; });
  if (name == "rcp")
    return onFloats<1>(self, [](Self, auto x) { return 1 / x; });
  if (name == "sqrt")
    return onFloats<1>(self, [](Self, auto x) { return std::sqrt(x); });
  if (name == "rsqrt")
    return onFloats<1>(self, [](Self, double x) { return 1 / std::sqrt(x); });
  if (name == "ex2")
    return onFloats<1>(self, [](Self, auto x) { return std::exp2(x); });
  if (name == "lg2")
    return onFloats<1>(self, [](Self, auto x) { return std::log2(x); });
  return nullptr;
}

} // namespace

Handler decodeFloat(Opcode &opcode, Instruction &self) {
  const std::string &name = opcode.name;
  if (!self.type.isFloat() && !self.resultType.isFloat())
    return nullptr;
  self.flushes = opcode.take("ftz");
  if (std::optional<int> mode =
          opcode.takeOneOf({"rn", "rz", "rm", "rp", "rni", "rzi", "rmi", "rpi"})) {
    self.rounding = std::array{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD}[*mode % 4];
    self.variant = *mode / 4;
  }
  if (name == "cvt")
    return decodeConversion(opcode, self);
  if (name == "setp")
    return decodeFloatComparison(opcode, self);
  if (name == "add")
    return onFloats<2>(self, [](Self, auto x, auto y) { return x + y; });
  if (name == "sub")
    return onFloats<2>(self, [](Self, auto x, auto y) { return x - y; });
  if (name == "mul")
    return onFloats<2>(self, [](Self, auto x, auto y) { return x * y; });
  if (name == "fma")
    return onFloats<3>(self, [](Self, auto x, auto y, auto z) { return std::fma(x, y, z); });
  if (name == "neg")
    return onFloats<1>(self, [](Self, auto x) { return -x; });
  if (name == "abs")
    return onFloats<1>(self, [](Self, auto x) { return std::abs(x); });
  if (name == "copysign")
    return onFloats<2>(self, [](Self, auto sign, auto x) { return std::copysign(x, sign); });
  if (name != "min" && name != "max")
    return decodeFunction(opcode, self);
  self.variant = (name == "max" ? IsMax : 0) | (opcode.take("NaN") ? KeepsNan : 0);
  return onFloats<2>(self, [](Self i, auto x, auto y) {
    if (std::isunordered(x, y))
      return std::isnan(x) == ((i.variant & KeepsNan) != 0) ? x : y;
    bool isAbove = x > y || (x == y && std::signbit(y));
    return isAbove == ((i.variant & IsMax) != 0) ? x : y;
  });
}

} // namespace standin
