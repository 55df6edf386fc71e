#include "Probes.h"

namespace dtf {

/// What the counter and the turning of the loop take.
static constexpr double kLoopLaunches = 4;

/// `before` makes `%first`, and `body` makes `%next` from `%x`. `$T` stands for their type.
static std::string scopeOn(const DeviceName &device, const std::string &type,
                           std::string_view before, std::string_view body) {
  std::string text = strCat(R"(  dtf.scope on ")", device, R"(" : () {
    %zero = dtf.constant dense<0> : tensor<i64>
    %one = dtf.constant dense<1> : tensor<i64>
    %half = dtf.constant dense<0.5> : tensor<f32>
    %limit = dtf.identity %turns : tensor<i64>
)",
                            before, R"(
    %count, %last = dtf.while(%zero, %first) : (tensor<i64>, $T) -> (tensor<i64>, $T) {
    ^bb0(%done: tensor<i64>, %held: $T):
      %more = dtf.compare lt %done, %limit : (tensor<i64>, tensor<i64>) -> tensor<i1>
      dtf.condition(%more) %done, %held : tensor<i64>, $T
    } do {
    ^bb0(%turn: tensor<i64>, %x: $T):
)",
                            body, R"(
      %after = dtf.add %turn, %one : tensor<i64>
      dtf.yield %after, %next : tensor<i64>, $T
    }
    %end = dtf.await %last : $T
  }
)");
  for (size_t at = 0; (at = text.find("$T", at)) != std::string::npos;)
    text.replace(at, 2, type);
  return text;
}

static std::string entryWith(const std::string &scopes) {
  return strCat("func.func @main(%turns: tensor<i64>, %size: tensor<i64>) {\n", scopes,
                "return\n}");
}

static std::string loopOn(const DeviceName &device, const std::string &type,
                          std::string_view before, std::string_view body) {
  return entryWith(scopeOn(device, type, before, body));
}

static constexpr std::string_view kRandomStart = "%first, %drawn = dtf.random_uniform : $T\n";

static std::string vectorOf(int64_t bytes) { return strCat("tensor<", bytes / 4, "xf32>"); }

/// `%weights`, under which the values neither grow nor vanish. None is tiny, since a convolution
/// would then not use Winograd's method.
static std::string weightsOf(const std::string &type, int64_t depth) {
  return strCat(kRandomStart, "%raw, %made = dtf.random_uniform : ", type,
                "\n%raised = dtf.add %raw, %half : (", type, ", tensor<f32>) -> ", type,
                "\n%scale = dtf.constant dense<", std::fixed, 1.0 / static_cast<double>(depth),
                "> : tensor<f32>\n%weights = dtf.mul %raised, %scale : (", type,
                ", tensor<f32>) -> ", type);
}

Probe launchProbe(const DeviceName &device) {
  // A reshape keeps two sums from fusing, and its group keeps the optimiser from removing it.
  constexpr int pairs = 16;
  std::string body = "%v0 = dtf.identity %x : $T\n";
  for (int i = 0; i < pairs; ++i) {
    std::string from = i % 2 ? "tensor<2x2xf32>" : "$T", to = i % 2 ? "$T" : "tensor<2x2xf32>";
    body += strCat("%s", i, " = dtf.add %v", i, ", %half : (", from, ", tensor<f32>) -> ", from,
                   "\n", i + 1 < pairs ? strCat("%v", i + 1) : "%next", " = dtf.reshape %s", i,
                   " with \"reshapes\" : (", from, ") -> ", to, "\n");
  }
  return {loopOn(device, vectorOf(16), kRandomStart, body),
          {.launches = kLoopLaunches + (pairs * (1 + planner::kLaunchesOfReference))}};
}

Probe streamProbe(const DeviceName &device, int64_t bytes) {
  // Fills are quicker to make than random numbers, and the reshape has this one made in memory.
  std::string halves = strCat("tensor<2x", bytes / 8, "xf32>");
  auto size = static_cast<double>(bytes);
  return {loopOn(device, vectorOf(bytes),
                 strCat("%real = dtf.cast %limit : (tensor<i64>) -> tensor<f32>\n"
                        "%first = dtf.broadcast %real : (tensor<f32>) -> $T\n"
                        "%twice = dtf.add %real, %half : tensor<f32>\n"
                        "%fill = dtf.broadcast %twice : (tensor<f32>) -> ",
                        halves, "\n%other = dtf.reshape %fill : (", halves, ") -> $T"),
                 "%next = dtf.add %x, %other : $T"),
          {.bytes = 3 * size, .launches = kLoopLaunches + 1}};
}

Probe weightProbe(std::span<const DeviceName> devices, int64_t bytes) {
  // As in a transformer's layer. Transposed matrices are read in order, as packed weights are.
  constexpr int64_t columns = 1024;
  int64_t count = std::max<int64_t>(bytes / (4 * columns * columns), 1);
  std::string row = strCat("tensor<1x", columns, "xf32>"),
              matrix = strCat("tensor<", columns, "x", columns, "xf32>");
  std::string before =
                  strCat(kRandomStart, "%real = dtf.cast %limit : (tensor<i64>) -> tensor<f32>\n"),
              body = "%v0 = dtf.identity %x : $T\n", scopes;
  for (int64_t i = 0; i < count; ++i) {
    before += strCat("%c", i, " = dtf.constant dense<", i, ".0> : tensor<f32>\n%f", i,
                     " = dtf.add %real, %c", i, " : tensor<f32>\n%w", i, " = dtf.broadcast %f", i,
                     " : (tensor<f32>) -> ", matrix, "\n");
    body += strCat("%v", i + 1, " = dtf.matmul %v", i, ", %w", i, " transposed : ($T, ", matrix,
                   ") -> $T\n");
  }
  for (const DeviceName &device : devices)
    scopes += scopeOn(device, row, before, strCat(body, "%next = dtf.identity %v", count, " : $T"));
  return {
      entryWith(scopes),
      {.weightBytes = static_cast<double>(4 * columns * columns * count * std::ssize(devices))}};
}

Probe elementProbe(const DeviceName &device, int64_t bytes) {
  constexpr double additions = (3 * 24) + 4;
  auto size = static_cast<double>(bytes);
  return {loopOn(device, vectorOf(bytes), kRandomStart, R"(
      %a = dtf.tanh %x : $T
      %b = dtf.exp %x : $T
      %c = dtf.erf %x : $T
      %d = dtf.mul %b, %half : ($T, tensor<f32>) -> $T
      %e = dtf.mul %a, %c : $T
      %f = dtf.add %e, %half : ($T, tensor<f32>) -> $T
      %next = dtf.minimum %d, %f : $T)"),
          {.elementOps = additions * size / 4, .launches = kLoopLaunches + 1}};
}

Probe productProbe(const DeviceName &device, int64_t side) {
  std::string type = strCat("tensor<", side, "x", side, "xf32>");
  auto length = static_cast<double>(side);
  return {loopOn(device, type, weightsOf(type, side), "%next = dtf.matmul %x, %weights : $T"),
          {.flops = planner::flopsOfProduct(length, length, length),
           .bytes = 5 * 4 * length * length,
           .launches = kLoopLaunches + 1}};
}

Probe narrowProductProbe(const DeviceName &device, int64_t side, bool takesBytes) {
  auto of = [&](std::string_view element) {
    return strCat("tensor<", side, "x", side, "x", element, ">");
  };
  std::string weights = of(takesBytes ? "i8" : "bf16");
  // Zeros take as long as other numbers here, and cannot overflow.
  std::string before = strCat("%real = dtf.cast %limit : (tensor<i64>) -> tensor<f32>\n"
                              "%none = dtf.sub %real, %real : tensor<f32>\n"
                              "%all = dtf.broadcast %none : (tensor<f32>) -> ",
                              of("f32"), "\n%first = dtf.cast %all : (", of("f32"),
                              ") -> $T\n%weights = dtf.cast %all : (", of("f32"), ") -> ", weights);
  std::string body =
      takesBytes ? strCat("%sums = dtf.widening_matmul %x, %weights : ($T, ", weights, ") -> ",
                          of("i32"), "\n%next = dtf.cast %sums : (", of("i32"), ") -> $T")
                 : "%next = dtf.matmul %x, %weights : $T";
  auto length = static_cast<double>(side);
  // A CPU also widens or narrows the result.
  double bytesPerElement = device.type == "GPU" ? 6 : (takesBytes ? 5 : 10) + 8;
  planner::Work work{.bytes = bytesPerElement * length * length, .launches = kLoopLaunches + 2};
  (takesBytes ? work.byteFlops : work.bfloatFlops) =
      planner::flopsOfProduct(length, length, length);
  return {loopOn(device, of(takesBytes ? "ui8" : "bf16"), before, body), work};
}

Probe convolutionProbe(const DeviceName &device, int64_t images) {
  constexpr int64_t side = 16, channels = 64, depth = channels * 3 * 3;
  std::string filter = strCat("tensor<3x3x", channels, "x", channels, "xf32>");
  auto pixels = static_cast<double>(images * side * side);
  return {loopOn(device, strCat("tensor<", images, "x", side, "x", side, "x", channels, "xf32>"),
                 weightsOf(filter, depth),
                 strCat("%next = dtf.conv %x, %weights padding same : ($T, ", filter, ") -> $T")),
          {.convolutionFlops = planner::flopsOfProduct(pixels, depth, channels),
           .bytes = 4 * channels * ((2 * pixels) + depth),
           .launches = kLoopLaunches + 1}};
}

Probe drawProbe(const DeviceName &device, int64_t bytes) {
  auto size = static_cast<double>(bytes);
  return {loopOn(device, vectorOf(bytes), kRandomStart, "%next, %again = dtf.random_normal : $T"),
          {.draws = size / 4, .bytes = size, .launches = kLoopLaunches + 1}};
}

Probe linkProbe(const DeviceName &here, const DeviceName &there) {
  // A tensor goes to a GPU only if a kernel needs it.
  const char *op = there.type == "GPU" ? "neg" : "identity";
  return {loopOn(
      here, "tensor<?xf32>", "%first = dtf.broadcast %half sizes(%size) : (tensor<f32>) -> $T",
      strCat("%away = dtf.", op, " %x on \"", there, "\" : $T\n%next = dtf.identity %away : $T"))};
}

} // namespace dtf
