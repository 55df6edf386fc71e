#include "OpHelpers.h"

using namespace mlir;

namespace dtf {

LogicalResult SearchSortedOp::verify() {
  RankedTensorType sorted = getSorted().getType();
  if (sorted.getRank() == 1 ||
      (sorted.getRank() == 2 && getType().getRank() == 2 &&
       succeeded(verifyCompatibleDims({sorted.getDimSize(0), getType().getDimSize(0)}))))
    return success();
  return emitOpError() << "needs a sorted vector, or a matrix with a row for each row of "
                       << getInput().getType() << ", but has " << sorted;
}

ShardingRule SearchSortedOp::getShardingRule(Dims &) {
  ShardingRule rule = ShardingRule::collecting(*this);
  if (getSorted().getType().getRank() == 1)
    return rule.addAllBut(Factor::kNone);
  return rule.add({0, 0}, 0).add({1}, 1);
}

LogicalResult SampleCandidatesOp::verify() {
  if ((getSampler() == Sampler::Fixed) != static_cast<bool>(getWeights()))
    return emitOpError() << "takes weights if its distribution is 'fixed', and only then";
  if (getUnique() && getCount() > getRange())
    return emitOpError() << "cannot draw " << getCount() << " unique classes from " << getRange();
  // Such a sampler keeps a 32-bit number for each class.
  constexpr uint64_t mostWeighted = 1 << 30;
  if ((getSampler() == Sampler::Fixed || getSampler() == Sampler::Learned) &&
      getRange() > mostWeighted)
    return emitOpError() << "can weigh at most " << mostWeighted << " classes, but its range is "
                         << getRange();
  return success();
}

} // namespace dtf
