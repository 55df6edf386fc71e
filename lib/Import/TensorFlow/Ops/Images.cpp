// Padding, and moving blocks between an image's axes.

#include "Layout.h"

using namespace mlir;

namespace dtf::import::tensorflow {

/// Two for each of `count` axes.
static Exprs widthsInput(NodeContext &node, size_t index, int64_t count, Expr x) {
  Exprs widths = llvm::map_to_vector(node.scalars(index), std::mem_fn(&Expr::wide));
  if (std::ssize(widths) != 2 * count)
    node.builder.fail("it has ", widths.size(), " widths for ", x.getType());
  for (Expr width : widths)
    node.check(width.compare(Comparison::GreaterEqual, 0), "a width cannot be", width);
  return widths;
}

/// Adds what `border` makes of a side and a width, along one axis.
static Expr padAlong(Expr x, int64_t axis, ArrayRef<Expr> widths,
                     function_ref<Expr(bool isEnd, Expr width)> border) {
  Exprs parts{x};
  for (bool isEnd : {false, true})
    if (splatIntegerOf(widths[isEnd]) != 0)
      parts.insert(isEnd ? parts.end() : parts.begin(), border(isEnd, widths[isEnd]));
  return concat(parts, axis);
}

static Expr padded(Expr x, int64_t firstAxis, ArrayRef<Expr> widths, Expr fill) {
  for (int64_t axis = firstAxis; !widths.empty(); ++axis, widths = widths.drop_front(2))
    x = padAlong(x, axis, widths, [&](bool, Expr width) {
      Exprs shape = x.shape();
      shape[axis] = width;
      return fill.broadcast(shape);
    });
  return x;
}

static void convertPad(NodeContext &node) {
  Expr x = node.input(0);
  node.output(padded(x, 0, widthsInput(node, 1, x.rank(), x),
                     node.numInputs() > 2 ? node.input(2) : x.like(0)));
}

/// How many elements at the edge a mirror leaves out.
static int edgeOf(NodeContext &node) { return node.text("mode") == "REFLECT" ? 1 : 0; }

static void convertMirrorPad(NodeContext &node) {
  Expr x = node.input(0);
  Exprs widths = widthsInput(node, 1, x.rank(), x);
  for (int64_t axis = 0; axis < x.rank(); ++axis)
    x = padAlong(x, axis, ArrayRef(widths).drop_front(2 * axis), [&](bool isEnd, Expr width) {
      return x.sliceAlong(
          axis, isEnd ? x.dim(axis) - (1 + edgeOf(node)) : width + (edgeOf(node) - 1), width, -1);
    });
  node.output(x);
}

static void convertMirrorPadGradient(NodeContext &node) {
  Expr x = node.input(0);
  Exprs widths = widthsInput(node, 1, x.rank(), x);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    Expr size = x.dim(axis) - widths[2 * axis] - widths[(2 * axis) + 1];
    if (splatIntegerOf(widths[2 * axis] + widths[(2 * axis) + 1]) == 0)
      continue;
    Expr positions = node.builder.iota(x.dim(axis), size.element()) - widths[2 * axis];
    Expr sources = apply<MinimumOp>(apply<MaximumOp>(positions, (edgeOf(node) - 1) - positions),
                                    (2 * size) - (1 + edgeOf(node)) - positions);
    x = x.ungather(sources, axis, size);
  }
  node.output(x);
}

static Expr blockSizeOf(NodeContext &node) {
  if (node.integer("block_size") < 1 || node.integer("block_size") > INT32_MAX)
    node.builder.fail("its block size cannot be ", node.integer("block_size"));
  return node.builder.integer(node.integer("block_size"));
}

static Expr exactQuotient(NodeContext &node, Expr size, Expr block) {
  // A block that is too small has a check, and an error, of its own.
  block = apply<MaximumOp>(block, 1);
  node.check(apply<RemOp>(size, block).compare(Comparison::Equal, 0),
             "a size is not a multiple of its block's:", {size, block});
  return size / block;
}

static void convertSpaceToDepth(NodeContext &node) {
  Expr x = imageInput(node, 0);
  Expr block = blockSizeOf(node);
  Expr height = exactQuotient(node, x.dim(1), block);
  Expr width = exactQuotient(node, x.dim(2), block);
  Expr run = block * x.dim(3);
  outputImage(node, x.reshape({x.dim(0), height, block, width, run})
                        .transpose({0, 1, 3, 2, 4})
                        .reshape({x.dim(0), height, width, block * run}));
}

static void convertDepthToSpace(NodeContext &node) {
  Expr x = imageInput(node, 0);
  Expr block = blockSizeOf(node);
  Expr channels = exactQuotient(node, x.dim(3), block * block);
  outputImage(node, x.reshape({x.dim(0), x.dim(1), x.dim(2), block, block * channels})
                        .transpose({0, 1, 3, 2, 4})
                        .reshape({x.dim(0), x.dim(1) * block, x.dim(2) * block, channels}));
}

/// The sizes of a block along the axes after the batch, and two widths for each.
static std::pair<Exprs, Exprs> blocksOf(NodeContext &node, Expr x) {
  bool isGeneral = StringRef(node.node.op()).ends_with("ND");
  Exprs blocks = isGeneral ? Exprs(llvm::map_to_vector(node.scalars(1), std::mem_fn(&Expr::wide)))
                           : Exprs(2, blockSizeOf(node));
  if (std::ssize(blocks) >= x.rank())
    node.builder.fail("it has ", blocks.size(), " block sizes for ", x.getType());
  for (Expr block : blocks)
    node.check(block.compare(Comparison::Greater, 0), "a block's size cannot be", block);
  return {blocks, widthsInput(node, isGeneral ? 2 : 1, std::ssize(blocks), x)};
}

/// From [batch, size 1, block 1, ..., rest] to [block 1, ..., batch, size 1, ..., rest].
static SmallVector<int64_t> blocksFirst(int64_t count, int64_t rank) {
  SmallVector<int64_t> axes;
  for (int64_t i = 0; i < count; ++i)
    axes.push_back(2 + (2 * i));
  axes.push_back(0);
  for (int64_t i = 0; i < count; ++i)
    axes.push_back(1 + (2 * i));
  llvm::append_range(axes, llvm::seq(1 + (2 * count), rank + count));
  return axes;
}

static void convertSpaceToBatch(NodeContext &node) {
  Expr x = node.input(0);
  auto [blocks, widths] = blocksOf(node, x);
  x = padded(x, 1, widths, x.like(0));
  Exprs split{x.dim(0)};
  Exprs shape = x.shape();
  for (auto [size, block] : llvm::zip(llvm::drop_begin(shape), blocks)) {
    size = exactQuotient(node, size, block);
    split.append({size, block});
    shape[0] = shape[0] * block;
  }
  llvm::append_range(split, llvm::drop_begin(shape, 1 + blocks.size()));
  node.output(x.reshape(split).transpose(blocksFirst(std::ssize(blocks), x.rank())).reshape(shape));
}

static void convertBatchToSpace(NodeContext &node) {
  Expr x = node.input(0);
  auto [blocks, crops] = blocksOf(node, x);
  Exprs shape = x.shape();
  for (Expr block : blocks)
    shape[0] = exactQuotient(node, shape[0], block);
  Exprs split = blocks;
  llvm::append_range(split, shape);
  for (auto [size, block] : llvm::zip(llvm::drop_begin(shape), blocks))
    size = size * block;
  x = x.reshape(split)
          .transpose(inverseOf(blocksFirst(std::ssize(blocks), x.rank())))
          .reshape(shape);
  Exprs starts(x.rank(), node.builder.integer(0));
  for (size_t i = 0; i < blocks.size(); ++i) {
    starts[1 + i] = crops[2 * i];
    shape[1 + i] = shape[1 + i] - crops[2 * i] - crops[(2 * i) + 1];
  }
  node.output(x.slice(starts, shape, SmallVector<int64_t>(x.rank(), 1)));
}

static void convertPatches(NodeContext &node) {
  Expr x = imageInput(node, 0);
  auto sizes = channelsLast(node, node.integers("ksizes"), "patch sizes");
  auto strides = channelsLast(node, node.integers("strides"), "strides");
  auto rates = channelsLast(node, node.integers("rates"), "rates");
  auto isUnsound = [](int64_t each) { return each < 1 || each > UINT16_MAX; };
  if (llvm::any_of(llvm::concat<int64_t>(sizes, strides, rates), isUnsound))
    node.builder.fail("its sizes, strides and rates must be from 1 to ", UINT16_MAX);
  Exprs shape = x.shape(), widths, places;
  for (int64_t axis : {1, 2}) {
    int64_t reach = ((sizes[axis] - 1) * rates[axis]) + 1, stride = strides[axis];
    Expr size = x.dim(axis);
    Expr room = node.text("padding") == "SAME" ? size : apply<MaximumOp>(size - (reach - 1), 0);
    shape[axis] = (room + (stride - 1)) / stride;
    Expr missing = apply<MaximumOp>(((shape[axis] - 1) * stride) + reach - size, 0);
    widths.append({missing / 2, missing - (missing / 2)});
    Expr taps = node.builder.iota(node.builder.integer(sizes[axis]), size.element());
    places.push_back((node.builder.iota(shape[axis], size.element()) * stride).expandDims(1) +
                     (taps * rates[axis]));
  }
  x = padded(x, 1, widths, x.like(0));
  Expr pixels = (places[0] * x.dim(2)).expandDims({1, 3}) + places[1].expandDims({0, 2});
  shape[3] = shape[3] * (sizes[1] * sizes[2]);
  node.output(x.reshape({x.dim(0), x.count({1, 2}), x.dim(3)}).gather(pixels, 1).reshape(shape));
}

void addImageOps(ConverterTable &table) {
  table.add("ExtractImagePatches", convertPatches);
  table.add("Pad PadV2", convertPad);
  table.add("MirrorPad", convertMirrorPad);
  table.add("MirrorPadGrad", convertMirrorPadGradient);
  table.add("SpaceToDepth", convertSpaceToDepth);
  table.add("DepthToSpace", convertDepthToSpace);
  table.add("SpaceToBatch SpaceToBatchND", convertSpaceToBatch);
  table.add("BatchToSpace BatchToSpaceND", convertBatchToSpace);
}

} // namespace dtf::import::tensorflow
