// Crosses of feature columns.

#include "Hashing.h"
#include "Strings.h"

namespace dtf {
namespace {

/// A column's features, which are visited row by row.
class Column {
public:
  /// A sparse one.
  Column(const Tensor &indices, const Tensor &values) : indices(&indices), values(values) {}
  /// A dense one.
  explicit Column(const Tensor &values)
      : values(values), width(values.rank() == 2 ? values.shape()[1] : 1) {}

  /// The first row from `row` on in which it may have features; nothing if there is none.
  std::optional<int64_t> nextRow(int64_t row) const {
    if (!indices)
      return values.size() > 0 ? std::optional(row) : std::nullopt;
    return end < values.size() ? std::optional(std::max(row, rowOf(end))) : std::nullopt;
  }

  /// Goes on to a later row.
  void moveTo(int64_t row) {
    begin = indices ? end : row * width;
    while (indices && begin < values.size() && rowOf(begin) < row)
      ++begin;
    end = begin + width;
    while (indices && end < values.size() && rowOf(end) == row)
      ++end;
    current = begin;
  }
  void rewind() { begin = current = end = 0; }

  int64_t count() const { return end - begin; }
  /// Goes on to the row's next feature. After the last, it starts again and returns false.
  bool step() {
    current = current + 1 < end ? current + 1 : begin;
    return current != begin;
  }

  uint64_t fingerprint() const { return holdsStrings() ? farmFingerprint(text()) : number(); }
  void appendTo(TensorString &joined) const {
    if (holdsStrings())
      joined += text();
    else
      joined += std::to_string(number());
  }

private:
  int64_t rowOf(int64_t entry) const {
    return reinterpret_cast<const int64_t *>(indices->data())[2 * entry];
  }
  bool holdsStrings() const { return values.type() == ElementType::String; }
  std::string_view text() const {
    return reinterpret_cast<const TensorString *>(values.data())[current];
  }
  int64_t number() const { return reinterpret_cast<const int64_t *>(values.data())[current]; }

  const Tensor *indices = nullptr;
  const Tensor &values;
  int64_t width = 0, begin = 0, current = 0, end = 0;
};

/// Returns the number of rows.
Result<int64_t> checkSparse(const Tensor &indices, const Tensor &values, const Tensor &shape) {
  if (indices.shape() != Shape{values.size(), 2} || shape.size() != 2)
    return invalidArgument("it is no sparse matrix, since its indices have the shape ",
                           formatShape(indices.shape()), ", its values ",
                           formatShape(values.shape()), " and its shape ",
                           formatShape(shape.shape()));
  int64_t rows = shape.integerAt(0);
  if (rows < 0)
    return invalidArgument("it cannot have ", rows, " rows");
  std::span<int64_t> pairs = indices.values<int64_t>();
  for (int64_t entry = 0, least = 0; entry < values.size(); least = pairs[2 * entry++])
    if (pairs[2 * entry] < least || pairs[2 * entry] >= rows)
      return invalidArgument("its rows must be in order and less than ", rows, ", but entry ",
                             entry, " is in row ", pairs[2 * entry]);
  return rows;
}

class Crossing {
public:
  Crossing(const Call &call, const instr::Cross &how) : call(call), how(how) {}

  Status run() {
    DTF_TRY(findColumns());
    // Doubles cannot overflow, and are exact for whatever fits into memory.
    double total = 0, widest = 0;
    forEachRow([&](int64_t, double count) {
      total += count;
      widest = std::max(widest, count);
    });
    if (total > 0x1p50)
      return Status(StatusCode::ResourceExhausted, "out of memory: the cross has ", total,
                    " combinations");
    DTF_TRY(strings::allocateSparseMatrix(call, static_cast<int64_t>(total), rows,
                                          static_cast<int64_t>(widest)));
    std::span<int64_t> indices = call.output(0).values<int64_t>();
    const Tensor &values = call.output(1);
    int64_t entry = 0;
    forEachRow([&](int64_t row, double count) {
      for (int64_t place = 0; place < static_cast<int64_t>(count); ++place, ++entry) {
        indices[2 * entry] = row;
        indices[(2 * entry) + 1] = place;
        if (values.type() == ElementType::String)
          join(values.values<TensorString>()[entry]);
        else
          values.values<uint64_t>()[entry] = hash();
        for (size_t i = columns.size(); i > 0 && !columns[i - 1].step();)
          --i;
      }
    });
    return {};
  }

private:
  Status findColumns() {
    auto numSparse = static_cast<size_t>(how.sparseColumns);
    for (size_t next = 0; next < call.numInputs();) {
      const Tensor &first = call.input(next++);
      int64_t own = first.shape()[0];
      if (columns.size() < numSparse) {
        const Tensor &values = call.input(next++);
        DTF_ASSIGN(
            own, checkSparse(first, values, call.input(next++)).within("column ", columns.size()));
        columns.emplace_back(first, values);
      } else {
        columns.emplace_back(first);
      }
      if (columns.size() > 1 && own != rows)
        return invalidArgument("column ", columns.size() - 1, " has ", own,
                               " rows, but the first has ", rows);
      rows = own;
    }
    return {};
  }

  /// Skips the rows in which a column is empty, so the time follows the entries and not the shape.
  void forEachRow(absl::FunctionRef<void(int64_t row, double combinations)> visit) {
    for (Column &column : columns)
      column.rewind();
    for (int64_t row = 0; row < rows; ++row) {
      for (const Column &column : columns) {
        std::optional<int64_t> next = column.nextRow(row);
        if (!next)
          return;
        row = *next;
      }
      double combinations = 1;
      for (Column &column : columns) {
        column.moveTo(row);
        combinations = std::min(combinations * static_cast<double>(column.count()), 0x1p60);
      }
      visit(row, combinations);
    }
  }

  void join(TensorString &joined) const {
    for (const Column &column : columns) {
      if (&column != columns.data())
        joined += how.separator;
      column.appendTo(joined);
    }
  }

  uint64_t hash() const {
    uint64_t state = how.key ? *how.key : columns.front().fingerprint();
    for (const Column &column : std::span(columns).subspan(how.key ? 0 : 1))
      state = combineFingerprints(state, column.fingerprint());
    return state % (how.buckets > 0 ? how.buckets : INT64_MAX);
  }

  const Call &call;
  const instr::Cross &how;
  std::vector<Column> columns;
  int64_t rows = 0;
};

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::Cross &attributes) {
  int64_t numInputs = std::ssize(setup.instruction.inputs);
  if (numInputs == 0 || attributes.sparseColumns < 0 || attributes.sparseColumns > numInputs / 3)
    return invalidArgument(numInputs, " inputs cannot hold ", attributes.sparseColumns,
                           " sparse columns");
  return makeKernel(Effort::PerElement,
                    [attributes](const Call &call) { return Crossing(call, attributes).run(); });
}

} // namespace dtf
