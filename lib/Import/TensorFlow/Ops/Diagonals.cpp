// Reading and writing a band of diagonals.

#include "Operands.h"

using namespace mlir;

namespace dtf::import::tensorflow {

using namespace operands;

namespace {

/// Diagonal `d` has the elements whose column is `d` more than their row. A band of them is packed
/// as the rows of a matrix, the highest first, or as a vector if it is just one.
class Band {
public:
  Band(NodeContext &node, size_t input) : node(node), builder(node.builder) {
    StringRef op = node.node.op();
    if (op.ends_with("V2") || op.ends_with("V3")) {
      SmallVector<int64_t> ends = node.constants(input);
      if (ends.empty() || ends.size() > 2 || ends.front() > ends.back())
        builder.fail("k must be a diagonal, or the lowest and the highest, but is [", strJoin(ends),
                     "]");
      lowest = static_cast<int32_t>(ends.front());
      highest = static_cast<int32_t>(ends.back());
    }
    std::string align = node.node.attribute("align") ? node.text("align")
                        : op.ends_with("V3")         ? "RIGHT_LEFT"
                                                     : "LEFT_LEFT";
    padsUpperInFront = StringRef(align).starts_with("RIGHT");
    padsLowerInFront = StringRef(align).ends_with("RIGHT");
  }

  int64_t count() const { return highest - lowest + 1; }
  int64_t packedRank() const { return count() == 1 ? 1 : 2; }

  /// Takes the sizes of the matrices in `x`, which the band must lie in.
  void fitInto(Expr x) {
    rows = x.dim(x.rank() - 2);
    columns = x.dim(x.rank() - 1);
    for (int64_t end : {lowest, highest})
      if (end != 0)
        node.check((end < 0 ? rows : columns).compare(Comparison::Greater, std::abs(end)),
                   strCat("there is no diagonal ", end, " in a matrix of"), {rows, columns});
    length = apply<MinimumOp>(rows + std::min<int64_t>(highest, 0),
                              columns - std::max<int64_t>(lowest, 0));
  }

  /// Finds the sizes of matrices for `packed`. A size that is given as -1 is free.
  void fitAround(Expr packed, Expr givenRows, Expr givenColumns) {
    length = packed.dim(packed.rank() - 1);
    Expr leastRows = length - std::min<int64_t>(highest, 0);
    Expr leastColumns = length + std::max<int64_t>(lowest, 0);
    Expr square = length + std::max({-highest, lowest, int64_t{0}});
    auto sizeFor = [&](Expr given, Expr other, Expr least) {
      return either(given.compare(Comparison::Equal, -1),
                    either(other.compare(Comparison::Equal, -1), square, least), given);
    };
    rows = sizeFor(givenRows, givenColumns, leastRows);
    columns = sizeFor(givenColumns, givenRows, leastColumns);
    node.check(
        apply<MinimumOp>(rows - leastRows, columns - leastColumns).compare(Comparison::Equal, 0),
        "diagonals of this length do not fit these rows and columns:", {length, rows, columns});
  }

  Exprs packedShape(Expr matrices) const {
    Exprs shape = matrices.shape();
    shape.pop_back_n(2);
    if (count() > 1)
      shape.push_back(builder.integer(count()));
    shape.push_back(length);
    return shape;
  }

  Expr pack(Expr x, Expr padding) const {
    Expr diagonal = (highest - numbers(builder.integer(count()))).expandDims(1);
    Expr place = numbers(length) - offsetOf(diagonal);
    Expr isInside = apply<AndOp>(place.compare(Comparison::GreaterEqual, 0),
                                 place.compare(Comparison::Less, lengthOf(diagonal)));
    Expr source = ((place + apply<MaximumOp>(-diagonal, 0)) * columns) + place +
                  apply<MaximumOp>(diagonal, 0);
    Expr picked = merged(x, 2).gather(zeroUnless(isInside, source), x.rank() - 2);
    return isInside.select(picked, padding).reshape(packedShape(x));
  }

  Expr mask() const {
    return apply<AndOp>(diagonals().compare(Comparison::GreaterEqual, lowest),
                        diagonals().compare(Comparison::LessEqual, highest));
  }

  Expr unpack(Expr packed, Expr padding) const {
    int64_t axis = packed.rank() - packedRank();
    if (count() > 1)
      node.check(packed.dim(axis).compare(Comparison::Equal, count()),
                 strCat("k names ", count(), " diagonals, but their number is"), packed.dim(axis));
    // What lies outside the band comes from one more element, after the diagonals.
    Expr flat = merged(packed, packedRank());
    Exprs shape = flat.shape();
    shape.back() = builder.integer(1);
    Expr diagonal = diagonals();
    Expr source = ((highest - diagonal) * length) + numbers(columns) -
                  apply<MaximumOp>(diagonal, 0) + offsetOf(diagonal);
    return concat({flat, padding.broadcast(shape)}, axis)
        .gather(mask().select(source, flat.dim(axis)), axis);
  }

private:
  /// Keeps a size traceable where the choice is known.
  static Expr either(Expr condition, Expr ifTrue, Expr ifFalse) {
    std::optional<int64_t> known = splatIntegerOf(condition);
    return !known ? condition.select(ifTrue, ifFalse) : *known != 0 ? ifTrue : ifFalse;
  }

  /// With its last axes as one.
  static Expr merged(Expr x, int64_t numAxes) {
    Exprs shape = x.shape();
    shape.pop_back_n(numAxes);
    shape.push_back(x.count(llvm::to_vector(llvm::seq(x.rank() - numAxes, x.rank()))));
    return x.reshape(shape);
  }

  Expr numbers(Expr size) const { return builder.iota(size, builder.getI64Type()); }
  /// Each element's diagonal.
  Expr diagonals() const { return numbers(columns) - numbers(rows).expandDims(1); }

  Expr lengthOf(Expr diagonal) const {
    return apply<MinimumOp>(rows + apply<MinimumOp>(diagonal, 0),
                            columns - apply<MaximumOp>(diagonal, 0));
  }

  /// How much padding a diagonal has in front.
  Expr offsetOf(Expr diagonal) const {
    Expr slack = length - lengthOf(diagonal);
    return diagonal.compare(Comparison::Greater, 0)
        .select(slack * (padsUpperInFront ? 1 : 0), slack * (padsLowerInFront ? 1 : 0));
  }

  NodeContext &node;
  ExprBuilder &builder;
  int64_t lowest = 0, highest = 0;
  bool padsUpperInFront, padsLowerInFront;
  /// `length` is that of the longest diagonal.
  Expr rows, columns, length;
};

} // namespace

static void convertMatrixDiag(NodeContext &node) {
  Band band(node, 1);
  Expr packed = ofLeastRank(node, 0, band.packedRank());
  bool hasSettings = node.numInputs() > 1;
  auto size = [&](size_t index) {
    return hasSettings ? ofRank(node, index, 0).wide() : node.builder.integer(-1);
  };
  Expr rows = size(2);
  band.fitAround(packed, rows, size(3));
  node.output(band.unpack(packed, hasSettings ? ofRank(node, 4, 0) : packed.like(0)));
}

static void convertMatrixDiagPart(NodeContext &node) {
  Band band(node, 1);
  Expr x = ofLeastRank(node, 0, 2);
  band.fitInto(x);
  node.output(band.pack(x, node.numInputs() > 1 ? ofRank(node, 2, 0) : x.like(0)));
}

static void convertMatrixSetDiag(NodeContext &node) {
  Band band(node, 2);
  Expr x = ofLeastRank(node, 0, 2);
  Expr packed = ofRank(node, 1, x.rank() - 2 + band.packedRank());
  band.fitInto(x);
  for (auto [size, wanted] : llvm::zip(packed.shape(), band.packedShape(x)))
    node.check(size.compare(Comparison::Equal, wanted),
               "a size of the diagonals differs from what the matrices need:", {size, wanted});
  node.output(band.mask().select(band.unpack(packed, packed.like(0)), x).reshape(x.shape()));
}

void addDiagonalOps(ConverterTable &table) {
  table.add("BatchMatrixDiag MatrixDiag MatrixDiagV2 MatrixDiagV3", convertMatrixDiag);
  table.add("BatchMatrixDiagPart MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3",
            convertMatrixDiagPart);
  table.add("BatchMatrixSetDiag MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3",
            convertMatrixSetDiag);
}

} // namespace dtf::import::tensorflow
