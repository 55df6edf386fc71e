// A sparse or a ragged tensor as one tensor, which a pipeline can batch like any other.
//
// A sparse one is three boxes, or three strings: its indices, its values and its shape. A ragged
// one is one box with a list: the lengths of its rows along each ragged axis, and then its values.

#include "Items.h"
#include "SparseTensors.h"

#include "../FeedTypes.h"
#include "../GraphImporter.h"

using namespace mlir;

namespace dtf::import::tensorflow {

static Type anyBox(ExprBuilder &builder) { return listType(builder.getContext()).getElementType(); }

static Expr splitItems(Expr rows, Expr lengths) {
  ExprBuilder &builder = rows.builder();
  return builder.typed<SplitItemsOp>(lengths.type().clone(anyBox(builder)), rows, lengths);
}

/// The items end to end, and the length of each. They have this type after their first axis.
static std::pair<Expr, Expr> concatItems(Expr list, ArrayRef<int64_t> rowShape, Type element) {
  ExprBuilder &builder = list.builder();
  SmallVector<int64_t> shape{ShapedType::kDynamic};
  llvm::append_range(shape, rowShape);
  auto op = builder.emit<ConcatItemsOp>(RankedTensorType::get(shape, element),
                                        list.type().clone(builder.getI64Type()), list);
  return {builder(op.getResult()), builder(op.getLengths())};
}

static Expr listOf(ArrayRef<Expr> items) {
  Expr list = newList(items.front().builder());
  for (Expr item : items)
    list = appended(list, item);
  return withSize(list, 0, std::ssize(items));
}

static Expr packColumns(ArrayRef<Expr> columns) {
  return columns.front().builder().make<PackOp>(llvm::to_vector_of<Value>(columns), 1);
}

/// The boxes' contents note the type of one part: a sparse tensor's shape, or a ragged one's
/// values.
static void outputBoxes(NodeContext &node, Expr boxes, RankedTensorType part) {
  node.builder.contents.widen(newContents(node), {.written = part});
  node.output(boxes).contents = &newContents(node);
}

/// What `outputBoxes` has noted of the node's input; null if that has been lost on the way.
static RankedTensorType notedPartOf(NodeContext &node) {
  if (!node.flow(0).contents)
    return {};
  Contents &contents = contentsOf(node, 0);
  contents.wasRead = true;
  return contents.itemType();
}

static void outputSerialized(NodeContext &node, Expr boxes, Expr shape) {
  const tf::AttrValue *type = node.node.attribute("out_type");
  if (!type || type->type() != tf::DT_VARIANT)
    boxes = node.builder.typed<EncodeItemsOp>(
        boxes.type().clone(StringType::get(node.builder.getContext())), boxes);
  outputBoxes(node, boxes, shape.type());
}

static void convertSerialize(NodeContext &node) {
  SparseTensor x{rankedInput(node, 0, 2, "a sparse tensor's indices"),
                 rankedInput(node, 1, 1, "a sparse tensor's values"),
                 rankedInput(node, 2, 1, "a sparse tensor's shape")};
  outputSerialized(node, listOf({x.indices, x.values, x.shape}), x.shape);
}

static void convertSerializeMany(NodeContext &node) {
  SparseTensor x = sparseInput(node, 0);
  node.check(x.rank().compare(Comparison::GreaterEqual, 2),
             "it needs a rank of 2 at least, but the shape is", x.shape);
  checkCanonical(node, x);
  Expr count = simplifyShortIntegers(x.shape.gather(node.builder.integer(0)));
  Expr lengths = countsOf(columnOf(x.indices, 0), count, count.element());
  Expr shape = trimmed(x.shape, 0, 1, 0);
  outputSerialized(
      node,
      packColumns({splitItems(trimmed(x.indices, 1, 1, 0), lengths), splitItems(x.values, lengths),
                   splitItems(shape.broadcast({count, shape.dim(0)}).flatten(),
                              shape.dim(0).broadcast(count))}),
      shape);
}

/// What the graph notes of the shape of one of the node's outputs.
static std::optional<Shape> notedShapeOf(NodeContext &node, size_t output) {
  return declaredShapeOf({&node.node, static_cast<int>(output)}, node.importer.state.producer);
}

/// The rank of the node's result, or `kDynamic`.
static int64_t deserializedRank(NodeContext &node, int64_t outerRank) {
  if (RankedTensorType shape = notedPartOf(node);
      shape && shape.getRank() == 1 && shape.hasStaticShape())
    return outerRank + shape.getNumElements();
  std::optional<Shape> noted = notedShapeOf(node, 2);
  return noted && noted->size() == 1 && noted->front() >= 0 ? noted->front() : ShapedType::kDynamic;
}

/// The axes before the input's last become the result's first. The others are as long as the
/// longest.
static void convertDeserialize(NodeContext &node) {
  ExprBuilder &builder = node.builder;
  Expr boxes = node.input(0);
  int64_t outerRank = boxes.rank() - 1;
  if (outerRank < 0 || (node.node.op() == "DeserializeManySparse" && outerRank != 1))
    builder.fail("it needs the three parts of each sparse tensor along the last axis, but has ",
                 boxes.getType());
  checkEqual(node, boxes.dim(outerRank), builder.integer(3),
             "the last size of serialized sparse tensors is not 3:");
  if (boxes.holdsStrings())
    boxes = builder.typed<DecodeItemsOp>(boxes.type().clone(anyBox(builder)), boxes);
  Exprs outer = boxes.shape();
  outer.pop_back();
  Expr count = boxes.count(axesBut(outerRank, boxes.rank()));
  node.check(count.compare(Comparison::Greater, 0), "there is no sparse tensor to deserialize");
  boxes = boxes.reshape({count, builder.integer(3)});

  Type index = builder.getI64Type();
  int64_t rank = deserializedRank(node, outerRank);
  int64_t innerRank = rank >= outerRank ? rank - outerRank : ShapedType::kDynamic;
  auto [indices, entries] = concatItems(columnOf(boxes, 0), innerRank, index);
  auto [values, numValues] = concatItems(columnOf(boxes, 1), {}, node.element("dtype"));
  auto [shapes, ranks] = concatItems(columnOf(boxes, 2), {}, index);
  node.check(apply<AndOp>(entries.compare(Comparison::Equal, numValues),
                          ranks.compare(Comparison::Equal, indices.dim(1))),
             "the indices, values and shape of a serialized sparse tensor do not fit each other");
  if (outerRank == 0)
    return outputSparse(node, {indices, values, withSize(shapes, 0, innerRank)});

  Expr owners = rowIdsOf(splitsOf(entries), indices.dim(0)).expandDims(1);
  Expr outerShape = builder.pack(outer, index);
  if (outerRank > 1)
    owners = builder(
        builder
            .emit<ReshapeIndicesOp>(owners.type().clone({ShapedType::kDynamic, outerRank}),
                                    outerShape.type(), owners, count.expandDims(0), outerShape)
            .getResult());
  Expr largest = shapes.reshape({count, indices.dim(1)}).reduce(Reduction::Max, 0);
  outputSparse(
      node,
      {concat({owners, indices}, 1), values,
       isShortIntegers(largest)
           ? builder.pack(llvm::to_vector(llvm::concat<Expr>(outer, scalarsOf(largest))), index)
           : concat({outerShape, largest}, 0)});
}

static void convertRaggedToVariant(NodeContext &node) {
  size_t levels = std::max<size_t>(node.numInputs(), 1) - 1;
  Exprs nested = nestedSplitsInput(node, levels);
  Exprs parts = llvm::map_to_vector(nested, lengthsOf);
  parts.push_back(node.input(levels));
  RankedTensorType values = parts.back().type();
  if (values.getRank() < (levels == 0 && node.flag("batched_input") ? 2 : 1))
    node.builder.fail("the values, ", values, ", have too few axes");
  if (!node.flag("batched_input"))
    return outputBoxes(node, listOf({listOf(parts)}).squeeze(0), values);
  if (levels == 0) {
    Expr rows = node.builder.typed<UnstackOp>(listType(node.builder.getContext()), parts.front());
    return outputBoxes(node,
                       splitItems(rows, node.builder.integer(1).broadcast(parts.front().dim(0))),
                       values.clone(values.getShape().drop_front()));
  }
  // Where each outermost row begins, among the items of the level that is being split.
  Expr bounds = nested.front();
  Exprs columns;
  for (size_t level = 1; level <= levels; ++level) {
    columns.push_back(splitItems(parts[level], lengthsOf(bounds)));
    bounds = level < levels ? nested[level].gather(bounds) : bounds;
  }
  outputBoxes(node,
              splitItems(packColumns(columns).flatten(),
                         node.builder.integer(std::ssize(columns)).broadcast(parts.front().dim(0))),
              values);
}

static void convertRaggedFromVariant(NodeContext &node) {
  ExprBuilder &builder = node.builder;
  Expr boxes = node.input(0);
  int64_t outputLevels = node.integer("output_ragged_rank");
  int64_t levels = node.integer("input_ragged_rank");
  levels = levels == -1 ? outputLevels - boxes.rank() : levels;
  if (levels < 0 || levels > UINT8_MAX || levels + boxes.rank() != outputLevels)
    builder.fail("ragged tensors of ragged rank ", levels, " in ", boxes.getType(),
                 " do not make one of ragged rank ", outputLevels);
  Type index = builder.getI64Type(), splitsType = node.element("Tsplits", tf::DT_INT64);
  auto [parts, numParts] = concatItems(boxes.flatten(), {}, anyBox(builder));
  node.check(numParts.compare(Comparison::Equal, static_cast<double>(levels + 1)),
             strCat("a boxed ragged tensor does not have the ragged rank ", levels));
  parts = parts.reshape({boxes.count(), builder.integer(levels + 1)});

  Expr rows = builder.integer(1);
  for (int64_t axis = 1; axis < boxes.rank(); ++axis) {
    rows = rows * boxes.dim(axis - 1);
    node.output((builder.iota(rows + 1, index) * boxes.dim(axis)).to(splitsType));
  }
  // Unless the graph says otherwise, the values are taken for a vector, and the run checks that.
  SmallVector<int64_t> rowShape;
  if (RankedTensorType values = notedPartOf(node); values && values.getRank() > 0)
    llvm::append_range(rowShape, values.getShape().drop_front());
  else if (std::optional<Shape> noted = notedShapeOf(node, outputLevels); noted && !noted->empty())
    for (int64_t size : std::span(*noted).subspan(1))
      rowShape.push_back(size < 0 ? ShapedType::kDynamic : size);
  for (int64_t level = 0; level <= levels; ++level) {
    auto [joined, lengths] =
        level < levels ? concatItems(columnOf(parts, level), {}, index)
                       : concatItems(columnOf(parts, level), rowShape, node.element("Tvalues"));
    if (level == 0 && boxes.rank() > 0)
      node.output(splitsOf(lengths).to(splitsType));
    node.output(level < levels ? splitsOf(joined).to(splitsType) : joined);
  }
}

void addSerializationOps(ConverterTable &table) {
  table.add("SerializeSparse", convertSerialize);
  table.add("SerializeManySparse", convertSerializeMany);
  table.add("DeserializeSparse DeserializeManySparse", convertDeserialize);
  table.add("RaggedTensorToVariant", convertRaggedToVariant);
  table.add("RaggedTensorFromVariant", convertRaggedFromVariant);
}

} // namespace dtf::import::tensorflow
