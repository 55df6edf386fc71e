#include "Commands.h"

#include "dtf/Support/GpuAbi.h"

#include <absl/container/inlined_vector.h>

#include <cstring>

namespace dtf::gpu {
namespace {

/// Its parameters follow it.
struct LaunchCommand {
  Function function;
  Grid grid;
  uint64_t numParameters;
};

struct CopyCommand {
  uint64_t direction;
  Address to, from;
  uint64_t bytes;
};

struct ZeroCommand {
  Address to;
  uint64_t bytes;
};

struct MultiplyCommand {
  Blas *blas;
  Product product;
  Operands operands;
};

struct ConvolveCommand {
  Dnn *dnn;
  const Dnn::Plan *plan;
  ConvolutionOperands operands;
};

template <typename Command>
Command take(const uint64_t *&next) {
  Command command;
  std::memcpy(static_cast<void *>(&command), next, sizeof(command));
  next += sizeof(command) / sizeof(*next);
  return command;
}

Status issueLaunch(const uint64_t *&next, Stream stream) {
  auto [function, grid, numParameters] = take<LaunchCommand>(next);
  absl::InlinedVector<void *, 32> parameters(numParameters);
  for (void *&parameter : parameters)
    parameter = const_cast<uint64_t *>(next++);
  return driver().launchKernel(function, grid.x, grid.y, 1, kThreadsPerBlock, 1, 1, 0, stream,
                               parameters.data(), nullptr);
}

Status issueCopy(const CopyCommand &command, Stream stream) {
  auto [direction, to, from, bytes] = command;
  if (static_cast<Copy>(direction) == Copy::HostToDevice)
    return driver().memcpyHtoD(to, pointerTo(from), bytes, stream);
  if (static_cast<Copy>(direction) == Copy::DeviceToHost)
    return driver().memcpyDtoH(pointerTo(to), from, bytes, stream);
  return driver().memcpyDtoD(to, from, bytes, stream);
}

} // namespace

std::array<Access, 5> accessesOfProduct(const Product &product, const Operands &operands) {
  uint64_t width = sizeOf(product.elementType());
  auto bytesOf = [&](int64_t size, int64_t stride) {
    return (((product.batches - 1) * stride) + size) * width;
  };
  uint64_t results = product.batches * product.rows * product.columns;
  return {{{operands.result, results * sizeOf(product.resultType()), true},
           {operands.a, bytesOf(product.rows * product.depth, product.strideA)},
           {operands.b, bytesOf(product.depth * product.columns, product.strideB)},
           {operands.bias, operands.bias ? product.columns * width : 0},
           {operands.workspace, operands.workspaceBytes, true}}};
}

template <typename Command>
void Commands::append(Kind kind, const Command &command, std::span<const Access> touched) {
  static_assert(std::has_unique_object_representations_v<Command>);
  Start begin{words.size(), accesses.size()};
  accesses.insert(accesses.end(), touched.begin(), touched.end());
  words.push_back(static_cast<uint64_t>(kind));
  size_t start = words.size();
  words.resize(start + (sizeof(command) / sizeof(uint64_t)));
  std::memcpy(&words[start], &command, sizeof(command));
  starts.push_back(begin);
}

void Commands::launch(Function function, Grid grid, const Parameters &parameters) {
  append(Kind::Launch, LaunchCommand{function, grid, parameters.words.size()}, parameters.accesses);
  words.insert(words.end(), parameters.words.begin(), parameters.words.end());
}

void Commands::copy(Copy direction, Address to, Address from, uint64_t bytes) {
  if (bytes == 0)
    return;
  append(Kind::Copy, CopyCommand{static_cast<uint64_t>(direction), to, from, bytes},
         std::array{Access{to, bytes, true}, Access{from, bytes}});
  copiesWithHost |= direction != Copy::DeviceToDevice;
}

void Commands::zero(Address to, uint64_t bytes) {
  if (bytes > 0)
    append(Kind::Zero, ZeroCommand{to, bytes}, std::array{Access{to, bytes, true}});
}

void Commands::multiply(Blas &blas, const Product &product, const Operands &operands) {
  append(Kind::Multiply, MultiplyCommand{&blas, product, operands},
         accessesOfProduct(product, operands));
}

void Commands::convolve(Dnn &dnn, const Dnn::Plan &plan, const ConvolutionOperands &operands,
                        std::initializer_list<Access> touched) {
  append(Kind::Convolve, ConvolveCommand{&dnn, &plan, operands}, touched);
  // cuDNN does not promise that the calls of one handle can overlap.
  accesses.push_back({addressOf(&dnn), 1, true});
}

void Commands::clear() {
  words.clear();
  accesses.clear();
  starts.clear();
  copiesWithHost = false;
}

std::span<const Access> Commands::accessesOf(size_t command) const {
  size_t end = command + 1 < size() ? starts[command + 1].access : accesses.size();
  return std::span(accesses).first(end).subspan(starts[command].access);
}

Status Commands::issue(Stream stream, size_t begin, size_t end) const {
  for (size_t command = begin; command < end; ++command) {
    const uint64_t *next = &words[starts[command].word];
    auto kind = static_cast<Kind>(*next++);
    if (kind == Kind::Launch) {
      DTF_TRY(issueLaunch(next, stream));
    } else if (kind == Kind::Copy) {
      DTF_TRY(issueCopy(take<CopyCommand>(next), stream));
    } else if (kind == Kind::Zero) {
      auto [to, bytes] = take<ZeroCommand>(next);
      DTF_TRY(driver().memsetD8(to, 0, bytes, stream));
    } else if (kind == Kind::Convolve) {
      auto [dnn, plan, operands] = take<ConvolveCommand>(next);
      DTF_TRY(dnn->convolve(*plan, operands, stream));
    } else {
      auto [blas, product, operands] = take<MultiplyCommand>(next);
      DTF_TRY(blas->multiply(product, operands, stream));
    }
  }
  return {};
}

} // namespace dtf::gpu
