// An einsum is transposes and sums around one batched matmul.

#include "../Converter.h"

using namespace mlir;

namespace dtf::import::tensorflow {
namespace {

/// A letter, or for an axis that `...` stands for, its distance from their end, negated.
using Labels = SmallVector<int64_t>;

Labels filtered(const Labels &labels, function_ref<bool(int64_t)> keeps) {
  return llvm::filter_to_vector(labels, keeps);
}

Labels joined(Labels first, const Labels &second, const Labels &third = {}) {
  first.append(second);
  first.append(third);
  return first;
}

/// A tensor, and the label of each axis.
struct Term {
  bool has(int64_t label) const { return llvm::is_contained(labels, label); }
  int64_t axisOf(int64_t label) const { return llvm::find(labels, label) - labels.begin(); }
  Labels axesOf(const Labels &some) const {
    return llvm::map_to_vector(some, [&](int64_t label) { return axisOf(label); });
  }
  Exprs sizesOf(const Labels &some) const {
    return llvm::map_to_vector(axesOf(some), [&](int64_t axis) { return value.dim(axis); });
  }
  Expr arranged(const Labels &order) const { return value.transpose(axesOf(order)); }

  /// The value where the indices along the two axes agree, and zero elsewhere.
  Expr diagonal(int64_t first, int64_t second, Expr size) const {
    Expr indices = value.builder().iota(size, size.element());
    return indices.expandDims(axesBut(first, value.rank()))
        .compare(Comparison::Equal, indices.expandDims(axesBut(second, value.rank())))
        .select(value, value.like(0));
  }

  /// Takes the diagonals of repeated labels, and sums over those that nothing else needs.
  void simplify(function_ref<bool(int64_t)> isNeeded) {
    for (int64_t axis = value.rank() - 1; axis >= 0; --axis) {
      int64_t first = axisOf(labels[axis]);
      if (first == axis && isNeeded(labels[axis]))
        continue;
      value = (first == axis ? value : diagonal(first, axis, value.dim(first)))
                  .reduce(Reduction::Sum, axis);
      labels.erase(labels.begin() + axis);
    }
  }

  /// As a batch of matrices with these rows and columns, and whether that is transposed.
  std::pair<Expr, bool> matrices(const Labels &batch, const Labels &rows,
                                 const Labels &columns) const {
    bool flips = !rows.empty() && !columns.empty() && axisOf(columns.back()) < axisOf(rows.back());
    Labels own = filtered(batch, [&](int64_t label) { return has(label); });
    Exprs shape;
    for (int64_t label : batch)
      shape.push_back(has(label) ? value.dim(axisOf(label)) : value.builder().integer(1));
    shape.append(
        {value.count(axesOf(flips ? columns : rows)), value.count(axesOf(flips ? rows : columns))});
    return {
        arranged(flips ? joined(own, columns, rows) : joined(own, rows, columns)).reshape(shape),
        flips};
  }

  Expr value;
  Labels labels;
};

/// `broadcast` is how many axes an ellipsis stands for.
Labels parseLabels(NodeContext &node, StringRef text, int64_t broadcast) {
  Labels labels;
  while (!text.empty()) {
    if (text.consume_front("...")) {
      llvm::append_range(labels, llvm::seq<int64_t>(-std::exchange(broadcast, 0), 0));
      continue;
    }
    if (text.front() == '.')
      node.builder.fail("its equation '", node.text("equation"), "' has a stray '.'");
    labels.push_back(static_cast<unsigned char>(text.front()));
    text = text.drop_front();
  }
  return labels;
}

Term contract(NodeContext &node, const Term &a, const Term &b, const Labels &result) {
  auto isKept = [&](int64_t label) { return llvm::is_contained(result, label); };
  Labels batch = filtered(a.labels, [&](int64_t label) { return isKept(label) && b.has(label); });
  Labels summed = filtered(a.labels, [&](int64_t label) { return !isKept(label); });
  Labels rows = filtered(a.labels, [&](int64_t label) { return !b.has(label); });
  Labels columns = filtered(b.labels, [&](int64_t label) { return !a.has(label); });
  for (int64_t label : summed)
    node.check(
        a.value.dim(a.axisOf(label)).compare(Comparison::Equal, b.value.dim(b.axisOf(label))),
        "the inputs differ in the size of an axis to sum over:",
        {a.value.dim(a.axisOf(label)), b.value.dim(b.axisOf(label))});
  auto [left, flipsLeft] = a.matrices(batch, rows, summed);
  auto [right, flipsRight] = b.matrices(batch, summed, columns);
  Expr product = node.builder.make<MatmulOp>(left, right, flipsLeft, flipsRight);
  Exprs shape = product.shape();
  shape.truncate(batch.size());
  shape.append(a.sizesOf(rows));
  shape.append(b.sizesOf(columns));
  return {product.reshape(shape), joined(batch, rows, columns)};
}

/// Puts the axes in order. A label that repeats puts the values on a diagonal.
Expr finish(const Term &term, const Labels &result) {
  Term whole{{}, result};
  Labels distinct, repeats;
  for (auto [axis, label] : llvm::enumerate(result))
    llvm::is_contained(distinct, label) ? repeats.push_back(static_cast<int64_t>(axis))
                                        : distinct.push_back(label);
  whole.value = term.arranged(distinct).expandDims(repeats);
  for (int64_t axis : repeats)
    whole.value = whole.diagonal(whole.axisOf(result[axis]), axis,
                                 whole.value.dim(whole.axisOf(result[axis])));
  return whole.value;
}

void convertEinsum(NodeContext &node) {
  std::string equation = node.text("equation");
  std::erase(equation, ' ');
  auto [given, wanted] = StringRef(equation).split("->");
  SmallVector<StringRef> texts(llvm::split(given, ','));
  if (!StringRef(equation).contains("->") || texts.size() != node.numInputs() || texts.size() > 2)
    node.builder.fail("its equation '", equation,
                      "' must have one or two inputs, as the node has, and '->'");
  SmallVector<Term> terms;
  int64_t broadcast = 0;
  for (auto [index, text] : llvm::enumerate(texts)) {
    Expr value = node.input(index);
    int64_t unnamed = std::max<int64_t>(value.rank() - std::ssize(parseLabels(node, text, 0)), 0);
    terms.push_back({value, parseLabels(node, text, unnamed)});
    if (std::ssize(terms.back().labels) != value.rank())
      node.builder.fail("'", text, "' does not fit ", value.getType());
    broadcast = std::max(broadcast, unnamed);
  }
  Labels result = parseLabels(node, wanted, broadcast);
  for (int64_t label : result)
    if (!terms.front().has(label) && !terms.back().has(label))
      node.builder.fail("no input has the label '", std::string(1, static_cast<char>(label)), "'");
  if (broadcast > 0 && !wanted.contains("..."))
    node.builder.fail("its inputs have axes under '...', but its result has none");
  for (Term &term : terms)
    term.simplify([&](int64_t label) {
      return llvm::is_contained(result, label) ||
             (terms.size() == 2 && terms[0].has(label) && terms[1].has(label));
    });
  node.output(
      finish(terms.size() == 1 ? terms[0] : contract(node, terms[0], terms[1], result), result));
}

} // namespace

void addEinsumOps(ConverterTable &table) { table.add("Einsum", convertEinsum); }

} // namespace dtf::import::tensorflow
