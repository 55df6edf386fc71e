#include "dtf/Training/Batches.h"

#include <bit>

namespace dtf {

/// SplitMix64's finaliser.
static uint64_t scramble(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

/// A Feistel network permutes the next power of four. Applying it until the result is in range
/// again makes it a permutation of [0, count).
static uint64_t permute(uint64_t index, uint64_t count, uint64_t key) {
  constexpr uint64_t rounds = 6;
  int half = static_cast<int>(std::bit_width(count) + 1) / 2;
  uint64_t mask = (uint64_t{1} << half) - 1;
  do {
    for (uint64_t round = 0; round < rounds; ++round) {
      uint64_t right = index & mask;
      index =
          (right << half) | ((index >> half) ^ (scramble(key + (right * rounds) + round) & mask));
    }
  } while (index >= count);
  return index;
}

std::vector<int64_t> BatchOrder::rowsOf(uint64_t step) const {
  std::vector<int64_t> rows(batchSize);
  uint64_t position = ((step * numWorkers) + worker) * batchSize;
  for (int64_t &row : rows) {
    uint64_t epoch = position / numRows;
    uint64_t index = position++ % numRows;
    row = static_cast<int64_t>(seed ? permute(index, numRows, scramble(scramble(*seed + 1) + epoch))
                                    : index);
  }
  return rows;
}

} // namespace dtf
