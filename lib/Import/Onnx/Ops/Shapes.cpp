// Ops that make tensors, and that give elements another shape or order.

#include "../GraphImporter.h"
#include "Formulas.h"

using namespace mlir;

namespace dtf::import::onnx {

static Expr listedConstant(NodeContext &node, const ox::Attribute &attribute) {
  StringRef name = attribute.name();
  ox::Tensor tensor;
  if (name.starts_with("value_float")) {
    tensor.set_data_type(ox::Tensor::FLOAT);
    name.ends_with("s") ? tensor.mutable_float_data()->CopyFrom(attribute.floats())
                        : tensor.add_float_data(attribute.f());
  } else if (name.starts_with("value_int")) {
    tensor.set_data_type(ox::Tensor::INT64);
    name.ends_with("s") ? tensor.mutable_int64_data()->CopyFrom(attribute.ints())
                        : tensor.add_int64_data(attribute.i());
  } else {
    tensor.set_data_type(ox::Tensor::STRING);
    name.ends_with("s") ? tensor.mutable_string_data()->CopyFrom(attribute.strings())
                        : tensor.add_string_data(attribute.s());
  }
  if (name.ends_with("s"))
    tensor.add_dims(tensor.float_data_size() + tensor.int64_data_size() +
                    tensor.string_data_size());
  return node.importer.tensors.read(node.builder, tensor);
}

static void convertConstant(NodeContext &node) {
  for (const char *name : {"value_float", "value_floats", "value_int", "value_ints", "value_string",
                           "value_strings"}) {
    if (const ox::Attribute *found = node.attribute(name)) {
      // Within a function, it has the name that the call gives it.
      ox::Attribute own = *found;
      own.set_name(name);
      node.output(listedConstant(node, own));
      return;
    }
  }
  if (const ox::Attribute *sparse = node.attribute("sparse_value")) {
    node.output(node.importer.tensors.read(node.builder, sparse->sparse_tensor()));
    return;
  }
  const ox::Tensor &tensor = node.required("value").t();
  Flow &flow = node.output(node.importer.tensors.read(node.builder, tensor));
  flow.narrowBits = DataType::decode(tensor.data_type())->narrowBits;
}

static void convertConstantOfShape(NodeContext &node) {
  const ox::Attribute *given = node.attribute("value");
  Expr value = given ? node.importer.tensors.read(node.builder, given->t()).reshape({})
                     : node.builder.scalar(node.builder.getF32Type(), 0);
  node.output(value.broadcast(node.sizes(0)));
}

static void convertRange(NodeContext &node) {
  node.ignore("stash_type");
  Expr start = widen(node.scalar(0)), limit = widen(node.scalar(1)), step = widen(node.scalar(2));
  Expr count = isa<FloatType>(start.element())
                   ? converted(apply<CeilOp>((limit - start) / step), node.builder.getI64Type())
               : splatIntegerOf(step) == 1
                   ? simplifySize(limit.wide() - start.wide())
                   : -apply<FloorDivOp>(start.wide() - limit.wide(), step.wide());
  Expr numbers = node.builder.iota(greaterOf(count, count.like(0)), start.element());
  node.output(((numbers * step) + start).to(node.input(0).element()));
}

static void convertEyeLike(NodeContext &node) {
  Expr x = node.input(0, 2);
  Expr diagonal = upTo(x.dim(0)).expandDims(1) + node.builder.integer(node.integer("k", 0));
  node.output(
      upTo(x.dim(1)).compare(Comparison::Equal, diagonal).to(node.element("dtype", x.element())));
}

static void convertShape(NodeContext &node) {
  Expr x = node.input(0);
  auto bound = [&](StringRef name, int64_t fallback) {
    int64_t given = node.integer(name, fallback);
    return std::clamp<int64_t>(given < 0 ? given + x.rank() : given, 0, x.rank());
  };
  Exprs sizes = llvm::map_to_vector<3>(axesFrom(bound("start", 0), bound("end", x.rank())),
                                       [&](int64_t axis) { return x.dim(axis); });
  node.output(node.builder.pack(sizes, node.builder.getI64Type()));
}

static void convertReshape(NodeContext &node) {
  Expr x = node.input(0);
  Exprs sizes = node.sizes(1);
  // A size of 0 stands for the input's own. One that comes from a tensor's shape is meant as it is.
  for (int64_t axis : llvm::seq(node.flag("allowzero") ? 0 : std::min(x.rank(), std::ssize(sizes))))
    if (Expr &size = sizes[axis]; splatIntegerOf(size) || !isNonNegative(size))
      size = size.compare(Comparison::Equal, 0).select(x.dim(axis), size);
  node.output(x.reshape(sizes));
}

static void convertFlatten(NodeContext &node) {
  Expr x = node.input(0);
  int64_t axis = node.integer("axis", 1);
  axis = axis == x.rank() ? axis : node.axis(axis, x.rank());
  node.output(x.reshape({x.count(axesFrom(0, axis)), x.count(axesFrom(axis, x.rank()))}));
}

static void convertSqueeze(NodeContext &node) {
  Expr x = node.input(0);
  std::optional<Integers> axes = node.constantsOrAttribute(1, "axes");
  if (axes) {
    node.output(x.squeeze(node.axes(*axes, x.rank())));
    return;
  }
  // The rank must be known, so the open sizes all stay, unless the model says that they all go.
  Integers units, open;
  for (int64_t axis : llvm::seq(x.rank()))
    if (x.type().isDynamicDim(axis) || x.type().getDimSize(axis) == 1)
      (x.type().isDynamicDim(axis) ? open : units).push_back(axis);
  if (node.wants(0) && node.importer.declaredRankOf(node.node.output(0)) ==
                           x.rank() - std::ssize(units) - std::ssize(open))
    units.append(std::exchange(open, {}));
  for (int64_t axis : open)
    node.check(x.dim(axis).compare(Comparison::NotEqual, 1),
               "a Squeeze without axes would drop an open dimension, and dtf's ranks are fixed; "
               "name its axes");
  node.output(x.squeeze(units));
}

static void convertUnsqueeze(NodeContext &node) {
  Expr x = node.input(0);
  Integers axes = node.constantsOrAttribute(1, "axes").value_or(Integers());
  node.output(x.expandDims(node.axes(axes, x.rank() + std::ssize(axes))));
}

static void convertTranspose(NodeContext &node) {
  Expr x = node.input(0);
  Integers axes = node.attribute("perm") ? node.axes(node.integers("perm"), x.rank())
                                         : llvm::to_vector(llvm::reverse(llvm::seq(x.rank())));
  node.output(x.transpose(axes));
}

/// Either side may be 1.
static Expr broadcastSize(Expr own, Expr asked) {
  std::optional<int64_t> first = splatIntegerOf(own), second = splatIntegerOf(asked);
  if (Dims dims; second == 1 || dims.heldBy(own) == dims.heldBy(asked))
    return own;
  if (first == 1 || second)
    return asked;
  return first ? own : asked.compare(Comparison::Equal, 1).select(own, asked);
}

static void convertExpand(NodeContext &node) {
  Expr x = node.input(0);
  Exprs sizes = node.sizes(1);
  sizes.insert(sizes.begin(), std::max<int64_t>(x.rank() - std::ssize(sizes), 0),
               node.builder.integer(1));
  for (auto [size, own] : llvm::zip(MutableArrayRef(sizes).take_back(x.rank()), x.shape()))
    size = broadcastSize(own, size);
  node.output(x.broadcast(sizes));
}

static void convertTile(NodeContext &node) {
  Expr x = node.input(0);
  Exprs repeats = node.sizes(1);
  if (std::ssize(repeats) != x.rank())
    node.builder.fail("it has ", repeats.size(), " repeats for ", x.getType());
  for (int64_t axis : llvm::seq(x.rank())) {
    Expr size = x.dim(axis), count = repeats[axis];
    if (splatIntegerOf(size) == 1) {
      x = x.broadcast(shapeWith(x, axis, count));
    } else if (splatIntegerOf(count) != 1) {
      x = x.expandDims(axis);
      x = regroup(x.broadcast(shapeWith(x, axis, count)), axis, 2, count * size);
    }
  }
  node.output(x);
}

static void convertConcat(NodeContext &node) {
  Exprs parts = node.inputsFrom(0);
  int64_t axis = node.axis(node.required("axis").i(), parts.front().rank());
  // Exporters leave empty parts in, which would only cost a copy.
  auto filled = llvm::filter_to_vector<3>(
      parts, [&](Expr part) { return axis >= part.rank() || part.type().getDimSize(axis) != 0; });
  node.output(concat(filled.empty() ? parts : filled, axis));
}

static void convertDepthToSpace(NodeContext &node) {
  Expr x = node.input(0, 4), block = node.builder.integer(node.count("blocksize"));
  Expr channels = x.dim(1) / (block * block);
  Expr moved = node.choice("mode", {"DCR", "CRD"}) == "DCR"
                   ? regroup(x, 1, 1, {block, block, channels}).transpose({0, 3, 4, 1, 5, 2})
                   : regroup(x, 1, 1, {channels, block, block}).transpose({0, 1, 4, 2, 5, 3});
  node.output(moved.reshape({x.dim(0), channels, x.dim(2) * block, x.dim(3) * block}));
}

static void convertSpaceToDepth(NodeContext &node) {
  Expr x = node.input(0, 4), block = node.builder.integer(node.count("blocksize"));
  Expr height = x.dim(2) / block, width = x.dim(3) / block;
  Expr cut = regroup(x, 2, 2, {height, block, width, block});
  Expr moved = node.choice("mode", {"DCR", "CRD"}) == "DCR" ? cut.transpose({0, 3, 5, 1, 2, 4})
                                                            : cut.transpose({0, 1, 3, 5, 2, 4});
  node.output(moved.reshape({x.dim(0), x.dim(1) * block * block, height, width}));
}

void addShapeOps(ConverterTable &table) {
  table.add("Identity", [](NodeContext &node) { node.outputs.push_back(node.flow(0)); });
  table.add("Size", +[](Expr x) { return x.count(); });
  table.add("Constant", convertConstant);
  table.add("ConstantOfShape", convertConstantOfShape);
  table.add("Range", convertRange);
  table.add("EyeLike", convertEyeLike);
  table.add("Shape", convertShape);
  table.add("Reshape", convertReshape);
  table.add("Flatten", convertFlatten);
  table.add("Squeeze", convertSqueeze);
  table.add("Unsqueeze", convertUnsqueeze);
  table.add("Transpose", convertTranspose);
  table.add("Expand", convertExpand);
  table.add("Tile", convertTile);
  table.add("Concat", convertConcat);
  table.add("DepthToSpace", convertDepthToSpace);
  table.add("SpaceToDepth", convertSpaceToDepth);
}

} // namespace dtf::import::onnx
