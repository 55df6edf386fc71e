// Products of a warp's matrices, and the instructions that feed them.

#include "Ptx.h"

#include <algorithm>
#include <cstring>

namespace standin {
namespace {

void requireWholeWarp(Mask mask) {
  if (mask != ~Mask{0})
    throw Fault(CUDA_ERROR_LAUNCH_FAILED, "some lanes skip an instruction of the whole warp");
}

/// Lanes 8i to 8i + 7 name the rows of matrix i. Each lane gets two neighbours of each matrix.
void loadMatrices(Warp &warp, const Instruction &self, Mask mask) {
  requireWholeWarp(mask);
  std::array<std::array<uint16_t, 8>, kLanes> rows;
  for (int lane = 0; lane < kLanes; ++lane) {
    uint64_t address = warp.registers[self.operands[4]][lane] + self.offset;
    std::memcpy(rows[lane].data(), warp.locate(Space::Shared, address, 16, lane, false), 16);
  }
  for (int matrix = 0; matrix < 4; ++matrix) {
    for (int lane = 0; lane < kLanes; ++lane) {
      auto at = [&](int column) -> uint64_t {
        return self.variant ? rows[(8 * matrix) + column][lane / 4]
                            : rows[(8 * matrix) + (lane / 4)][column];
      };
      warp.registers[self.operands[matrix]][lane] =
          at(lane % 4 * 2) | (at((lane % 4 * 2) + 1) << 16);
    }
  }
}

/// The operands are D, A, B and C of D = A B + C, in 4, 4, 2 and 4 registers.
void multiplyMatrices(Warp &warp, const Instruction &self, Mask mask) {
  requireWholeWarp(mask);
  auto valueIn = [&](int operand, int line, int k) {
    uint64_t pair = warp.registers[self.operands[operand]][(line % 8 * 4) + (k % 8 / 2)];
    return static_cast<float>(self.type.decode(pair >> (k % 2 * 16)));
  };
  std::array<std::array<float, 16>, 16> a, b;
  for (int line = 0; line < 16; ++line) {
    for (int k = 0; k < 16; ++k) {
      a[line][k] = valueIn(4 + (line / 8) + (k / 8 * 2), line, k);
      b[line][k] = valueIn(8 + (k / 8), line, k);
    }
  }
  std::array<Register, 4> sums;
  for (int i = 0; i < 4; ++i) {
    for (int lane = 0; lane < kLanes; ++lane) {
      auto sum =
          std::bit_cast<float>(static_cast<uint32_t>(warp.registers[self.operands[10 + i]][lane]));
      for (int k = 0; k < 16; ++k)
        sum += a[(lane / 4) + (i / 2 * 8)][k] * b[(lane % 4 * 2) + (i % 2)][k];
      sums[i][lane] = std::bit_cast<uint32_t>(sum);
    }
  }
  for (int i = 0; i < 4; ++i)
    warp.registers[self.operands[i]] = sums[i];
}

/// The target is poisoned until the lane waits. Bytes beyond the source's size are zeros.
void beginCopy(Warp &warp, const Instruction &self, Mask mask) {
  forEachLane(mask, [&](int lane) {
    auto operand = [&](size_t index) { return warp.registers[self.operands[index]][lane]; };
    Warp::AsyncCopy copy{operand(0) + self.offset, {}, lane};
    size_t size = copy.bytes.size(),
           given = self.operands.size() > 3 ? static_cast<uint32_t>(operand(3)) : size;
    if (operand(2) != size || given > size)
      throw Fault(CUDA_ERROR_LAUNCH_FAILED, "a copy past the first cache must have 16 bytes");
    std::memcpy(copy.bytes.data(),
                warp.locate(Space::Global, operand(1) + self.sourceOffset, size, lane, false),
                given);
    std::fill_n(warp.locate(Space::Shared, copy.to, size, lane, true), size, kPoison);
    warp.copies.push_back(copy);
  });
}

void commitCopies(Warp &warp, const Instruction &, Mask mask) {
  for (Warp::AsyncCopy &copy : warp.copies)
    copy.isCommitted |= ((mask >> copy.lane) & 1) != 0;
}

void awaitCopies(Warp &warp, const Instruction &self, Mask mask) {
  if (warp.registers[self.operands[0]][0] != 0)
    throw Fault(CUDA_ERROR_LAUNCH_FAILED, "the stand-in can only wait for all groups of copies");
  std::erase_if(warp.copies, [&](const Warp::AsyncCopy &copy) {
    if (!copy.isCommitted || !((mask >> copy.lane) & 1))
      return false;
    std::ranges::copy(copy.bytes,
                      warp.locate(Space::Shared, copy.to, copy.bytes.size(), copy.lane, true));
    return true;
  });
}

} // namespace

Handler decodeTensorCores(Opcode &opcode, Instruction &instruction) {
  auto takeAll = [&](std::initializer_list<std::string_view> modifiers) {
    return std::ranges::all_of(modifiers, [&](std::string_view each) { return opcode.take(each); });
  };
  size_t count = instruction.operands.size();
  if (opcode.name == "ldmatrix" && count == 5 &&
      takeAll({"sync", "aligned", "m8n8", "x4", "shared"})) {
    instruction.variant = opcode.take("trans");
    return loadMatrices;
  }
  if (opcode.name == "mma" && count == 14 && opcode.types.size() == 4 &&
      opcode.types[0].bits == 32 && takeAll({"sync", "aligned", "m16n8k16", "row", "col"})) {
    instruction.type = opcode.types[1];
    return multiplyMatrices;
  }
  if (opcode.name != "cp" || !opcode.take("async"))
    return nullptr;
  if (opcode.take("commit_group"))
    return commitCopies;
  if (count == 1 && opcode.take("wait_group"))
    return awaitCopies;
  return count >= 3 && takeAll({"cg", "shared", "global"}) ? beginCopy : nullptr;
}

} // namespace standin
