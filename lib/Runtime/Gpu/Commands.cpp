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

absl::InlinedVector<void *, 64> pointersTo(const uint64_t *next, size_t count) {
  absl::InlinedVector<void *, 64> pointers(count);
  for (void *&pointer : pointers)
    pointer = const_cast<uint64_t *>(next++);
  return pointers;
}

Status issueLaunch(const uint64_t *&next, Stream stream) {
  auto [function, grid, numParameters] = take<LaunchCommand>(next);
  return driver().launchKernel(function, grid.x, grid.y, 1, kThreadsPerBlock, 1, 1, 0, stream,
                               pointersTo(next, numParameters).data(), nullptr);
}

Driver::CopyNode::Side sideAt(Address address, bool isOnHost) {
  if (isOnHost)
    return {.memory = Driver::CopyNode::kHost, .host = pointerTo(address)};
  return {.memory = Driver::CopyNode::kDevice, .device = address};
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

std::span<const uint64_t> Commands::wordsOf(size_t command) const {
  size_t end = command + 1 < size() ? starts[command + 1].word : words.size();
  return std::span(words).first(end).subspan(starts[command].word);
}

std::vector<uint64_t> Commands::outline() const {
  std::vector<uint64_t> kept;
  for (size_t command = 0; command < size(); ++command) {
    std::span own = wordsOf(command);
    // After the kind comes a launch's kernel, or a copy's direction.
    if (auto kind = static_cast<Kind>(own[0]); kind == Kind::Launch || kind == Kind::Copy)
      own = own.first(2);
    kept.insert(kept.end(), own.begin(), own.end());
  }
  return kept;
}

bool Commands::isAsIn(std::span<const uint64_t> other, size_t command) const {
  std::span own = wordsOf(command);
  return std::ranges::equal(own, other.subspan(starts[command].word, own.size()));
}

Status Commands::edit(GraphExec graph, GraphNode node, size_t command, Context context) const {
  const uint64_t *next = wordsOf(command).data();
  if (static_cast<Kind>(*next++) == Kind::Launch) {
    auto [function, grid, numParameters] = take<LaunchCommand>(next);
    auto parameters = pointersTo(next, numParameters);
    Driver::KernelNode launch{function,
                              {static_cast<unsigned>(grid.x), static_cast<unsigned>(grid.y), 1},
                              {kThreadsPerBlock, 1, 1},
                              0,
                              parameters.data()};
    return driver().graphSetKernel(graph, node, &launch);
  }
  auto [direction, to, from, bytes] = take<CopyCommand>(next);
  Driver::CopyNode copy{sideAt(from, static_cast<Copy>(direction) == Copy::HostToDevice),
                        sideAt(to, static_cast<Copy>(direction) == Copy::DeviceToHost), bytes};
  return driver().graphSetCopy(graph, node, &copy, context);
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
