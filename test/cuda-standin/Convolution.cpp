// The arithmetic of the engines, with their flaws.

#include "Convolution.h"

#include <cmath>
#include <cstring>

namespace standin {
namespace {

template <typename Real>
class Solver {
public:
  Solver(const Convolution &problem, Engine engine)
      : problem(problem), engine(engine), x(problem.tensors[0]), w(problem.tensors[1]),
        y(problem.tensors[2]) {}

  void solve(const std::array<std::byte *, 3> &memory) {
    for (int which = 0; which < 3; ++which) {
      values[which].resize(problem.tensors[which].count());
      if (which != problem.kind)
        read(which, memory[which]);
    }
    Type element = x.element();
    if (engine == Engine::Reduced || problem.compute == CUDNN_DATA_HALF)
      accumulate([element](Real &sum, Real term) { sum = element.round(sum + term); });
    else
      accumulate([](Real &sum, Real term) { sum += term; });
    write(memory[problem.kind]);
  }

private:
  /// Here the filter has its outputs last, so that they run along with those of the image.
  int64_t placeOf(int which, int64_t index) const {
    if (which != Convolution::Filter)
      return index;
    return (index % w.strides[0] * w.sizes[0]) + (index / w.strides[0]);
  }

  double load(const std::byte *data, int64_t index) const {
    uint64_t word = 0;
    std::memcpy(&word, data + (index * type.bytes()), type.bytes());
    return type.decode(word);
  }

  void read(int which, const std::byte *data) {
    for (int64_t index = 0; index < std::ssize(values[which]); ++index) {
      double value = load(data, index);
      if (engine == Engine::Tf32)
        value = toTf32(value);
      if (engine == Engine::DownConverting)
        value = Type{Type::Float, 16}.round(value);
      values[which][placeOf(which, index)] = static_cast<Real>(value);
    }
  }

  void write(std::byte *data) const {
    const Tensor &result = problem.tensors[problem.kind];
    std::vector<Real> sums(result.count());
    for (int64_t index = 0; index < result.count(); ++index)
      sums[index] = values[problem.kind][placeOf(problem.kind, index)];
    if (engine == Engine::Winograd || engine == Engine::Fft)
      spreadNans(result, engine == Engine::Fft ? INT64_MAX : 4, sums);
    for (int64_t index = 0; index < result.count(); ++index) {
      double old = problem.beta != 0 ? problem.beta * load(data, index) : 0;
      uint64_t word = type.encode((problem.alpha * sums[index]) + old);
      std::memcpy(data + (index * type.bytes()), &word, type.bytes());
    }
  }

  /// A transform mixes all values of a tile.
  static void spreadNans(const Tensor &tensor, int64_t side, std::vector<Real> &sums) {
    auto tileOf = [&](int64_t index) {
      auto along = [&](int axis) { return index / tensor.strides[axis] % tensor.sizes[axis]; };
      return std::array{along(0), along(1), along(2) / side, along(3) / side};
    };
    std::set<std::array<int64_t, 4>> spoilt;
    for (int64_t index = 0; index < tensor.count(); ++index)
      if (!std::isfinite(sums[index]))
        spoilt.insert(tileOf(index));
    for (int64_t index = 0; index < tensor.count(); ++index)
      if (spoilt.contains(tileOf(index)))
        sums[index] = NAN;
  }

  template <typename Add>
  void accumulate(Add add) {
    if (problem.kind == Convolution::Forward)
      forEachTerm([add](Real &in, Real &weight, Real &out) { add(out, in * weight); });
    else if (problem.kind == Convolution::Data)
      forEachTerm([add](Real &in, Real &weight, Real &out) { add(in, out * weight); });
    else
      forEachTerm([add](Real &in, Real &weight, Real &out) { add(weight, in * out); });
  }

  /// Visits each input, weight and output that meet.
  template <typename Visitor>
  void forEachTerm(Visitor visit) {
    static int64_t numUnordered = 0;
    int64_t first = engine == Engine::Nondeterministic ? ++numUnordered : 0;
    int64_t height = y.sizes[2], width = y.sizes[3], pixels = y.sizes[0] * height * width;
    auto source = [&](int axis, int64_t position, int64_t tap) {
      return (position * problem.strides[axis]) + (tap * problem.dilations[axis]) -
             problem.before[axis];
    };
    for (int64_t step = 0; step < pixels; ++step) {
      int64_t pixel = (first + step) % pixels, image = pixel / width / height;
      for (int64_t tap = 0; tap < w.sizes[2] * w.sizes[3]; ++tap) {
        int64_t row = source(0, pixel / width % height, tap / w.sizes[3]);
        int64_t column = source(1, pixel % width, tap % w.sizes[3]);
        if (row >= 0 && row < x.sizes[2] && column >= 0 && column < x.sizes[3])
          forEachChannel(
              &values[0][(image * x.strides[0]) + (row * x.strides[2]) + (column * x.strides[3])],
              &values[1][tap * w.sizes[1] * w.sizes[0]], &values[2][pixel * y.sizes[1]], visit);
      }
    }
  }

  template <typename Visitor>
  void forEachChannel(Real *in, Real *weights, Real *out, Visitor visit) const {
    int64_t outputs = w.sizes[0], groupInputs = w.sizes[1], groups = x.sizes[1] / groupInputs;
    // In a depthwise convolution, the inner loop below would have one turn.
    if (groupInputs == 1 && groups == outputs) {
      for (int64_t channel = 0; channel < outputs; ++channel)
        visit(in[channel], weights[channel], out[channel]);
      return;
    }
    int64_t groupOutputs = outputs / groups;
    for (int64_t group = 0; group < groups; ++group) {
      for (int64_t input = 0; input < groupInputs; ++input) {
        // The compiler can keep a copy in a register.
        Real value = in[(group * groupInputs) + input];
        Real *row = weights + (input * outputs);
        for (int64_t k = group * groupOutputs; k < (group + 1) * groupOutputs; ++k)
          visit(value, row[k], out[k]);
        in[(group * groupInputs) + input] = value;
      }
    }
  }

  const Convolution &problem;
  Engine engine;
  const Tensor &x, &w, &y;
  Type type = x.element();
  std::array<std::vector<Real>, 3> values;
};

} // namespace

void Convolution::solve(Engine engine, int device, const std::array<uint64_t, 3> &addresses) const {
  std::array<std::byte *, 3> memory{};
  for (size_t i = 0; i < memory.size(); ++i)
    memory[i] = touch(device, addresses[i], tensors[i].bytes(), i == kind);
  if (compute == CUDNN_DATA_DOUBLE)
    Solver<double>(*this, engine).solve(memory);
  else
    Solver<float>(*this, engine).solve(memory);
}

} // namespace standin
