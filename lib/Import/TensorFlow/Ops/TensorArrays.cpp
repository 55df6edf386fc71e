// TensorFlow 1's tensor arrays and stacks, which change in place. A tensor array's `flow` is a
// number that means nothing: it is there to carry the order of the writes.

#include "Items.h"

#include "../Protos.h"

using namespace mlir;

namespace dtf::import::tensorflow {

static Expr arrayInput(NodeContext &node) {
  if (!contentsOf(node, 0).home)
    node.builder.fail("input 0 must be a tensor array or a stack");
  node.follows = contentsOf(node, 0).home;
  return node.input(0);
}

static void outputFlow(NodeContext &node) {
  node.output(node.builder.scalar(node.builder.getF32Type(), 0));
}

static Contents &outputArray(NodeContext &node, Expr length, bool grows) {
  auto op = node.builder.emit<ArrayOp>(newList(node.builder, length), node.after(), grows);
  node.happened(op.getDone());
  Contents &contents = newContents(node);
  contents.home = node.builder.group;
  node.output(op.getArray()).contents = &contents;
  return contents;
}

/// Null for an unknown rank.
static RankedTensorType declaredType(NodeContext &node) {
  const tf::AttrValue *shape = node.node.attribute("element_shape");
  std::optional<Shape> dims = shape ? decodeShape(shape->shape()) : std::nullopt;
  return dims ? fromTensorType(node.builder.getContext(),
                               {toElementType(node.element("dtype")), *dims})
              : nullptr;
}

static void convertTensorArray(NodeContext &node) {
  Contents &contents = outputArray(node, node.input(0), node.flag("dynamic_size"));
  contents.declared = declaredType(node);
  contents.learnsShape = node.flag("identical_element_shapes");
  node.builder.contents.allowBlanks(contents);
  outputFlow(node);
}

static void convertGradient(NodeContext &node) {
  auto op = node.builder.emit<ShadowOp>(arrayInput(node), node.text("source"), node.after());
  node.happened(op.getDone());
  // Gradients have the shapes of the items, whatever is known of those that are written.
  Contents &source = contentsOf(node, 0);
  Contents &shadow = newContents(node);
  source.wasRead = true;
  shadow = {.declared = source.itemType(),
            .ranksDiffer = true,
            .mayKnowShape = true,
            .home = source.home};
  node.output(op.getShadow()).contents = &shadow;
  outputFlow(node);
}

static Expr itemsOf(NodeContext &node) {
  auto op = node.builder.emit<LoadOp>(listType(node.builder.getContext()),
                                      TokenType::get(node.builder.getContext()), arrayInput(node),
                                      node.after());
  node.happened(op.getDone());
  return node.builder(op.getItems());
}

static RankedTensorType itemType(NodeContext &node) {
  return itemTypeOf(node, contentsOf(node, 0), declaredType(node));
}

/// Whether TensorFlow is told the shape of the zeros that an unset item stands for.
static bool isShapeGiven(NodeContext &node) {
  const Contents &contents = contentsOf(node, 0);
  RankedTensorType joint =
      Contents{.declared = contents.declared, .written = declaredType(node)}.itemType();
  return contents.mayKnowShape || (joint && joint.hasStaticShape());
}

static Expr readItem(NodeContext &node, Expr items, Expr index) {
  RankedTensorType item = itemType(node);
  if (isShapeGiven(node))
    return itemOrZeros(items, index, item);
  return contentsOf(node, 0).learnsShape
             ? itemOrZeros(items, index, item, shapeOfOthers(node.builder, item))
             : writtenItem(items, index, item);
}

/// Null `indices` are all.
static void outputGathered(NodeContext &node, Expr indices) {
  Expr all = itemsOf(node);
  Expr items = indices ? all.gather(indices) : all;
  RankedTensorType item = itemType(node);
  if (isShapeGiven(node)) {
    node.output(stacked(items, item));
    return;
  }
  node.check(items.dim(0).compare(Comparison::Greater, 0),
             "there are no items to stack, and the array's element_shape is not fully known");
  if (!contentsOf(node, 0).learnsShape) {
    node.output(writtenItems(items, item));
    return;
  }
  // The item that shows the shape need not be among those gathered.
  Expr shape = shapeOfOthers(node.builder, item);
  if (indices && indices.rank() == 1) {
    Expr checked = node.builder.typed<IdentityOp>(indices.type(), indices, node.after());
    Expr first = readItem(node, all, checked.gather(node.builder.integer(0)));
    // It fails if nothing was written, even where its type tells the shape.
    node.happened(node.builder.join({node.control.token, node.builder.emit<AwaitOp>(first)}));
    shape = node.builder.pack(first.shape(), shape.element());
  }
  node.output(stacked(items, item, shape));
}

/// Null `indices` count from 0.
static void store(NodeContext &node, Expr indices, Expr items) {
  if (!indices)
    indices = node.builder.iota(items.dim(0), node.builder.getI64Type());
  node.happened(node.builder.emit<StoreOp>(arrayInput(node), indices, items, node.after()));
  outputFlow(node);
}

static void convertPop(NodeContext &node) {
  auto op = node.builder.emit<PopOp>(itemTypeOf(node, contentsOf(node, 0)),
                                     TokenType::get(node.builder.getContext()), arrayInput(node),
                                     node.after());
  node.happened(op.getDone());
  outputItem(node, contentsOf(node, 0), node.builder(op.getItem()));
}

void addTensorArrayOps(ConverterTable &table) {
  table.add("TensorArray TensorArrayV2 TensorArrayV3", convertTensorArray);
  table.add("TensorArrayGrad TensorArrayGradV2 TensorArrayGradV3", convertGradient);
  table.add("TensorArraySize TensorArraySizeV2 TensorArraySizeV3", [](NodeContext &node) {
    node.output(itemsOf(node).dim(0).to(node.builder.getI32Type()));
  });
  table.add("TensorArrayRead TensorArrayReadV2 TensorArrayReadV3",
            [](NodeContext &node) { node.output(readItem(node, itemsOf(node), node.input(1))); });
  table.add("TensorArrayGather TensorArrayGatherV2 TensorArrayGatherV3",
            [](NodeContext &node) { outputGathered(node, node.input(1)); });
  table.add("TensorArrayPack", [](NodeContext &node) { outputGathered(node, {}); });
  table.add("TensorArrayConcat TensorArrayConcatV2 TensorArrayConcatV3", [](NodeContext &node) {
    Expr items = itemsOf(node);
    outputJoined(node, items, itemType(node),
                 [&](Expr index) { return readItem(node, items, index); });
  });
  table.add("TensorArrayWrite TensorArrayWriteV2 TensorArrayWriteV3", [](NodeContext &node) {
    store(node, node.input(1).expandDims(0),
          appended(newList(node.builder), putInput(node, contentsOf(node, 0), 2)));
  });
  table.add("TensorArrayScatter TensorArrayScatterV2 TensorArrayScatterV3", [](NodeContext &node) {
    store(node, node.input(1), unstacked(node, contentsOf(node, 0), node.input(2)));
  });
  table.add("TensorArrayUnpack", [](NodeContext &node) {
    store(node, {}, unstacked(node, contentsOf(node, 0), node.input(1)));
  });
  table.add("TensorArraySplit TensorArraySplitV2 TensorArraySplitV3", [](NodeContext &node) {
    store(node, {}, splitRows(node, contentsOf(node, 0), node.input(1), node.input(2)));
  });
  // An array goes when its handle does.
  table.add("TensorArrayClose TensorArrayCloseV2 TensorArrayCloseV3 StackClose StackCloseV2",
            [](NodeContext &) {});
  table.add("Stack StackV2", [](NodeContext &node) { outputArray(node, {}, /*grows=*/true); });
  table.add("StackPush StackPushV2", [](NodeContext &node) {
    Expr item = putInput(node, contentsOf(node, 0), 1);
    node.happened(node.builder.emit<PushOp>(arrayInput(node), item, node.after()));
    node.output(item).contents = node.flow(1).contents;
  });
  table.add("StackPop StackPopV2", convertPop);
}

} // namespace dtf::import::tensorflow
