#ifndef DTF_PLANNER_RANDOM_H
#define DTF_PLANNER_RANDOM_H

#include <bit>
#include <cstdint>
#include <iterator>

namespace dtf::planner {

/// SplitMix64. The standard distributions differ between libraries, and `log` between processors,
/// while every task that plans a program must find the same plan.
class Random {
public:
  uint64_t next() {
    uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  int32_t below(size_t bound) { return static_cast<int32_t>(((next() >> 32) * bound) >> 32); }
  bool oneIn(size_t times) { return below(times) == 0; }
  double uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  /// Halves its odds with each step of 1.
  double exponential() { return std::countl_zero(next()) + uniform(); }
  /// From 1 to below `2 << octaves`, with each octave as likely as any other.
  int32_t size(int octaves) {
    int32_t least = 1 << below(octaves + 1);
    return least + below(least);
  }

  template <typename Range>
  auto pick(const Range &items) {
    return items[below(std::size(items))];
  }
  template <typename Range>
  void shuffle(Range &&items) {
    for (size_t count = std::size(items); count > 1; --count)
      std::swap(items[count - 1], items[below(count)]);
  }

private:
  uint64_t state = 0;
};

} // namespace dtf::planner

#endif // DTF_PLANNER_RANDOM_H
