// Shuffles, draws from categories, and the candidates of sampled losses.

#include "Draws.h"
#include "Operands.h"

#include "dtf/Support/Files.h"

#include <cfloat>
#include <cmath>

using namespace mlir;

namespace dtf::import::tensorflow {

using namespace operands;

static void convertShuffle(NodeContext &node) {
  Expr x = node.input(0);
  if (x.rank() == 0) {
    node.output(x);
    return;
  }
  SmallVector<Value> open;
  Type type = node.builder.typeWith(x.dim(0), node.builder.getI64Type(), open);
  auto op = node.builder.emit<RandomPermutationOp>(type, node.builder.getType<TokenType>(), open,
                                                   node.after(), node.integer("seed"),
                                                   node.integer("seed2"));
  node.happened(op.getDone());
  node.output(x.gather(node.builder(op.getResult())));
}

/// Looks up uniform numbers in each row's running sum of chances.
static void convertMultinomial(NodeContext &node) {
  ExprBuilder &builder = node.builder;
  Expr logits = ofRank(node, 0, 2).to(builder.getF64Type());
  Expr count = ofRank(node, 1, 0).wide();
  Expr rows = logits.dim(0), classes = logits.dim(1);
  node.check(apply<AndOp>(count.compare(Comparison::GreaterEqual, 0),
                          classes.compare(Comparison::Greater, 0)),
             "it cannot draw this many samples from this many classes:", {count, classes});
  // That is to be the error, and not a negative size.
  count = apply<MaximumOp>(count, 0);
  // TensorFlow sets aside more of the stream than it uses, which decides where the next step
  // starts.
  Expr key = node.numInputs() > 2 ? keyFromSeeds(node, 2) : Expr();
  Expr units = drawUniform(node, rows * ((count + 3) / 4 * 8), logits.element(), key)
                   .sliceAlong(0, builder.integer(0), rows * count)
                   .reshape({rows, count});

  Expr isFinite = apply<AbsOp>(logits).compare(Comparison::LessEqual, DBL_MAX);
  Expr largest = isFinite.select(logits, logits.like(-DBL_MAX)).reduce(Reduction::Max, 1, true);
  Expr sums = zeroUnless(isFinite, apply<ExpOp>(logits - largest))
                  .scan(Reduction::Sum, 1, /*isExclusive=*/false, /*isReversed=*/false);
  Expr wanted = units * sums.reduce(Reduction::Max, 1, true);
  node.output(
      builder.typed<SearchSortedOp>(integersOf(node, wanted.type().getShape()), wanted, sums)
          .to(node.element("output_dtype", tf::DT_INT64)));
}

static Expr trueClassesOf(NodeContext &node) {
  Expr classes = ofRank(node, 0, 2);
  Expr wanted = node.builder.integer(node.integer("num_true"));
  node.check(classes.dim(1).compare(Comparison::Equal, wanted),
             "the columns of the true classes and num_true differ:", {classes.dim(1), wanted});
  return classes;
}

/// The last field of each line. The file becomes part of the program, so no task needs to have it.
static SmallVector<float> readUnigrams(NodeContext &node, const std::string &path) {
  std::string contents = node.orFail(readFile(path));
  SmallVector<StringRef> lines;
  StringRef(contents).split(lines, '\n');
  SmallVector<float> counts;
  for (auto [index, line] : llvm::enumerate(lines)) {
    if (line.trim('\r').empty())
      continue;
    StringRef field = line.substr(line.rfind(',') + 1).trim();
    double count = 0;
    if (field.getAsDouble(count))
      node.builder.fail("line ", index + 1, " of ", path, " has '", field, "' for a count");
    counts.push_back(static_cast<float>(count));
  }
  return counts;
}

static Expr unigramWeights(NodeContext &node) {
  std::string path = node.text("vocab_file");
  SmallVector<float> counts;
  if (node.node.attribute("unigrams"))
    llvm::append_range(counts, node.attribute("unigrams").list().f());
  if (path.empty() == counts.empty())
    node.builder.fail("it needs either a vocab_file or unigrams");
  if (!path.empty())
    counts = readUnigrams(node, path);
  int64_t shards = node.integer("num_shards", 1), shard = node.integer("shard");
  int64_t reserved = node.integer("num_reserved_ids"), range = node.integer("range_max");
  if (shard < 0 || shard >= shards)
    node.builder.fail("there is no shard ", shard, " among ", shards);
  int64_t zeros = reserved > shard ? ((reserved - shard - 1) / shards) + 1 : 0;
  constexpr int64_t mostReserved = 1 << 24;
  if (zeros > mostReserved)
    node.builder.fail(unimplemented("more than 16,777,216 reserved ids are not supported"));
  // The words are numbered on from the reserved ids that this shard has.
  SmallVector<float> weights(zeros, 0);
  auto distortion = static_cast<float>(node.real("distortion", 1));
  for (auto [index, count] : llvm::enumerate(counts))
    if ((zeros + static_cast<int64_t>(index)) % shards == shard)
      weights.push_back(std::pow(count, distortion));
  if (std::ssize(weights) != range)
    node.builder.fail("its range is ", range, ", but it has ", weights.size(), " weights");
  return node.builder.constant(DenseElementsAttr::get(
      RankedTensorType::get({range}, node.builder.getF32Type()), ArrayRef(weights)));
}

static int64_t numSampledOf(NodeContext &node) {
  int64_t count = node.integer("num_sampled");
  if (count < 1 || count > INT32_MAX)
    node.builder.fail("it cannot draw ", count, " candidates");
  return count;
}

template <Sampler sampler>
static void convertSampler(NodeContext &node) {
  ExprBuilder &builder = node.builder;
  Expr classes = trueClassesOf(node);
  Value weights = sampler == Sampler::Fixed ? unigramWeights(node) : Value();
  int64_t count = numSampledOf(node);
  RankedTensorType candidates = integersOf(node, {count});
  auto op = builder.emit<SampleCandidatesOp>(
      candidates, classes.type().clone(builder.getF32Type()),
      candidates.clone(builder.getF32Type()), builder.getType<TokenType>(), sampler, classes,
      weights, count, node.integer("range_max"), node.flag("unique"), node.after(),
      node.integer("seed"), node.integer("seed2"));
  node.happened(op.getDone());
  for (Value result : op->getResults().drop_back())
    node.output(result);
}

static void convertAllSampler(NodeContext &node) {
  Expr classes = trueClassesOf(node);
  Expr count = node.builder.integer(numSampledOf(node));
  node.checkIndices(classes, count, "a true class");
  Expr one = node.builder.scalar(node.builder.getF32Type(), 1);
  node.output(node.builder.iota(count, count.element()));
  node.output(one.broadcast(classes.shape()));
  node.output(one.broadcast(count));
}

/// A true class that was drawn several times hits the last of those candidates.
static void convertAccidentalHits(NodeContext &node) {
  ExprBuilder &builder = node.builder;
  Expr classes = trueClassesOf(node);
  Expr candidates = ofRank(node, 1, 1);
  Expr numbers = unique(concat({candidates, classes.flatten()}, 0)).second;
  Expr lastPlaces =
      builder.integer(-1)
          .broadcast(numbers.shape())
          .scatter(Combining::Max, numbers.sliceAlong(0, builder.integer(0), candidates.dim(0)),
                   candidates.positions());
  Expr places = lastPlaces.gather(numbers.sliceAlong(0, candidates.dim(0), classes.count()));
  Expr hits = builder.make<NonzeroOp>(places.compare(Comparison::GreaterEqual, 0)).squeeze(1);
  node.output((hits / apply<MaximumOp>(classes.dim(1), 1)).to(builder.getI32Type()));
  node.output(places.gather(hits));
  node.output(builder.scalar(builder.getF32Type(), -FLT_MAX).broadcast(hits.shape()));
}

void addSamplingOps(ConverterTable &table) {
  table.add("RandomShuffle", convertShuffle);
  table.add("Multinomial StatelessMultinomial", convertMultinomial);
  table.add("UniformCandidateSampler", convertSampler<Sampler::Uniform>);
  table.add("LogUniformCandidateSampler", convertSampler<Sampler::LogUniform>);
  table.add("FixedUnigramCandidateSampler", convertSampler<Sampler::Fixed>);
  table.add("LearnedUnigramCandidateSampler ThreadUnsafeUnigramCandidateSampler",
            convertSampler<Sampler::Learned>);
  table.add("AllCandidateSampler", convertAllSampler);
  table.add("ComputeAccidentalHits", convertAccidentalHits);
}

} // namespace dtf::import::tensorflow
