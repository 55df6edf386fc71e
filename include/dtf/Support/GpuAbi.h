// What generated GPU code and the runtime agree on. Every parameter of a kernel is an address or an
// i64, and a kernel covers its work with whatever grid it is given, unless it says what grid it
// needs.

#ifndef DTF_SUPPORT_GPUABI_H
#define DTF_SUPPORT_GPUABI_H

#include "dtf/Support/Window.h"

namespace dtf::gpu {

constexpr int64_t kThreadsPerBlock = 256;
constexpr int64_t kThreadsPerWarp = 32;
/// Bounds a grid, so that an index of 32 bits can step through 2^30 elements.
constexpr int64_t kMaxBlocks = 1 << 20;
/// The widest access. Every tensor on a GPU is aligned to it.
constexpr int64_t kVectorBytes = 16;

/// Every driver takes 4096 bytes of parameters. A kernel with more words than that takes one less
/// than this, and then the address of an array with the rest.
constexpr size_t kMaxParameters = 512;

/// Blocks share a reduction only if each thread would otherwise take more turns than this.
constexpr int64_t kTurnsWorthSharing = 32;

/// Attention's kernels take (batch, heads, groups, queries, keys), and then for each operand its
/// address or null, and its four strides in the usual order. Their grid needs a block for each part
/// of the work, in rows of `kMaxBlocks`.
namespace attention {

/// `Output` is the result, or the gradient that is given for it.
enum Operand : uint8_t { Query, Key, Value, Output, Bias, Statistics, OfQuery, OfKey, OfValue };
constexpr size_t kNumOperands = OfValue + 1;
/// The queries or the keys that a block takes.
constexpr int64_t kRowsPerBlock = 128;
/// The gradient's first kernel leaves the second [batch, heads, statistics, queries] floats. The
/// queries are padded to whole blocks.
constexpr int64_t kNumStatistics = 3;

/// Up to so many queries each get blocks of their own. Those kernels also take the number of blocks
/// that share a query's keys. If that is above 1, the statistics are [batch, heads, queries,
/// shares] records: the sums, and then the largest score and the total weight in one more vector.
constexpr int64_t kFewQueries = 8;
inline int64_t floatsPerShare(int64_t valueDepth) { return valueDepth + (kVectorBytes / 4); }

} // namespace attention

/// Up to so many rows are multiplied one by one, each with all of the weights.
constexpr int64_t kFewRows = 4;

/// A thread of a depthwise convolution takes so many neighbours in a row. Each such strip begins at
/// the same phase of the stride.
inline int64_t stripFor(const Slide &width) { return width.stride == 3 ? 3 : 4; }

/// The last parameters of the kernels of convolutions and pools.
inline Shape numbersOf(const Sweep &sweep) {
  Shape numbers;
  for (const Slide &axis : {sweep.height, sweep.width})
    numbers.insert(numbers.end(),
                   {axis.input, axis.output, axis.taps, axis.stride, axis.dilation, axis.before});
  numbers.insert(numbers.end(), {sweep.batch, sweep.channels, sweep.outputChannels, sweep.groups});
  return numbers;
}

/// Whether a convolution is the product of its image, as it stands, with its filter.
inline bool isMatrixProduct(const Sweep &sweep) {
  auto seesOnePixel = [](const Slide &axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.input == axis.output;
  };
  return sweep.groups == 1 && seesOnePixel(sweep.height) && seesOnePixel(sweep.width);
}

/// A kernel that checks its data takes three last parameters: the address of the run's failure flag
/// (an i32 on the GPU), that of a report in pinned memory, and the number of the check. The thread
/// that sets the flag writes the report. Kernels leave variables as they are once the flag is set.
struct FailureReport {
  /// Zero until a check fails.
  int64_t check;
  int64_t position, value;
};

/// A compute capability, as 90 for 9.0.
using Architecture = int;
constexpr Architecture kOldestArchitecture = 80;

/// A bundle names its GPU code as NVIDIA's tools do.
constexpr std::string_view kCubinPrefix = "sm_";
constexpr std::string_view kPtxPrefix = "compute_";

inline bool isGpuCode(std::string_view name) {
  return name.starts_with(kCubinPrefix) || name.starts_with(kPtxPrefix);
}

inline std::optional<Architecture> architectureOf(std::string_view name, std::string_view prefix) {
  std::optional<int64_t> number =
      name.starts_with(prefix) ? parseInteger(name.substr(prefix.size())) : std::nullopt;
  return number > 0 && number < 1000 ? std::optional<Architecture>(*number) : std::nullopt;
}

} // namespace dtf::gpu

#endif // DTF_SUPPORT_GPUABI_H
