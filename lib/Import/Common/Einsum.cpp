// An einsum is transposes and sums around batched matmuls.

#include "Einsum.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace dtf::import {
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
Labels parseLabels(ExprBuilder &builder, StringRef text, int64_t broadcast) {
  Labels labels;
  while (!text.empty()) {
    if (text.consume_front("...")) {
      llvm::append_range(labels, llvm::seq<int64_t>(-std::exchange(broadcast, 0), 0));
      continue;
    }
    if (text.front() == '.')
      builder.fail("its equation has a stray '.'");
    labels.push_back(static_cast<unsigned char>(text.front()));
    text = text.drop_front();
  }
  return labels;
}

Term contract(const Term &a, const Term &b, const Labels &result, SizeCheck check) {
  auto isKept = [&](int64_t label) { return llvm::is_contained(result, label); };
  Labels batch = filtered(a.labels, [&](int64_t label) { return isKept(label) && b.has(label); });
  Labels summed = filtered(a.labels, [&](int64_t label) { return !isKept(label); });
  Labels rows = filtered(a.labels, [&](int64_t label) { return !b.has(label); });
  Labels columns = filtered(b.labels, [&](int64_t label) { return !a.has(label); });
  for (int64_t label : summed)
    check(a.value.dim(a.axisOf(label)), b.value.dim(b.axisOf(label)));
  auto [left, flipsLeft] = a.matrices(batch, rows, summed);
  auto [right, flipsRight] = b.matrices(batch, summed, columns);
  Expr product = left.builder().make<MatmulOp>(left, right, flipsLeft, flipsRight);
  Exprs shape = product.shape();
  shape.truncate(batch.size());
  shape.append(a.sizesOf(rows));
  shape.append(b.sizesOf(columns));
  return {product.reshape(shape), joined(batch, rows, columns)};
}

/// Puts the axes in order. A label that repeats puts the values on a diagonal.
Expr arrangeResult(const Term &term, const Labels &result) {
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

/// Without an arrow, the result has the labels that occur once, in the alphabet's order.
std::string impliedResultOf(StringRef given) {
  std::string letters;
  for (char letter : given)
    if (letter != ',' && letter != '.' && given.count(letter) == 1)
      letters += letter;
  llvm::sort(letters);
  return "..." + letters;
}

} // namespace

Expr einsum(std::string equation, ArrayRef<Expr> operands, SizeCheck check) {
  ExprBuilder &builder = operands.front().builder();
  std::erase(equation, ' ');
  if (!StringRef(equation).contains("->"))
    equation += "->" + impliedResultOf(equation);
  auto [given, wanted] = StringRef(equation).split("->");
  SmallVector<StringRef> texts(llvm::split(given, ','));
  if (texts.size() != operands.size())
    builder.fail("its equation '", equation, "' has ", texts.size(), " inputs, but the node has ",
                 operands.size());
  SmallVector<Term> terms;
  int64_t broadcast = 0;
  for (auto [text, value] : llvm::zip(texts, operands)) {
    int64_t unnamed =
        std::max<int64_t>(value.rank() - std::ssize(parseLabels(builder, text, 0)), 0);
    terms.push_back({value, parseLabels(builder, text, unnamed)});
    if (std::ssize(terms.back().labels) != value.rank())
      builder.fail("'", text, "' does not fit ", value.getType());
    broadcast = std::max(broadcast, unnamed);
  }
  Labels result = parseLabels(builder, wanted, broadcast);
  auto countWith = [&](int64_t label) {
    return llvm::count_if(terms, [&](const Term &term) { return term.has(label); });
  };
  for (int64_t label : result)
    if (countWith(label) == 0)
      builder.fail("no input has the label '", std::string(1, static_cast<char>(label)), "'");
  if (broadcast > 0 && !wanted.contains("..."))
    builder.fail("its inputs have axes under '...', but its result has none");
  for (Term &term : terms)
    term.simplify(
        [&](int64_t label) { return llvm::is_contained(result, label) || countWith(label) > 1; });
  Term product = terms.front();
  for (size_t next = 1; next < terms.size(); ++next) {
    Labels kept = result;
    for (const Term &later : llvm::drop_begin(terms, next + 1))
      kept.append(later.labels);
    product = contract(product, terms[next], kept, check);
  }
  return arrangeResult(product, result);
}

} // namespace dtf::import
