// Random tensors, from a stream or, for the stateless ops, from a key.

#include "Draws.h"

using namespace mlir;

namespace dtf::import::tensorflow {

template <typename Op, typename... Bounds>
static Expr draw(NodeContext &node, ArrayRef<Expr> shape, Type element, Value key,
                 Bounds... bounds) {
  SmallVector<Value> open;
  Type type = node.builder.typeWith(shape, element, open);
  auto op =
      node.builder.emit<Op>(type, node.builder.getType<TokenType>(), bounds..., open,
                            key ? ValueRange(key) : ValueRange(), key ? ValueRange() : node.after(),
                            node.integer("seed"), node.integer("seed2"));
  if (!key)
    node.happened(op.getDone());
  return node.builder(op.getResult());
}

Expr drawUniform(NodeContext &node, ArrayRef<Expr> shape, Type element, Expr key) {
  return draw<RandomUniformOp>(node, shape, element, key);
}

/// Random bits, as `count` integers of 32 or 64.
static Expr drawBits(NodeContext &node, Expr count, unsigned width, Expr key) {
  ExprBuilder &builder = node.builder;
  Expr words = draw<RandomIntOp>(node, count * (width / 32), builder.getI32Type(), key,
                                 builder.integer(0), builder.integer(int64_t{1} << 32));
  if (width == 32)
    return words;
  auto half = [&](int which) {
    return words.sliceAlong(0, builder.integer(which), count, 2).wide();
  };
  return apply<OrOp>(apply<AndOp>(half(0), UINT32_MAX), apply<ShiftLeftOp>(half(1), 32));
}

static Exprs wordsOf(NodeContext &node, size_t index, size_t count, StringRef what) {
  Exprs words = llvm::map_to_vector(node.scalars(index), std::mem_fn(&Expr::wide));
  if (words.size() < count || (what == "seed" && words.size() > count))
    node.builder.fail("its ", what, " must have ", count, " elements, not ", words.size());
  return words;
}

/// TensorFlow scrambles the seeds by one block of Philox, which gives a key and the upper half of a
/// counter.
static Exprs scrambleSeeds(NodeContext &node, size_t index) {
  ExprBuilder &builder = node.builder;
  Exprs seeds = wordsOf(node, index, 2, "seed");
  Expr fixed = builder.integer(0x02461e29'3ec8f720);
  Expr block = drawBits(node, builder.integer(2), 64,
                        builder.pack({fixed, seeds[1], seeds[0]}, fixed.element()));
  return {block.gather(builder.integer(0)), block.gather(builder.integer(1))};
}

Expr keyFromSeeds(NodeContext &node, size_t index) {
  Exprs words = scrambleSeeds(node, index);
  return node.builder.pack({words[0], words[1], node.builder.integer(0)}, words[0].element());
}

static constexpr int64_t kPhilox = 1, kAutomatic = 3;

static void checkAlgorithm(NodeContext &node, size_t index) {
  Expr algorithm = node.input(index);
  node.check(apply<OrOp>(algorithm.compare(Comparison::Equal, kPhilox),
                         algorithm.compare(Comparison::Equal, kAutomatic)),
             "the only generator is Philox, which is number 1, and not", algorithm);
}

static void convertKeyAndCounter(NodeContext &node) {
  ExprBuilder &builder = node.builder;
  Type word = builder.getIntegerType(64, /*isSigned=*/false);
  Exprs words = scrambleSeeds(node, 0);
  node.output(builder.pack(words[0].to(word), word));
  node.output(builder.pack({builder.integer(0, word), words[1].to(word)}, word));
  node.output(builder.integer(kPhilox, builder.getI32Type()));
}

/// The op's key, which is null unless it is stateless, and the first of its further inputs.
static std::pair<Expr, size_t> keyOf(NodeContext &node) {
  StringRef op = node.node.op();
  if (!op.starts_with("Stateless"))
    return {Expr(), 1};
  if (!op.ends_with("V2"))
    return {keyFromSeeds(node, 1), 2};
  checkAlgorithm(node, 3);
  Exprs counter = wordsOf(node, 2, 2, "counter");
  Expr key = wordsOf(node, 1, 1, "key").front();
  return {node.builder.pack({key, counter[1], counter[0]}, key.element()), 4};
}

template <typename Op>
static void convertFloats(NodeContext &node) {
  Expr key = keyOf(node).first;
  node.output(draw<Op>(node, node.scalars(0), node.element("dtype", tf::DT_FLOAT), key));
}

static void convertIntegers(NodeContext &node) {
  auto [key, next] = keyOf(node);
  Expr low = node.input(next), high = node.input(next + 1);
  node.output(
      draw<RandomIntOp>(node, node.scalars(0), low.element(), key, low.wide(), high.wide()));
}

static void convertFullIntegers(NodeContext &node) {
  Type element = node.element("dtype", tf::DT_UINT64);
  if (!element.isInteger(32) && !element.isInteger(64))
    node.builder.fail("it draws integers of 32 or 64 bits, not ", element);
  Exprs shape = node.scalars(0);
  Expr count = node.builder.integer(1);
  for (Expr size : shape)
    count = count * size.wide();
  Expr key = keyOf(node).first;
  node.output(
      drawBits(node, count, element.getIntOrFloatBitWidth(), key).to(element).reshape(shape));
}

/// A `tf.random.Generator` keeps the halves of its counter and then its key in a variable.
static void convertReadAndSkip(NodeContext &node) {
  ExprBuilder &builder = node.builder;
  Value variable = node.variable(0);
  checkAlgorithm(node, 1);
  Expr blocks = node.input(2).wide() * 256;
  Expr state = node.read(variable);
  if (state.type() != RankedTensorType::get({3}, builder.getI64Type()))
    builder.fail("the state of Philox is 3 of i64, not ", state.getType());
  Type word = builder.getIntegerType(64, /*isSigned=*/false);
  Expr low = state.gather(builder.integer(0));
  Expr carry = (low + blocks).to(word).compare(Comparison::Less, low.to(word)).wide();
  Expr next = state + builder.pack({blocks, carry, builder.integer(0)}, low.element());
  node.happened(builder.emit<AssignOp>(variable, next, node.after()), variable);
  node.output(state);
}

void addDrawOps(ConverterTable &table) {
  table.add("RandomUniform StatelessRandomUniform StatelessRandomUniformV2",
            convertFloats<RandomUniformOp>);
  table.add("RandomStandardNormal StatelessRandomNormal StatelessRandomNormalV2",
            convertFloats<RandomNormalOp>);
  table.add("TruncatedNormal StatelessTruncatedNormal StatelessTruncatedNormalV2",
            convertFloats<RandomTruncatedNormalOp>);
  table.add("RandomUniformInt StatelessRandomUniformInt StatelessRandomUniformIntV2",
            convertIntegers);
  table.add("StatelessRandomUniformFullInt StatelessRandomUniformFullIntV2", convertFullIntegers);
  table.add("StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", convertKeyAndCounter);
  table.add("StatelessRandomGetAlg", [](NodeContext &node) {
    node.output(node.builder.integer(kPhilox, node.builder.getI32Type()));
  });
  table.add("RngReadAndSkip RngSkip", convertReadAndSkip);
}

} // namespace dtf::import::tensorflow
