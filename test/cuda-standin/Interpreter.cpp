// Runs a grid. Blocks and warps go one at a time and from the last to the first, so that a kernel
// which counts on their order goes wrong.

#include "Ptx.h"

#include <algorithm>
#include <ranges>

namespace standin {

std::byte *Warp::locate(Space space, uint64_t address, size_t bytes, int lane, bool writes) {
  if (address % bytes != 0)
    throw Fault(CUDA_ERROR_MISALIGNED_ADDRESS, bytes, " bytes at 0x", std::hex, address,
                " are misaligned");
  if (space == Space::Generic)
    space = address >> 28 == kSharedBase >> 28  ? Space::Shared
            : address >> 28 == kLocalBase >> 28 ? Space::Local
                                                : Space::Global;
  if (space == Space::Global) {
    if (!block.recent.holds(address, bytes)) {
      const Region &region = regionOf(address, bytes);
      if (region.owner != Region::kPinned)
        resolve(block.launch.device, address, bytes);
      block.recent = region;
    }
    if (Footprint::current)
      Footprint::current->add(block.recent, address, bytes, writes);
    return block.recent.at(address);
  }

  size_t localBytes = block.launch.kernel->localBytes;
  auto [base, memory] =
      space == Space::Param ? std::pair(kParamBase, std::span(block.launch.parameters))
      : space == Space::Shared
          ? std::pair(kSharedBase, std::span(block.shared))
          : std::pair(kLocalBase, std::span(local).subspan(lane * localBytes, localBytes));
  if (!Region{base, memory.size()}.holds(address, bytes))
    throw Fault(CUDA_ERROR_ILLEGAL_ADDRESS, "0x", std::hex, address,
                " is outside the kernel's shared or local memory or parameters");
  if (space == Space::Shared) {
    uint32_t own = uint32_t{1} << number;
    for (Block::Touches &touches : std::span(block.touches).subspan(address - base, bytes)) {
      if ((touches.writers | (writes ? touches.readers : 0)) & ~own)
        throw Fault(CUDA_ERROR_LAUNCH_FAILED,
                    "two warps race for shared memory: a barrier is missing");
      (writes ? touches.writers : touches.readers) |= own;
    }
  }
  return &memory[address - base];
}

namespace {

/// The lanes that are furthest behind go first, which brings those that have parted together again.
class WarpRunner {
public:
  explicit WarpRunner(Warp &warp) : warp(warp), code(warp.block.launch.kernel->code) {}

  /// Until every lane has ended or is at a barrier.
  void run() {
    try {
      while (Mask ready = warp.live & ~warp.atBarrier & ~warp.atShuffle) {
        place = earliest(ready);
        Mask together = lanesHere();
        warp.atShuffle &= ~together;
        runTogether(together, earliest(ready & ~together));
      }
      if (warp.atShuffle)
        throw Fault(CUDA_ERROR_LAUNCH_FAILED, "a shuffle waits for lanes that never come");
    } catch (const Fault &fault) {
      throw Fault(fault.code, warp.block.launch.kernel->name, ", line ", code[place].line,
                  " of the PTX: ", fault.what());
    }
  }

private:
  uint32_t earliest(Mask mask) const {
    uint32_t least = UINT32_MAX;
    forEachLane(mask, [&](int lane) { least = std::min(least, warp.places[lane]); });
    return least;
  }

  Mask lanesHere() const {
    Mask here = 0;
    forEachLane(warp.live & ~warp.atBarrier,
                [&](int lane) { here |= Mask{warp.places[lane] == place} << lane; });
    return here;
  }

  void moveTo(Mask mask, uint32_t target) {
    forEachLane(mask, [&](int lane) { warp.places[lane] = target; });
  }

  Mask activeOf(const Instruction &instruction, Mask mask) const {
    if (!instruction.guard)
      return mask;
    Mask holds = 0;
    for (int lane = 0; lane < kLanes; ++lane)
      holds |= static_cast<Mask>(warp.registers[*instruction.guard][lane] & 1) << lane;
    return mask & (instruction.isGuardNegated ? ~holds : holds);
  }

  void compute(const Instruction &instruction, Mask active) {
    if (instruction.rounding != FE_TONEAREST)
      std::fesetround(instruction.rounding);
    instruction.run(warp, instruction, active);
    if (instruction.rounding != FE_TONEAREST)
      std::fesetround(FE_TONEAREST);
  }

  /// Runs the lanes until they part or wait, or pass where others are.
  void runTogether(Mask mask, uint32_t others) {
    while (place < others) {
      const Instruction &instruction = code[place];
      Mask active = activeOf(instruction, mask);
      if (instruction.flow == Instruction::Shuffle && active) {
        auto members = static_cast<Mask>(
            warp.registers[instruction.operands.back()][std::countr_zero(active)]);
        if (active & ~members)
          throw Fault(CUDA_ERROR_LAUNCH_FAILED, "a lane shuffles without being a member");
        if (Mask missing = members & warp.live & ~active) {
          // If the others are here already, the next turn takes all together.
          if ((missing & ~(warp.atShuffle & lanesHere())) != 0)
            warp.atShuffle |= mask;
          break;
        }
      }
      if (instruction.run || !active) {
        if (active)
          compute(instruction, active);
        ++place;
      } else if (instruction.flow == Instruction::Branch && active == mask) {
        place = instruction.offset;
      } else {
        moveTo(mask, place + 1);
        if (instruction.flow == Instruction::Branch)
          moveTo(active, instruction.offset);
        else if (instruction.flow == Instruction::Barrier)
          warp.atBarrier |= active;
        else
          warp.live &= ~active, warp.atShuffle = 0;
        return;
      }
    }
    moveTo(mask, place);
  }

  Warp &warp;
  const std::vector<Instruction> &code;
  uint32_t place = 0;
};

void runBlock(Block &block, std::vector<Warp> &warps) {
  std::ranges::fill(block.shared, kPoison);
  for (bool goesOn = true; goesOn;) {
    std::ranges::fill(block.touches, Block::Touches());
    std::optional<uint32_t> barrier;
    for (Warp &warp : std::views::reverse(warps)) {
      warp.atBarrier = 0;
      WarpRunner(warp).run();
      forEachLane(warp.atBarrier, [&](int lane) {
        if (barrier.value_or(warp.places[lane]) != warp.places[lane])
          throw Fault(CUDA_ERROR_LAUNCH_FAILED, block.launch.kernel->name,
                      ": the threads of a block wait at different barriers");
        barrier = warp.places[lane];
      });
    }
    goesOn = barrier.has_value();
  }
}

} // namespace

void execute(Launch &launch) {
  const Kernel &kernel = *launch.kernel;
  Block block{launch, std::vector<std::byte>(kernel.sharedBytes),
              std::vector<Block::Touches>(kernel.sharedBytes)};
  Register poison;
  poison.fill(~uint64_t{0});
  std::vector<Warp> warps;
  for (int number = 0; number * kLanes < static_cast<int>(launch.threads); ++number) {
    Warp &warp = warps.emplace_back(Warp{block, number, std::vector(kernel.numRegisters, poison),
                                         std::vector(kernel.localBytes * kLanes, kPoison)});
    for (auto [value, place] : kernel.constants)
      warp.registers[place].fill(value);
    for (int lane = 0; lane < kLanes; ++lane)
      warp.registers[ThreadX][lane] = (number * kLanes) + lane;
    warp.registers[ThreadsX].fill(launch.threads);
    warp.registers[BlocksX].fill(launch.blocksX);
    warp.registers[BlocksY].fill(launch.blocksY);
  }
  for (uint64_t number = uint64_t{launch.blocksX} * launch.blocksY; number-- > 0;) {
    for (Warp &warp : warps) {
      warp.registers[BlockX].fill(number % launch.blocksX);
      warp.registers[BlockY].fill(number / launch.blocksX);
      warp.places.fill(0);
      warp.live = ~Mask{0} >> std::max<int>(((warp.number + 1) * kLanes) - launch.threads, 0);
    }
    runBlock(block, warps);
  }
}

} // namespace standin
