#include "../Kernels.h"
#include "RandomStream.h"
#include "SerialDraws.h"

#include <numeric>

namespace dtf {

/// Fisher and Yates's shuffle, with one word for each place but the last.
static Status permute(const Call &call, RandomStream &stream) {
  Shape shape = call.outputShapeFrom(0);
  if (shape[0] > UINT32_MAX)
    return invalidArgument("at most ", UINT32_MAX, " elements can be shuffled, not ", shape[0]);
  DTF_TRY(call.allocateOutput(0, shape));
  std::span<int64_t> order = call.output(0).values<int64_t>();
  std::iota(order.begin(), order.end(), 0);
  if (order.size() < 2)
    return {};
  SerialDraws draws(stream.philox, call.instructionSet(),
                    stream.reserveBlocks(call, (order.size() + 2) / 4));
  for (size_t i = 0; i + 1 < order.size(); ++i)
    std::swap(order[i], order[i + (draws.bits() % static_cast<uint32_t>(order.size() - i))]);
  return {};
}

Result<KernelPointer> createKernel(const KernelSetup &setup,
                                   const instr::RandomPermutation &attributes) {
  DTF_ASSIGN(std::shared_ptr<RandomStream> stream,
             RandomStream::open(setup, attributes.stream, attributes.seed, attributes.seed2));
  return makeKernel(Effort::PerElement,
                    [stream](const Call &call) { return permute(call, *stream); });
}

} // namespace dtf
