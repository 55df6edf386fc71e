#include "dtf/Transforms/LikelyShapes.h"

#include "dtf/Dialect/Dims.h"
#include "dtf/Support/KernelAbi.h"
#include "dtf/Support/TensorNames.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/CheckedArithmetic.h"

#include <deque>

using namespace mlir;

namespace dtf {
namespace {

using Sizes = SmallVector<int64_t, 4>;
using Number = std::optional<int64_t>;

/// It is below all sizes, so the larger of two is the one that is known.
constexpr int64_t kUnknown = ShapedType::kDynamic;

Number numberOf(int64_t size) { return size < 0 ? Number() : size; }

/// The sizes that have names, as far as the options or the feeds tell.
class NamedSizes {
public:
  explicit NamedSizes(const CostOptions &options) : told(options.namedSizes) {}

  void learn(StringRef name, int64_t size) {
    if (!name.empty())
      learned.try_emplace(name.str(), size);
  }

  /// Exporters also write sums, such as `past_sequence_length + 1`.
  Number find(StringRef name, bool onlyIfTold = false) const {
    if (auto found = told.find(name.str()); found != told.end())
      return found->second;
    if (auto found = learned.find(name.str()); found != learned.end() && !onlyIfTold)
      return found->second;
    if (!name.contains('+'))
      return parseInteger(name);
    auto [first, rest] = name.split('+');
    Number left = find(first.trim(), onlyIfTold), right = find(rest.trim(), onlyIfTold);
    return left && right ? llvm::checkedAdd(*left, *right) : Number();
  }

private:
  const std::map<std::string, int64_t> &told;
  std::map<std::string, int64_t> learned;
};

/// Runs a program on sizes alone.
class SizeInterpreter {
public:
  SizeInterpreter(DenseMap<Value, Sizes> &shapes, const NamedSizes &named)
      : shapes(shapes), named(named) {}

  void feed(Value argument, ArrayRef<int64_t> sizes) {
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    if (!type || type.getRank() != std::ssize(sizes))
      return;
    Sizes &shape = shapes[argument] = Sizes(type.getShape());
    for (auto [own, size] : llvm::zip(shape, sizes))
      own = own == kUnknown && size >= 0 ? size : own;
  }

  /// Each function goes on until it has to wait for a send of another.
  void run(ArrayRef<func::FuncOp> functions) {
    std::vector<std::deque<Operation *>> left(functions.size());
    for (auto [function, ops] : llvm::zip(functions, left))
      function->walk([&](Operation *op, const WalkStage &stage) {
        if (op != function)
          ops.push_back(op);
      });
    for (bool isStuck = false; !llvm::all_of(left, [](auto &ops) { return ops.empty(); });) {
      bool skips = std::exchange(isStuck, true);
      for (std::deque<Operation *> &ops : left) {
        for (; !ops.empty(); ops.pop_front()) {
          auto recv = dyn_cast<RecvOp>(ops.front());
          if (recv && !sent.contains(recv.getChannel()) && !std::exchange(skips, false))
            break;
          visit(ops.front());
          isStuck = false;
        }
      }
    }
  }

private:
  Sizes shapeOf(Value tensor) const {
    auto found = shapes.find(tensor);
    return found == shapes.end() ? Sizes(typeOf(tensor).getShape()) : found->second;
  }

  Number valueOf(Value scalar) const {
    auto found = scalars.find(scalar);
    return found == scalars.end() ? splatIntegerOf(scalar) : found->second;
  }

  /// An op with regions is visited before, between and after them.
  void visit(Operation *op) {
    if (auto send = dyn_cast<SendOp>(op))
      sent[send.getChannel()] = send.getValue();
    for (Region &region : op->getRegions())
      for (Value argument : isControlFlow(op) ? region.getArguments() : Block::BlockArgListType())
        takeLargest(argument, incomingValuesOf(argument));
    for (OpResult result : op->getResults()) {
      if (isControlFlow(op))
        takeLargest(result, incomingValuesOf(result));
      else if (auto fusion = dyn_cast<FusionOp>(op))
        takeLargest(result, fusion.getBody()->back().getOperand(result.getResultNumber()));
      else if (auto recv = dyn_cast<RecvOp>(op); recv && sent.lookup(recv.getChannel()))
        takeLargest(result, sent[recv.getChannel()]);
      else if (isa<RankedTensorType>(result.getType()))
        compute(op, result);
    }
  }

  void takeLargest(Value value, ArrayRef<Value> sources) {
    auto type = dyn_cast<RankedTensorType>(value.getType());
    if (Number number = type && sources.size() == 1 ? valueOf(sources.front()) : Number())
      scalars[value] = *number;
    if (!type || type.hasStaticShape())
      return;
    Sizes shape(type.getShape());
    for (Value source : sources)
      for (auto [own, size] : llvm::zip(shape, shapeOf(source)))
        own = std::max(own, size);
    shapes[value] = shape;
  }

  void compute(Operation *op, OpResult result) {
    RankedTensorType type = typeOf(result);
    if (Number number = type.getRank() == 0 ? evaluate(op) : Number())
      scalars[result] = *number;
    if (type.hasStaticShape())
      return;
    Sizes shape(type.getShape());
    for (auto [axis, size] : llvm::enumerate(shape)) {
      if (size != kUnknown)
        continue;
      Dim dim = dims.of(result, static_cast<int64_t>(axis));
      Number traced = dim.isKnown()  ? dim.size
                      : dim.axis < 0 ? valueOf(dim.source)
                                     : numberOf(shapeOf(dim.source)[dim.axis]);
      traced = traced >= 0 ? traced : sizeMadeBy(op, result, static_cast<int64_t>(axis));
      size = traced >= 0 ? *traced : kUnknown;
    }
    // The size that a reshape leaves open is what the others leave.
    if (isa<ReshapeOp>(op) && llvm::count(shape, kUnknown) == 1) {
      int64_t &open = *llvm::find(shape, kUnknown) = 1;
      Number all = countOf(shapeOf(op->getOperand(0))), others = countOf(shape);
      open = all && others > 0 ? *all / *others : kUnknown;
    }
    shapes[result] = shape;
  }

  static Number countOf(ArrayRef<int64_t> shape) {
    Number count = 1;
    for (int64_t size : shape)
      count = count && size >= 0 ? llvm::checkedMul(*count, size) : Number();
    return count;
  }

  /// For a size that `dims` does not trace to one that is known.
  Number sizeMadeBy(Operation *op, OpResult result, int64_t axis) const {
    if (auto launch = dyn_cast<LaunchOp>(op)) {
      for (Value earlier : launch.getValues().take_front(result.getResultNumber()))
        axis += typeOf(earlier).getRank();
      return numberOf(stepsOf(launch)[launch.getResultDims()[axis]]);
    }
    if (auto carried = dyn_cast<CarriedOp>(op)) {
      Number first = valueOf(SizeRule::givenTo(op, axis).sources.front().first);
      bool isLength =
          llvm::none_of(carried.getSizes().take_front(carried.getType().getDynamicDimIndex(axis)),
                        [&](Value size) { return valueOf(size) == 0; });
      return first != 0 ? first
             : isLength ? named.find(carried.getLength()).value_or(LikelyShapes::kCarriedLength)
                        : 1;
    }
    SizeRule rule = sizeRuleOf(result, axis);
    auto sizes = llvm::map_to_vector(rule.sources, [&](std::pair<Value, int64_t> source) {
      auto [value, own] = source;
      return own < 0 ? valueOf(value) : numberOf(shapeOf(value)[own]);
    });
    using enum SizeRule::Kind;
    switch (rule.kind) {
    case One:
      return 1;
    case Same:
    case Held:
    case HeldOrRest:
      return sizes.front();
    case Strided:
      return sizes.front() ? llvm::divideCeilSigned(*sizes.front(), rule.stride) : Number();
    case Broadcast: {
      Number largest;
      for (Number size : sizes)
        largest = size == 1 ? largest : std::max(largest, size);
      return largest;
    }
    case Sum: {
      Number sum = 0;
      for (Number size : sizes)
        sum = sum && size ? llvm::checkedAdd(*sum, *size) : Number();
      return sum;
    }
    case Opaque:
      break;
    }
    return std::nullopt;
  }

  Sizes stepsOf(LaunchOp launch) const {
    Sizes sizes;
    for (ArrayRef<int64_t> steps = launch.getDimSteps(); !steps.empty();
         steps = steps.drop_front(3)) {
      auto [a, b] = std::pair(steps[1], steps[2]);
      switch (static_cast<DimStep>(steps[0])) {
      case DimStep::Constant:
        sizes.push_back(a);
        break;
      case DimStep::InputDim:
        sizes.push_back(isResource(launch.getInputs()[a].getType())
                            ? kUnknown
                            : shapeOf(launch.getInputs()[a])[b]);
        break;
      case DimStep::InputValue:
        sizes.push_back(valueOf(launch.getInputs()[a]).value_or(kUnknown));
        break;
      case DimStep::Broadcast:
      case DimStep::Equal:
        sizes.push_back(std::max(sizes[a], sizes[b]));
        break;
      case DimStep::Expand:
        sizes.push_back(sizes[b]);
        break;
      }
    }
    return sizes;
  }

  /// The arithmetic that sizes go through.
  Number evaluate(Operation *op) const {
    if (auto dim = dyn_cast<DimOp>(op))
      return numberOf(shapeOf(dim.getInput())[dim.getAxis()]);
    if (op->getNumResults() != 1 || !isa<IntegerType>(getElementTypeOrSelf(op->getResult(0))))
      return std::nullopt;
    Sizes x;
    for (Value operand : op->getOperands()) {
      Number number = isa<RankedTensorType>(operand.getType()) ? valueOf(operand) : Number();
      if (!number)
        return std::nullopt;
      x.push_back(*number);
    }
    return llvm::TypeSwitch<Operation *, Number>(op)
        .Case<CastOp, IdentityOp>([&](auto) { return x[0]; })
        .Case([&](NegOp) { return llvm::checkedSub<int64_t>(0, x[0]); })
        .Case([&](AddOp) { return llvm::checkedAdd(x[0], x[1]); })
        .Case([&](SubOp) { return llvm::checkedSub(x[0], x[1]); })
        .Case([&](MulOp) { return llvm::checkedMul(x[0], x[1]); })
        .Case<DivOp, FloorDivOp>(
            [&](auto) { return x[1] > 0 ? llvm::divideFloorSigned(x[0], x[1]) : Number(); })
        .Case([&](MaximumOp) { return std::max(x[0], x[1]); })
        .Case([&](MinimumOp) { return std::min(x[0], x[1]); })
        .Case([&](SelectOp) { return x[0] != 0 ? x[1] : x[2]; })
        .Case([&](CompareOp compare) {
          std::array outcomes{x[0] == x[1], x[0] != x[1], x[0]<x[1], x[0] <= x[1], x[0]> x[1],
                              x[0] >= x[1]};
          return Number(outcomes[static_cast<size_t>(compare.getComparison())]);
        })
        .Default([](Operation *) { return Number(); });
  }

  DenseMap<Value, Sizes> &shapes;
  const NamedSizes &named;
  DenseMap<Value, int64_t> scalars;
  DenseMap<uint64_t, Value> sent;
  Dims dims;
};

} // namespace

LikelyShapes::LikelyShapes(ArrayRef<func::FuncOp> functions, const CostOptions &options)
    : openSize(options.openSize) {
  for (func::FuncOp function : functions)
    function.walk([&](Operation *op) {
      if (auto constant = dyn_cast<ConstantOp>(op);
          constant ? !constant.getValue().isSplat() && !isa<OnceOp>(op->getParentOp())
                   : isa<OnceOp>(op))
        for (Type type : op->getResultTypes())
          weightBytes += static_cast<double>(knownBytesOf(type));
    });
  NamedSizes named(options);
  bool isInformed = !options.feedShapes.empty();
  llvm::MapVector<Value, Sizes> feeds;
  for (func::FuncOp function : functions) {
    function.walk([&](CarriedOp op) {
      named.learn(op.getLength(), kCarriedLength);
      isInformed = true;
    });
    for (BlockArgument argument : function.getArguments()) {
      auto type = dyn_cast<RankedTensorType>(argument.getType());
      Sizes &shape = feeds[argument] = Sizes(type ? type.getRank() : 0, -1);
      auto given =
          options.feedShapes.find(canonicalTensorName(feedName(function, argument.getArgNumber())));
      if (given != options.feedShapes.end() && given->second.size() == shape.size())
        llvm::copy(given->second, shape.begin());
      for (auto [axis, size] : llvm::enumerate(shape)) {
        StringRef name = sizeNameOf(argument, static_cast<int64_t>(axis));
        size = named.find(name, /*onlyIfTold=*/true).value_or(size);
        isInformed |= !name.empty();
        if (size >= 0)
          named.learn(name, size);
      }
    }
  }
  if (!isInformed)
    return;
  // A size with a name must be the same everywhere, so here it gets its guess. Sums come second.
  for (bool takesSums : {false, true})
    for (auto &[argument, shape] : feeds)
      for (auto [axis, size] : llvm::enumerate(shape))
        if (StringRef name = sizeNameOf(argument, static_cast<int64_t>(axis));
            size < 0 && !name.empty() && name.contains('+') == takesSums)
          named.learn(name, size = named.find(name).value_or(axis == 0 ? openSize : 1));
  SizeInterpreter interpreter(shapes, named);
  for (const auto &[argument, shape] : feeds)
    interpreter.feed(argument, shape);
  interpreter.run(functions);
}

SmallVector<double> LikelyShapes::dimsOf(Value tensor) const {
  ArrayRef<int64_t> declared = typeOf(tensor).getShape();
  auto found = shapes.find(tensor);
  int64_t open = openSize;
  SmallVector<double> dims;
  for (auto [own, likely] : llvm::zip(declared, found == shapes.end() ? declared : found->second)) {
    int64_t guess = own == kUnknown ? std::exchange(open, 1) : own;
    dims.push_back(static_cast<double>(likely == kUnknown ? guess : likely));
  }
  return dims;
}

double LikelyShapes::bytesOf(Value value) const {
  if (isToken(value))
    return 0;
  auto bytes = static_cast<double>(knownBytesOf(value.getType()));
  if (auto type = dyn_cast<RankedTensorType>(value.getType()); type && !type.hasStaticShape())
    for (auto [own, likely] : llvm::zip(type.getShape(), dimsOf(value)))
      bytes *= own == kUnknown ? likely : 1;
  return bytes;
}

} // namespace dtf
