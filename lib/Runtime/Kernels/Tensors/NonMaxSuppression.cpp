// Greedy suppression of overlapping boxes, and the soft form of Bodla et al., "Soft-NMS".

#include "../Kernels.h"

#include <algorithm>
#include <cmath>
#include <queue>

namespace dtf {
namespace {

struct Box {
  /// Either pair of opposite corners will do.
  explicit Box(const float *corners)
      : top(std::min(corners[0], corners[2])), left(std::min(corners[1], corners[3])),
        bottom(std::max(corners[0], corners[2])), right(std::max(corners[1], corners[3])),
        area((bottom - top) * (right - left)) {}

  /// The intersection over the union.
  float overlapWith(const Box &other) const {
    if (area <= 0 || other.area <= 0)
      return 0;
    float height = std::min(bottom, other.bottom) - std::max(top, other.top);
    float width = std::min(right, other.right) - std::max(left, other.left);
    float shared = std::max(height, 0.0F) * std::max(width, 0.0F);
    return shared / (area + other.area - shared);
  }

  float top, left, bottom, right, area;
};

struct Candidate {
  /// Of equal scores, the first box is the best.
  bool operator<(const Candidate &other) const {
    return score < other.score || (score == other.score && index > other.index);
  }

  float score;
  int64_t index;
  /// How many of the picked boxes have lowered its score already.
  size_t numCompared = 0;
};

template <typename T>
using CountedVector = std::vector<T, CountingAllocator<T>>;

struct Limits {
  /// The candidate's score after the boxes that were picked since it was last looked at.
  float lowered(const Candidate &candidate, const Box &box, std::span<const Box> picked) const {
    float score = candidate.score;
    for (size_t i = picked.size(); i > candidate.numCompared && score > threshold; --i) {
      float ratio = box.overlapWith(picked[i - 1]);
      if (sigma > 0)
        score *= std::exp(-0.5F / sigma * ratio * ratio);
      else if (ratio > overlap)
        return threshold;
    }
    return score;
  }

  int64_t count;
  float overlap, threshold, sigma;
};

Status suppress(const Call &call) {
  std::span<float> scores = call.input(1).values<float>();
  if (call.input(0).shape() != Shape{std::ssize(scores), 4})
    return invalidArgument("the boxes need the shape ", formatShape(Shape{std::ssize(scores), 4}),
                           " for these scores, but have ", formatShape(call.input(0).shape()));
  auto scalar = [&](size_t index) { return call.input(index).values<float>().front(); };
  Limits limits{call.input(2).integerAt(0), scalar(3), scalar(4), scalar(5)};
  if (bool isSound =
          limits.count >= 0 && limits.overlap >= 0 && limits.overlap <= 1 && limits.sigma >= 0;
      !isSound)
    return invalidArgument("the count and sigma must not be negative, and the overlap must be from "
                           "0 to 1, but they are ",
                           limits.count, ", ", limits.sigma, " and ", limits.overlap);

  CountedVector<Candidate> eligible, picked;
  for (int64_t i = 0; i < std::ssize(scores); ++i)
    if (scores[i] > limits.threshold)
      eligible.push_back({scores[i], i});
  std::priority_queue queue(std::less<>(), std::move(eligible));
  CountedVector<Box> pickedBoxes;
  const float *corners = call.input(0).values<float>().data();
  while (std::ssize(picked) < limits.count && !queue.empty()) {
    Candidate best = queue.top();
    queue.pop();
    Box box(corners + (4 * best.index));
    float score = limits.lowered(best, box, pickedBoxes);
    if (score == best.score) {
      picked.push_back(best);
      pickedBoxes.push_back(box);
    } else if (score > limits.threshold) {
      queue.push({score, best.index, picked.size()});
    }
  }

  DTF_TRY(call.allocateOutput(0, {std::ssize(picked)}));
  DTF_TRY(call.allocateOutput(1, {std::ssize(picked)}));
  std::ranges::transform(picked, call.output(0).values<int64_t>().begin(), &Candidate::index);
  std::ranges::transform(picked, call.output(1).values<float>().begin(), &Candidate::score);
  return {};
}

class SuppressionKernel : public Kernel {
public:
  void start(const Call &call) const override { call.finish(suppress(call)); }

  /// Each box may meet every other.
  int64_t cost(const Call &call) const override {
    int64_t corners = std::min<int64_t>(call.input(0).size(), 1 << 20);
    return corners * corners / 4;
  }
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &, const instr::NonMaxSuppression &) {
  return KernelPointer(std::make_shared<SuppressionKernel>());
}

} // namespace dtf
