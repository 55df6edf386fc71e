// What turns features into ids: hashes, crosses and buckets.

#include "Operands.h"

using namespace mlir;

namespace dtf::import::tensorflow {

using namespace operands;

static Expr hashOf(NodeContext &node, HashFunction function, Expr x, int64_t buckets = 0,
                   ArrayRef<int64_t> key = {}) {
  ArrayRef<int64_t> shape = x.type().getShape().drop_back(x.holdsStrings() ? 0 : 1);
  return node.builder.typed<HashOp>(integersOf(node, shape), function, x, buckets, key);
}

template <HashFunction function>
static void convertHashBucket(NodeContext &node) {
  Expr x = node.input(0);
  if (!x.holdsStrings() || node.integer("num_buckets") < 1)
    node.builder.fail("it needs strings and at least one bucket, but has ", x.getType(), " and ",
                      node.integer("num_buckets"));
  node.output(hashOf(node, function, x, node.integer("num_buckets"), node.integers("key")));
}

static void convertFingerprint(NodeContext &node) {
  ExprBuilder &builder = node.builder;
  Expr x = ofLeastRank(node, 0, 1);
  if (StringRef method = knownText(node, 1); method != "farmhash64")
    builder.fail("its method must be 'farmhash64', not '", method, "'");
  Expr width = x.count(axesBut(0, x.rank()));
  Expr rows = x.reshape({x.dim(0), width});
  Expr hashes = hashOf(node, HashFunction::Farm, rows);
  // Several strings have the fingerprint of their fingerprints.
  if (x.holdsStrings())
    hashes =
        width.compare(Comparison::Equal, 1)
            .select(hashes.reduce(Reduction::Sum, 1), hashOf(node, HashFunction::Farm, hashes));
  Expr shifts = builder.iota(builder.integer(8), builder.getI64Type()) * 8;
  node.output(apply<ShiftRightOp>(hashes.expandDims(1), shifts)
                  .to(builder.getIntegerType(8, /*isSigned=*/false)));
}

namespace {

struct Columns {
  explicit Columns(NodeContext &node) {
    auto numSparse = static_cast<size_t>(node.attribute("sparse_types").list().type_size());
    auto numDense = static_cast<size_t>(node.attribute("dense_types").list().type_size());
    for (size_t column = 0; column < numSparse; ++column)
      for (size_t part : {0, 1, 2})
        sparse.push_back(ofRank(node, (part * numSparse) + column, part == 0 ? 2 : 1));
    for (size_t column = 0; column < numDense; ++column)
      dense.push_back(ofRank(node, (3 * numSparse) + column, 2));
  }

  /// The inputs after the columns are settings.
  size_t numInputs() const { return sparse.size() + dense.size(); }

  SmallVector<Value> sparse, dense;
};

} // namespace

/// Without a separator, the values are hashes.
static void outputCross(NodeContext &node, const Columns &columns, int64_t buckets, IntegerAttr key,
                        std::optional<StringRef> separator) {
  ExprBuilder &builder = node.builder;
  auto op = builder.emit<CrossOp>(integersOf(node, {kOpen, 2}),
                                  separator ? stringsOf(node, {kOpen}) : integersOf(node, {kOpen}),
                                  integersOf(node, {2}), columns.sparse, columns.dense,
                                  std::max<int64_t>(buckets, 0), key, separator.value_or(""));
  node.output(op.getIndices());
  node.output(op.getValues());
  node.output(op.getShape());
}

static void convertCross(NodeContext &node) {
  if (node.flag("hashed_output"))
    outputCross(node, Columns(node), node.integer("num_buckets"),
                node.builder.getI64IntegerAttr(node.integer("hash_key")), std::nullopt);
  else
    outputCross(node, Columns(node), 0, {}, "_X_");
}

static void convertCrossV2(NodeContext &node) {
  Columns columns(node);
  outputCross(node, columns, 0, {}, knownText(node, columns.numInputs()));
}

static void convertCrossHashed(NodeContext &node) {
  Columns columns(node);
  size_t first = columns.numInputs();
  bool isStrong = node.constant(first + 1) != 0;
  SmallVector<int64_t> salt = node.constants(first + 2);
  if (salt.size() != 2)
    node.builder.fail("its salt must have 2 elements, not ", salt.size());
  // TensorFlow hashes only the low four bytes of an integer.
  auto hashed = [&](Value values) {
    Expr x = node.builder(values);
    if (!x.holdsStrings())
      x = x.to(node.builder.getI32Type()).expandDims(x.rank());
    return isStrong ? hashOf(node, HashFunction::Sip, x, 0, salt)
                    : hashOf(node, HashFunction::Farm, x);
  };
  for (size_t i = 1; i < columns.sparse.size(); i += 3)
    columns.sparse[i] = hashed(columns.sparse[i]);
  for (Value &column : columns.dense)
    if (isStrong)
      column = hashed(column);
  outputCross(node, columns, node.constant(first), {}, std::nullopt);
}

static Expr searchSorted(NodeContext &node, Expr x, Expr sorted, bool isLeft) {
  return node.builder.typed<SearchSortedOp>(integersOf(node, x.type().getShape()), x, sorted,
                                            isLeft);
}

static void convertBucketize(NodeContext &node) {
  ExprBuilder &builder = node.builder;
  auto boundaries = llvm::to_vector(node.attribute("boundaries").list().f());
  if (!llvm::is_sorted(boundaries))
    builder.fail("its boundaries must be sorted, but are [", strJoin(boundaries, ", ", 10), "]");
  Expr sorted = builder.constant(DenseElementsAttr::get(
      RankedTensorType::get({std::ssize(boundaries)}, builder.getF32Type()), ArrayRef(boundaries)));
  Expr x = node.input(0);
  Type element = x.element().isF64() ? x.element() : sorted.element();
  node.output(
      searchSorted(node, x.to(element), sorted.to(element), false).to(builder.getI32Type()));
}

static void convertBound(NodeContext &node) {
  Expr sorted = ofRank(node, 0, 2);
  node.output(searchSorted(node, ofRank(node, 1, 2), sorted, node.node.op() == "LowerBound")
                  .to(node.element("out_type", tf::DT_INT32)));
}

void addFeatureOps(ConverterTable &table) {
  table.add("StringToHashBucket", convertHashBucket<HashFunction::Murmur>);
  table.add("StringToHashBucketFast", convertHashBucket<HashFunction::Farm>);
  table.add("StringToHashBucketStrong", convertHashBucket<HashFunction::Sip>);
  table.add("Fingerprint", convertFingerprint);
  table.add("SparseCross", convertCross);
  table.add("SparseCrossV2", convertCrossV2);
  table.add("SparseCrossHashed", convertCrossHashed);
  table.add("Bucketize", convertBucketize);
  table.add("LowerBound UpperBound", convertBound);
}

} // namespace dtf::import::tensorflow
