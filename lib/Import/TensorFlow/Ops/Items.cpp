#include "Items.h"
#include "Repeat.h"

#include "../GraphImporter.h"
#include "../Structure.h"

using namespace mlir;

namespace dtf::import::tensorflow {

Contents &newContents(NodeContext &node, StringRef part) {
  return node.builder.contents.named(node.importer.nameOf(node.node) + ":" + part.str());
}

Contents &contentsOf(NodeContext &node, size_t input) {
  if (!node.flow(input).contents)
    node.builder.fail(
        "input ", input,
        " must be a list, an optional, a tensor array or a stack that the graph makes");
  return ContentsTable::current(*node.flow(input).contents);
}

Expr putInput(NodeContext &node, Contents &contents, size_t index) {
  Expr item = node.input(index);
  node.builder.contents.put(contents, item, node.flow(index).contents);
  return item;
}

RankedTensorType itemTypeOf(NodeContext &node, Contents &contents, RankedTensorType fallback) {
  contents.wasRead = true;
  if (!contents.itemType() && !fallback)
    node.builder.fail(contents.ranksDiffer ? "the items differ in type or rank"
                                           : "nothing tells the rank of the items",
                      ", which must be known before the run");
  return contents.itemType() ? contents.itemType() : fallback;
}

void outputItem(NodeContext &node, Contents &contents, Expr item) {
  if (llvm::any_of(contents.known, [](std::optional<int64_t> each) { return each.has_value(); })) {
    Exprs scalars = scalarsOf(item);
    for (auto [scalar, known] : llvm::zip(scalars, contents.known))
      scalar = known ? node.builder.integer(*known, item.element()) : scalar;
    item = item.rank() == 0 ? scalars.front() : node.builder.pack(scalars, item.element());
  }
  node.output(item).contents = contents.inner;
}

void outputList(NodeContext &node, Contents &contents, Expr list) {
  node.output(node.builder.typed<IdentityOp>(listType(list.getContext()), list, ValueRange()))
      .contents = &contents;
}

Expr newList(ExprBuilder &builder, Expr length) {
  return builder.typed<ListOp>(listType(builder.getContext()), length ? length.wide() : length);
}

Expr appended(Expr list, Expr item) {
  return list.builder().typed<AppendOp>(list.type(), list, item);
}

static Expr zerosOperand(ExprBuilder &builder, Expr shape) {
  return shape && shape.rank() == 1 ? shape.wide() : builder.pack({}, builder.getI64Type());
}

Expr shapeOfOthers(ExprBuilder &builder, RankedTensorType item) {
  return builder.integer(-1).broadcast(builder.integer(item.getRank() + 1));
}

Expr writtenItem(Expr list, Expr index, RankedTensorType type) {
  return itemOrZeros(list.gather(index.expandDims(0)), list.builder().integer(0), type,
                     shapeOfOthers(list.builder(), type));
}

Expr itemOrZeros(Expr list, Expr index, RankedTensorType type, Expr shape) {
  return list.builder().typed<ItemOp>(type, list, index.wide(),
                                      zerosOperand(list.builder(), shape));
}

static RankedTensorType stackedType(Expr list, RankedTensorType item) {
  if (list.rank() != 1)
    list.builder().fail("expected a list, or a vector of indices into one, but got rank ",
                        list.rank());
  SmallVector<int64_t> sizes(item.getShape());
  sizes.insert(sizes.begin(), list.type().getDimSize(0));
  return item.clone(sizes);
}

Expr stacked(Expr list, RankedTensorType item, Expr shape) {
  return list.builder().typed<StackOp>(stackedType(list, item), list,
                                       zerosOperand(list.builder(), shape));
}

Expr writtenItems(Expr list, RankedTensorType item) {
  return list.builder().typed<StackOp>(stackedType(list, item), list, Value());
}

static void putType(NodeContext &node, Contents &contents, RankedTensorType type) {
  node.builder.contents.allowBlanks(contents);
  node.builder.contents.put(contents, node.builder.typed<UndefinedOp>(type), nullptr);
}

Expr unstacked(NodeContext &node, Contents &contents, Expr rows) {
  Expr list = node.builder.typed<UnstackOp>(listType(rows.getContext()), rows);
  putType(node, contents, rows.type().clone(rows.type().getShape().drop_front()));
  return list;
}

void outputJoined(NodeContext &node, Expr list, RankedTensorType item,
                  function_ref<Expr(Expr)> partAt) {
  if (item.getRank() == 0)
    node.builder.fail("scalars cannot be joined; stack them instead");
  Expr count = list.dim(0);
  Expr zero = node.builder.integer(0);
  Expr lengths = repeat(node, count, {zero.broadcast(count)}, [&](Expr turn, const Exprs &state) {
    return Exprs{state[0].scatter(Combining::Replace, turn, partAt(turn).dim(0))};
  })[0];
  Expr rows = repeat(node, count, {newList(node.builder, lengths.reduce(Reduction::Sum, 0)), zero},
                     [&](Expr turn, const Exprs &state) {
                       Expr part = partAt(turn);
                       Expr indices = state[1] + node.builder.iota(part.dim(0), zero.element());
                       Expr items = node.builder.typed<UnstackOp>(list.type(), part);
                       return Exprs{state[0].scatter(Combining::Replace, indices, items),
                                    state[1] + part.dim(0)};
                     })[0];
  node.output(stacked(rows, item.clone(item.getShape().drop_front())));
  node.output(lengths);
}

Expr splitRows(NodeContext &node, Contents &contents, Expr rows, Expr lengths) {
  if (rows.rank() == 0 || lengths.rank() != 1)
    node.builder.fail("cannot split ", rows.getType(), " by the lengths ", lengths.getType());
  lengths = lengths.wide();
  node.check(lengths.reduce(Reduction::Sum, 0).compare(Comparison::Equal, rows.dim(0)),
             "the lengths do not add up to the number of rows:", {lengths, rows.dim(0)});
  return repeat(node, lengths.dim(0), {newList(node.builder), node.builder.integer(0)},
                [&](Expr turn, const Exprs &state) {
                  Expr length = lengths.gather(turn);
                  Expr part = rows.sliceAlong(0, state[1], length);
                  putType(node, contents, part.type());
                  return Exprs{appended(state[0], part), state[1] + length};
                })[0];
}

void addLists(NodeContext &node) {
  Contents *contents = &contentsOf(node, 0);
  Expr sum = node.input(0);
  for (size_t i = 1; i < node.numInputs(); ++i) {
    contents = node.builder.contents.unite(contents, &contentsOf(node, i));
    sum = sum.scatter(Combining::Add, node.builder.iota(sum.dim(0), node.builder.getI64Type()),
                      node.input(i));
  }
  node.builder.contents.allowBlanks(*contents);
  outputList(node, *contents, sum);
}

void zeroList(NodeContext &node) {
  Contents *contents = &contentsOf(node, 0);
  // What is known of the tensors in the original optional stays known.
  if (!contents->forms.empty()) {
    contents->wasRead = true;
    node.builder.contents.widen(newContents(node), *contents);
    contents = &newContents(node);
  }
  node.builder.contents.allowBlanks(*contents);
  Expr list = node.input(0);
  outputList(node, *contents, node.builder.typed<ZeroItemsOp>(list.type(), list));
}

} // namespace dtf::import::tensorflow
