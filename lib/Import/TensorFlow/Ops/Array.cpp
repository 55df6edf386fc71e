// Constants, shapes, and ops that rearrange whole tensors.

#include "../GraphImporter.h"
#include "Items.h"
#include "SparseTensors.h"

using namespace mlir;

namespace dtf::import::tensorflow {

static void convertConst(NodeContext &node) {
  const Model &model = node.importer.state.model;
  const tf::TensorProto &tensor = node.attribute("value").tensor();
  MLIRContext *context = node.builder.getContext();
  if (std::optional<StoredTensor> stored = findStored(tensor, model.wire)) {
    node.output(node.builder.constant(node.orFail(
        model.constants.at(stored->range.offset, fromTensorType(context, stored->type)))));
    return;
  }
  DecodedTensor decoded = node.orFail(decodeTensor(tensor, model.wire));
  DenseElementsAttr value = fromTensor(context, decoded.value);
  RankedTensorType type = fromTensorType(context, {decoded.value.type(), decoded.shape});
  if (type != value.getType())
    value = isa<StringType>(type.getElementType())
                ? DenseElementsAttr::get(type, value.getSplatValue<StringRef>())
                : value.resizeSplat(type);
  node.output(node.builder.constant(value));
}

static void convertShape(NodeContext &node) {
  for (size_t i = 0; i < node.numInputs(); ++i)
    node.output(
        node.builder.pack(node.shapeSource(i).shape(), node.element("out_type", tf::DT_INT32)));
}

static void convertSize(NodeContext &node) {
  node.output(node.shapeSource(0).count().to(node.element("out_type", tf::DT_INT32)));
}

static void convertRange(NodeContext &node) {
  Expr start = node.input(0);
  Expr limit = node.input(1);
  Expr delta = node.input(2);
  if (start.rank() != 0 || limit.rank() != 0 || delta.rank() != 0)
    node.builder.fail("its start, limit and delta must be scalars");
  Expr moves = delta.compare(Comparison::NotEqual, 0);
  node.check(moves, "the range's delta is 0");
  // That is to be the error, and not the division's.
  delta = moves.select(delta, delta.like(1));
  Expr steps = isa<IntegerType>(start.element()) ? -apply<FloorDivOp>(start - limit, delta)
                                                 : apply<CeilOp>((limit - start) / delta);
  Expr count = steps.to(node.builder.getI64Type());
  node.output(start + (node.builder.iota(count, start.element()) * delta));
}

static void convertSqueeze(NodeContext &node) {
  Expr x = node.input(0);
  SetVector<int64_t> axes;
  for (int64_t axis : node.integers("squeeze_dims"))
    axes.insert(node.axis(axis, x.rank()));
  if (axes.empty()) {
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      if (x.type().getDimSize(axis) == 1)
        axes.insert(axis);
      else
        node.check(x.dim(axis).compare(Comparison::NotEqual, 1),
                   strCat("the open dimension ", axis,
                          " has size 1, so the rank depends on data; name the axes to squeeze"));
    }
  }
  node.output(x.squeeze(axes.getArrayRef()));
}

static void convertExpandDims(NodeContext &node) {
  Expr x = node.input(0);
  node.output(x.expandDims(node.axis(node.constant(1), x.rank() + 1)));
}

static void convertTranspose(NodeContext &node) {
  Expr x = node.input(0);
  auto axes = llvm::map_to_vector(node.constants(1),
                                  [&](int64_t axis) { return node.axis(axis, x.rank()); });
  node.output(x.transpose(axes));
}

/// Each axis gets a neighbour for its copies, and is then merged with it.
static void convertTile(NodeContext &node) {
  Expr x = node.input(0);
  SmallVector<Expr> multiples = node.scalars(1);
  if (std::ssize(multiples) != x.rank())
    node.builder.fail("it has ", multiples.size(), " multiples for ", x.getType());
  SmallVector<int64_t> added;
  SmallVector<Expr> spread, merged;
  for (auto [multiple, size] : llvm::zip(multiples, x.shape())) {
    Expr copies = multiple.to(size.element());
    added.push_back(std::ssize(spread));
    spread.append({copies, size});
    merged.push_back(copies * size);
  }
  node.output(x.expandDims(added).broadcast(spread).reshape(merged));
}

static void convertConcat(NodeContext &node) {
  bool axisIsLast = node.node.op() == "ConcatV2";
  int64_t axis = node.constant(axisIsLast ? std::max<size_t>(node.numInputs(), 1) - 1 : 0);
  SmallVector<Value> parts =
      node.inputRange(axisIsLast ? 0 : 1, std::max<size_t>(node.numInputs(), 2) - 1);
  node.output(node.builder.make<ConcatOp>(parts, node.axis(axis, typeOf(parts[0]).getRank())));
}

static void convertPack(NodeContext &node) {
  SmallVector<Value> parts = node.inputRange(0, std::max<size_t>(node.numInputs(), 1));
  node.output(node.builder.make<PackOp>(
      parts, node.axis(node.integer("axis"), typeOf(parts[0]).getRank() + 1)));
}

static void convertOneHot(NodeContext &node) {
  Expr indices = node.input(0).to(node.builder.getI64Type());
  int64_t axis = node.axis(node.integer("axis", -1), indices.rank() + 1);
  Expr classes = node.builder.iota(node.input(1), indices.element())
                     .expandDims(axesBut(axis, indices.rank() + 1));
  Expr on = node.input(2);
  node.output(
      indices.expandDims(axis).compare(Comparison::Equal, classes).select(on, node.input(3)));
}

static void convertAsString(NodeContext &node) {
  Expr x = node.input(0);
  if (isa<StringType>(x.element())) {
    node.output(x);
    return;
  }
  int64_t width = node.integer("width", -1);
  int64_t precision = node.integer("precision", -1);
  const char *floats = node.flag("shortest") ? "g" : node.flag("scientific") ? "e" : "f";

  std::string format = x.element().isInteger(1)
                           ? "%s"
                           : strCat("%", node.text("fill"), width >= 0 ? std::to_string(width) : "",
                                    precision >= 0 ? strCat(".", precision) : "",
                                    isa<FloatType>(x.element()) ? floats : "d");
  node.output(node.builder.make<ToStringOp>(x, format));
}

/// Where each input of a concatenation starts, from their shapes.
static void convertConcatOffset(NodeContext &node) {
  Exprs start = node.scalars(1);
  Type element = node.input(1).element();
  int64_t axis = node.axis(node.constant(0), std::ssize(start));
  llvm::fill(start, node.builder.integer(0, element));
  for (size_t i = 1; i < node.numInputs(); ++i) {
    node.output(node.builder.pack(start, element));
    Exprs shape = node.scalars(i);
    if (shape.size() != start.size())
      node.builder.fail("its shapes differ in rank");
    start[axis] = start[axis] + shape[axis];
  }
}

static void convertInvertPermutation(NodeContext &node) {
  Expr x = node.input(0);
  if (x.rank() != 1)
    node.builder.fail("a permutation is a vector, not ", x.getType());
  // A transpose's axes must stay known.
  if (std::optional<SmallVector<int64_t>> axes = knownIntegersOf(x)) {
    SmallVector<int64_t> inverse = inverseOf(*axes);
    if (llvm::is_contained(inverse, std::ssize(inverse)))
      node.builder.fail("[", strJoin(*axes), "] is not a permutation");
    node.output(node.builder.pack(
        llvm::map_to_vector(inverse, [&](int64_t axis) { return node.builder.integer(axis); }),
        x.element()));
    return;
  }
  Expr inverse =
      x.like(-1).broadcast(x.shape()).scatter(Combining::Replace, x, x.positions().to(x.element()));
  node.check(inverse.compare(Comparison::GreaterEqual, 0), "an index is duplicated in", x);
  node.output(inverse);
}

/// A negative number of diagonals keeps that whole triangle.
static void convertBandPart(NodeContext &node) {
  Expr x = node.input(0);
  Expr rows = node.builder.iota(x.dim(node.axis(-2, x.rank())), node.builder.getI64Type());
  Expr below = rows.expandDims(1) - node.builder.iota(x.dim(x.rank() - 1), rows.element());
  auto isWithin = [](Expr distance, Expr limit) {
    return apply<OrOp>(limit.compare(Comparison::Less, 0),
                       distance.compare(Comparison::LessEqual, limit.wide()));
  };
  node.output(apply<AndOp>(isWithin(below, node.input(1)), isWithin(-below, node.input(2)))
                  .select(x, x.like(0)));
}

static void convertStringJoin(NodeContext &node) {
  SmallVector<Value> parts{node.input(0)};
  std::string separator = node.text("separator");
  for (size_t i = 1; i < node.numInputs(); ++i) {
    if (!separator.empty())
      parts.push_back(node.builder.constant(DenseElementsAttr::get(
          RankedTensorType::get({}, StringType::get(node.builder.getContext())),
          StringRef(separator))));
    parts.push_back(node.input(i));
  }
  node.output(node.builder.make<JoinStringsOp>(parts));
}

static void convertBroadcastArgs(NodeContext &node) {
  Exprs longer = node.scalars(0);
  Exprs shorter = node.scalars(1);
  if (longer.size() < shorter.size())
    std::swap(longer, shorter);
  for (auto [size, other] : llvm::zip(llvm::reverse(longer), llvm::reverse(shorter))) {
    size = size.compare(Comparison::Equal, 1).select(other, size);
    node.check(
        apply<OrOp>(other.compare(Comparison::Equal, 1), other.compare(Comparison::Equal, size)),
        "incompatible shapes: these sizes meet:", {size, other});
  }
  node.output(node.builder.pack(longer, node.input(0).element()));
}

static void convertZerosLike(NodeContext &node) {
  if (node.flow(0).contents && !contentsOf(node, 0).home)
    zeroList(node);
  else
    node.output(node.input(0).like(0).broadcast(node.input(0).shape()));
}

static void convertLinSpace(NodeContext &node) {
  Expr start = node.input(0), stop = node.input(1), count = node.input(2).wide();
  node.check(count.compare(Comparison::Greater, 0), "the count must be positive, but is", count);
  Expr gaps = apply<MaximumOp>(count - 1, 1).to(start.element());
  Expr steps = node.builder.iota(apply<MaximumOp>(count, 0), start.element());
  node.output(steps.compare(Comparison::Equal, gaps)
                  .select(stop, start + (steps * ((stop - start) / gaps))));
}

/// The narrower elements lie along a last axis, least significant first.
static void convertBitcast(NodeContext &node) {
  Expr x = node.input(0);
  Type wanted = node.element("type");
  auto widthOf = [&](Type type) -> int64_t {
    if (!type.isIntOrFloat() || type.isInteger(1))
      node.builder.fail("expected numbers, but got ", type);
    return type.getIntOrFloatBitWidth();
  };
  auto bitsAs = [&](Expr y, Type type) {
    return y.element() == type ? y : node.builder.typed<BitcastOp>(y.type().clone(type), y);
  };
  int64_t from = widthOf(x.element()), to = widthOf(wanted);
  if (from != to) {
    int64_t narrow = std::min(from, to), count = std::max(from, to) / narrow;
    Expr bits = bitsAs(x, node.builder.getIntegerType(from, /*isSigned=*/false)).wide();
    Expr shifts = node.builder.iota(node.builder.integer(count), bits.element()) * narrow;
    int64_t last = from > to ? x.rank() : node.axis(-1, x.rank());
    x = from > to
            ? apply<ShiftRightOp>(bits.expandDims(last), shifts)
            : apply<ShiftLeftOp>(withSize(bits, last, count), shifts).reduce(Reduction::Sum, last);
    x = x.to(node.builder.getIntegerType(to));
  }
  node.output(bitsAs(x, wanted));
}

/// For each axis of the format `from`, its place in `to`.
static Expr placesOfAxes(NodeContext &node, StringRef from, StringRef to) {
  auto formatOf = [&](StringRef name) {
    return node.node.attribute(name.str()) ? node.text(name.str())
           : name == "src_format"          ? "NHWC"
                                           : "NCHW";
  };
  std::string first = formatOf(from), second = formatOf(to);
  if (!std::ranges::is_permutation(first, second))
    node.builder.fail("the formats '", first, "' and '", second, "' have different axes");
  auto placeOf = [&](char axis) {
    return node.builder.integer(static_cast<int64_t>(second.find(axis)));
  };
  return node.builder.pack(llvm::map_to_vector(first, placeOf), node.builder.getI64Type());
}

void addArrayOps(ConverterTable &table) {
  table.add("LinSpace", convertLinSpace);
  table.add("Bitcast", convertBitcast);
  table.add("Empty", [](NodeContext &node) {
    node.output(node.builder.scalar(node.element("dtype"), 0).broadcast(node.scalars(0)));
  });
  table.add("ParallelConcat", [](NodeContext &node) {
    node.output(
        node.builder.make<ConcatOp>(node.inputRange(0, std::max<size_t>(node.numInputs(), 1)), 0));
  });
  table.add("DataFormatVecPermute", [](NodeContext &node) {
    node.output(node.input(0).gather(placesOfAxes(node, "dst_format", "src_format")));
  });
  table.add("DataFormatDimMap", [](NodeContext &node) {
    Expr axes = node.input(0), places = placesOfAxes(node, "src_format", "dst_format");
    node.output(places.gather(apply<FloorModOp>(axes.wide(), places.dim(0))).to(axes.element()));
  });
  table.add("MatrixBandPart BatchMatrixBandPart", convertBandPart);
  table.add("StringJoin", convertStringJoin);
  table.add("BroadcastArgs", convertBroadcastArgs);
  table.add("ConcatOffset", convertConcatOffset);
  table.add("InvertPermutation", convertInvertPermutation);

  table.add("AsString", convertAsString);
  table.add("Const", convertConst);
  table.add("Shape ShapeN VariableShape", convertShape);
  table.add("Size", convertSize);
  table.add("Rank", [](NodeContext &node) {
    node.output(node.builder.integer(node.shapeSource(0).rank(), node.builder.getI32Type()));
  });
  table.add("Range", convertRange);
  table.add("ZerosLike", convertZerosLike);
  table.add("OnesLike", [](Expr x) { return x.like(1).broadcast(x.shape()); });
  table.add("Fill",
            [](NodeContext &node) { node.output(node.input(1).broadcast(node.scalars(0))); });
  table.add("BroadcastTo",
            [](NodeContext &node) { node.output(node.input(0).broadcast(node.scalars(1))); });
  table.add("Reshape",
            [](NodeContext &node) { node.output(node.input(0).reshape(node.scalars(1))); });
  table.add("Squeeze", convertSqueeze);
  table.add("ExpandDims", convertExpandDims);
  table.add("Transpose", convertTranspose);
  table.add("Tile", convertTile);
  table.add("Concat ConcatV2", convertConcat);
  table.add("Pack", convertPack);
  table.add("OneHot", convertOneHot);
}

} // namespace dtf::import::tensorflow
