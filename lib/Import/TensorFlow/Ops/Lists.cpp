// TensorFlow 2's lists, which are values.

#include "Items.h"

#include "../Protos.h"

using namespace mlir;

namespace dtf::import::tensorflow {

static bool holdsVariants(NodeContext &node) {
  return node.attribute("element_dtype").type() == tf::DT_VARIANT;
}

/// The type that an `element_shape` input gives; null for an unknown rank, or without the input.
static RankedTensorType typeFromShape(NodeContext &node, size_t input) {
  if (input >= node.numInputs() || holdsVariants(node) || node.input(input).rank() != 1 ||
      !node.input(input).type().hasStaticShape())
    return {};
  SmallVector<Value> open;
  return node.builder.typeWith(node.scalars(input), node.element("element_dtype"), open);
}

static Expr shapeInput(NodeContext &node, size_t input) {
  return input < node.numInputs() ? node.input(input) : Expr();
}

static Contents &declare(NodeContext &node, size_t shape) {
  Contents &contents = newContents(node);
  // A later turn of an enclosing loop may know less.
  RankedTensorType type = typeFromShape(node, shape);
  contents.declared = contents.declared && type
                          ? cast_if_present<RankedTensorType>(commonType(contents.declared, type))
                          : type;
  if (Expr given = shapeInput(node, shape); given && !knownIntegersOf(given)) {
    contents.mayKnowShape = true;
    // A value of a loop's turn cannot be seen from the other turns.
    if (type && node.builder.loopDepth == 0)
      contents.shape = given;
  }
  return contents;
}

/// Whether neither the list nor the input `shape` can tell TensorFlow all sizes of an item.
static bool leavesShapeOpen(NodeContext &node, const Contents &contents, size_t shape) {
  if (contents.mayKnowShape || (shapeInput(node, shape) && !knownIntegersOf(node.input(shape))))
    return false;
  RankedTensorType joint =
      Contents{.declared = contents.declared, .written = typeFromShape(node, shape)}.itemType();
  return !joint || !joint.hasStaticShape();
}

/// The shape of the zeros that an unset item stands for. `shape` is the input that helps.
static Expr blankShape(NodeContext &node, const Contents &contents, RankedTensorType item,
                       size_t shape) {
  if (leavesShapeOpen(node, contents, shape))
    return shapeOfOthers(node.builder, item);
  auto fits = [&](Value sizes) {
    return sizes && typeOf(sizes).getRank() == 1 && typeOf(sizes).getDimSize(0) == item.getRank();
  };
  Expr given = shapeInput(node, shape);
  if (item.hasStaticShape())
    return {};
  if (!fits(contents.shape))
    return given;
  Expr own = node.builder(contents.shape).wide();
  return fits(given) ? apply<MaximumOp>(own, given.wide()) : own;
}

static Expr listInput(NodeContext &node) {
  contentsOf(node, 0);
  return node.input(0);
}

static void convertReserve(NodeContext &node) {
  Contents &contents = declare(node, 0);
  node.builder.contents.allowBlanks(contents);
  outputList(node, contents, newList(node.builder, node.input(1)));
}

/// `shape` is the input that holds the item's shape.
static void outputItemAt(NodeContext &node, Expr index, size_t shape, bool looksAtOthers) {
  Contents &contents = contentsOf(node, 0);
  Expr list = node.input(0);
  if (holdsVariants(node)) {
    if (!contents.inner)
      contents.inner = &newContents(node, "item");
    return outputItem(node, contents,
                      itemOrZeros(list, index, list.type(), node.builder.integer(0).expandDims(0)));
  }
  RankedTensorType item = itemTypeOf(node, contents, typeFromShape(node, shape));
  outputItem(node, contents,
             !looksAtOthers && contents.hasBlanks && leavesShapeOpen(node, contents, shape)
                 ? writtenItem(list, index, item)
                 : itemOrZeros(list, index, item, blankShape(node, contents, item, shape)));
}

static void convertPopBack(NodeContext &node) {
  Expr list = listInput(node);
  Expr last = list.dim(0) - 1;
  outputList(node, contentsOf(node, 0), list.sliceAlong(0, last.like(0), last));
  outputItemAt(node, last, 1, /*looksAtOthers=*/false);
}

/// The list, cut short or with unset items added.
static Expr resized(Expr list, Expr length) {
  Expr kept = apply<MinimumOp>(list.dim(0), length);
  Expr joined =
      concat({list.sliceAlong(0, kept.like(0), kept), newList(list.builder(), length - kept)}, 0);
  return list.builder().typed<IdentityOp>(list.type(), joined, ValueRange());
}

static void convertSetItem(NodeContext &node) {
  Expr list = listInput(node);
  Expr index = node.input(1).wide();
  Expr item = putInput(node, contentsOf(node, 0), 2);
  if (node.flag("resize_if_index_out_of_bounds"))
    list = resized(list, apply<MaximumOp>(list.dim(0), index + 1));
  node.builder.contents.allowBlanks(contentsOf(node, 0));
  outputList(
      node, contentsOf(node, 0),
      list.scatter(Combining::Replace, index.expandDims(0), appended(newList(node.builder), item)));
}

static void convertStack(NodeContext &node) {
  Expr list = listInput(node);
  size_t shape = node.node.op() == "TensorListGather" ? 2 : 1;
  if (shape == 2)
    list = list.gather(node.input(1));
  RankedTensorType item = itemTypeOf(node, contentsOf(node, 0), typeFromShape(node, shape));
  Expr all = stacked(list, item, blankShape(node, contentsOf(node, 0), item, shape));
  if (int64_t count = node.integer("num_elements", -1); count >= 0 && all.type().isDynamicDim(0)) {
    SmallVector<int64_t> sizes(all.type().getShape());
    sizes[0] = count;
    all = node.builder.typed<IdentityOp>(all.type().clone(sizes), all, ValueRange());
  }
  node.output(all);
}

static void convertListConcat(NodeContext &node) {
  Expr list = listInput(node);
  RankedTensorType given = typeFromShape(node, 1);
  RankedTensorType item = itemTypeOf(node, contentsOf(node, 0), given);
  // The second version lists the items' lengths, for those that are unset.
  Expr unknown = node.builder.integer(-1);
  Expr lengths = node.numInputs() > 2
                     ? concat({node.input(2).wide(), unknown.broadcast(list.dim(0))}, 0)
                     : Expr();
  Exprs shape = given && given.getRank() == item.getRank() ? Exprs(node.scalars(1))
                                                           : Exprs(item.getRank(), unknown);
  outputJoined(node, list, item, [&](Expr index) {
    shape[0] = lengths ? lengths.gather(index) : unknown;
    return itemOrZeros(list, index, item, node.builder.pack(shape, unknown.element()));
  });
}

/// Sets the items at `indices` to the rows, in a list that grows to hold them.
static void outputScattered(NodeContext &node, Contents &contents, Expr list, Expr rows,
                            Expr indices) {
  Expr length = apply<MaximumOp>(list.dim(0), indices.wide().reduceAll(Reduction::Max) + 1);
  outputList(
      node, contents,
      resized(list, length).scatter(Combining::Replace, indices, unstacked(node, contents, rows)));
}

static void convertElementShape(NodeContext &node) {
  Contents &contents = contentsOf(node, 0);
  Type element = node.element("shape_type");
  contents.wasRead = true;
  RankedTensorType item = contents.itemType();
  if (!item || isa<BoxType>(item.getElementType())) {
    node.output(node.builder.integer(-1, element));
    return;
  }
  Exprs sizes = llvm::map_to_vector(toTensorType(item).dims,
                                    [&](int64_t size) { return node.builder.integer(size); });
  if (contents.shape && typeOf(contents.shape).getDimSize(0) == item.getRank())
    for (auto [size, given] : llvm::zip(sizes, scalarsOf(node.builder(contents.shape))))
      size = splatIntegerOf(size) == kOpenDim ? given : size;
  node.output(node.builder.pack(sizes, element));
}

static void addBulkOps(ConverterTable &table) {
  table.add("TensorListFromTensor", [](NodeContext &node) {
    Contents &contents = declare(node, 1);
    outputList(node, contents, unstacked(node, contents, node.input(0)));
  });
  table.add("TensorListStack TensorListGather", convertStack);
  table.add("TensorListScatter TensorListScatterV2", [](NodeContext &node) {
    Expr least = node.numInputs() > 3 ? apply<MaximumOp>(node.input(3), 0) : Expr();
    outputScattered(node, declare(node, 2), newList(node.builder, least), node.input(0),
                    node.input(1));
  });
  table.add("TensorListScatterIntoExistingList", [](NodeContext &node) {
    outputScattered(node, contentsOf(node, 0), node.input(0), node.input(1), node.input(2));
  });
  table.add("TensorListConcat TensorListConcatV2", convertListConcat);
  table.add("TensorListSplit", [](NodeContext &node) {
    newContents(node).mayKnowShape = true;
    outputList(node, newContents(node),
               splitRows(node, newContents(node), node.input(0), node.input(2)));
  });
  table.add("TensorListResize", [](NodeContext &node) {
    node.builder.contents.allowBlanks(contentsOf(node, 0));
    outputList(node, contentsOf(node, 0), resized(node.input(0), node.input(1).wide()));
  });
}

void addListOps(ConverterTable &table) {
  addBulkOps(table);
  table.add("EmptyTensorList",
            [](NodeContext &node) { outputList(node, declare(node, 0), newList(node.builder)); });
  table.add("TensorListReserve", convertReserve);
  table.add("TensorListPushBack", [](NodeContext &node) {
    Expr item = putInput(node, contentsOf(node, 0), 1);
    outputList(node, contentsOf(node, 0), appended(node.input(0), item));
  });
  table.add("TensorListPopBack", convertPopBack);
  table.add("TensorListGetItem", [](NodeContext &node) {
    outputItemAt(node, node.input(1), 2, /*looksAtOthers=*/true);
  });
  table.add("TensorListSetItem", convertSetItem);
  table.add("TensorListLength", [](NodeContext &node) {
    node.output(listInput(node).dim(0).to(node.builder.getI32Type()));
  });
  table.add("TensorListElementShape", convertElementShape);
}

} // namespace dtf::import::tensorflow
