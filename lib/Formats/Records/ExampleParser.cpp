// A batch is read twice. The first pass finds, checks and counts the wanted features of each
// example. The results then get their exact sizes, and the second pass writes each value once, to
// its place.

#include "FeatureValues.h"
#include "Values.h"
#include "Wire.h"

#include "dtf/Formats/Examples.h"
#include "dtf/Support/OutOfMemory.h"

#include <mutex>

namespace dtf {

using Layout = FeatureForm::Layout;

class ExampleParser::Batch {
public:
  Batch(const ExampleParser &parser, const Tensor &records, std::span<const Tensor *const> defaults)
      : parser(parser), features(parser.features), records(records.values<TensorString>()),
        isVector(records.rank() > 0), defaults(defaults),
        slots(this->records.size() * features.size()), columns(features.size()) {}

  Result<std::vector<Tensor>> parse(ParallelFor parallelFor) {
    for (size_t f = 0; f < features.size(); ++f)
      DTF_TRY(checkDefault(f).within("feature ", excerptOf(features[f].key)));
    DTF_TRY(forEachExample<&Batch::survey>(parallelFor));
    for (size_t f = 0; f < features.size(); ++f)
      DTF_TRY(allocate(f).within("feature ", excerptOf(features[f].key)));
    DTF_TRY(forEachExample<&Batch::write>(parallelFor));
    return std::move(results);
  }

private:
  /// One feature of one example. Only a list has rows.
  struct Slot {
    bool isPresent() const { return bytes.data() != nullptr; }

    std::string_view bytes;
    int64_t numValues = 0, numRows = 0, widestRow = 0;
    /// Where its values and its rows begin in the results.
    int64_t firstValue = 0, firstRow = 0;
  };

  struct Column {
    size_t firstResult = 0;
    /// For the dense and the padded forms, the elements that each example has room for.
    int64_t stride = 0;
  };

  Slot &slotOf(int64_t example, size_t f) { return slots[(example * features.size()) + f]; }

  /// The failure is that of the first bad example, however the threads run.
  template <Status (Batch::*visit)(int64_t)>
  Status forEachExample(ParallelFor parallelFor) {
    std::mutex mutex;
    Status failure;
    int64_t firstBad = INT64_MAX;
    parallelFor(std::ssize(records), [&](int64_t example, int64_t end) {
      Status status = orOutOfMemory([&] {
        for (; example < end; ++example)
          DTF_TRY((this->*visit)(example));
        return Status();
      });
      std::scoped_lock lock(mutex);
      if (!status.ok() && example < firstBad)
        std::tie(failure, firstBad) = std::pair(status, example);
    });
    return isVector ? failure.within("example ", firstBad) : failure;
  }

  Status checkDefault(size_t f) const {
    const Feature &feature = features[f];
    const Tensor *given = defaults[f];
    if (!given)
      return {};
    if (feature.form.layout == Layout::Padded && given->size() != 1)
      return invalidArgument("its padding must be one element, but has the shape ",
                             formatShape(given->shape()));
    bool fits = feature.form.layout == Layout::Padded || given->size() == 0 || given->rank() == 0 ||
                given->shape() == feature.shape;
    if (!fits || given->type() != feature.element)
      return invalidArgument("its default is ", given->tensorType().str(), ", but must be ",
                             TensorType{feature.element, feature.shape}.str());
    return {};
  }

  Status survey(int64_t example) {
    bool isSound = wire::forEachField(records[example], [&](const wire::Field &field) {
      if (field.isBytes(1))
        return findFeatures(field.bytes, parser.byKey, example);
      return !parser.readsSequences || !field.isBytes(2) ||
             findFeatures(field.bytes, parser.listsByKey, example);
    });
    if (!isSound)
      return invalidArgument(excerptOf(records[example]), " is not a serialised tf.",
                             parser.readsSequences ? "SequenceExample" : "Example");
    for (size_t f = 0; f < features.size(); ++f) {
      Slot &slot = slotOf(example, f);
      Status status = features[f].form.isList ? measureList(features[f], slot) : measure(f, slot);
      if (!status.ok())
        return status.within(features[f].form.isList ? "feature list " : "feature ",
                             excerptOf(features[f].key));
    }
    return {};
  }

  /// Of two entries with one key, the later counts.
  bool findFeatures(std::string_view map, const Index &index, int64_t example) {
    return wire::forEachField(map, [&](const wire::Field &entry) {
      std::string_view key = "", value = "";
      bool isSound = entry.isBytes(1) && wire::forEachField(entry.bytes, [&](const auto &field) {
                       (field.number == 1 ? key : value) = field.bytes;
                       return field.isBytes(1) || field.isBytes(2);
                     });
      if (!isSound)
        return false;
      if (auto found = index.find(absl::string_view(key.data(), key.size())); found != index.end())
        for (uint32_t f : found->second)
          if (!value.empty() || !skipsUntyped(features[f]))
            slotOf(example, f).bytes = value;
      return true;
    });
  }

  /// Whether a feature that holds no list at all counts as absent, and not as an empty list.
  bool skipsUntyped(const Feature &feature) const {
    return !parser.readsSequences && feature.form.takesDefault();
  }

  Status measure(size_t f, Slot &slot) const {
    const Feature &feature = features[f];
    DTF_TRY(countValues(slot.bytes, feature.element, slot.numValues));
    if (feature.form.layout == Layout::Padded && slot.numValues % product(feature.shape) != 0)
      return invalidArgument("its ", slot.numValues, " values are not whole items of the shape ",
                             formatShape(feature.shape));
    if (feature.form.layout != Layout::Dense)
      return {};
    if (slot.isPresent())
      return checkFills(feature, slot.numValues);
    return defaults[f] && defaults[f]->size() > 0
               ? Status()
               : invalidArgument("it is required, but could not be found");
  }

  static Status checkFills(const Feature &feature, int64_t count) {
    if (count == product(feature.shape))
      return {};
    return invalidArgument("it has ", count, " values, but its shape ", formatShape(feature.shape),
                           " needs ", product(feature.shape));
  }

  static Status measureList(const Feature &feature, Slot &slot) {
    if (!slot.isPresent() && feature.form.layout == Layout::Dense)
      return invalidArgument("it is required, but could not be found");
    wire::Field row;
    for (wire::Cursor rows(slot.bytes); !rows.isAtEnd(); ++slot.numRows) {
      if (!rows.read(row) || !row.isBytes(1))
        return invalidArgument("it is damaged");
      int64_t count = 0;
      Status status = countValues(row.bytes, feature.element, count);
      if (status.ok() && feature.form.layout <= Layout::Padded)
        status = checkFills(feature, count);
      DTF_TRY(status.within("item ", slot.numRows));
      slot.numValues += count;
      slot.widestRow = std::max(slot.widestRow, count);
    }
    return {};
  }

  /// With the batch's axis in front, if there is one.
  Shape batched(Shape shape) const {
    if (isVector)
      shape.insert(shape.begin(), std::ssize(records));
    return shape;
  }

  Status addResult(ElementType element, Shape shape) {
    DTF_ASSIGN(results.emplace_back(), Tensor::allocate(element, std::move(shape)));
    return {};
  }

  /// A result that holds `field` of each example's slot, and then `last` if that is given.
  Status addCounts(size_t f, int64_t Slot::*field, std::optional<int64_t> last = {}) {
    DTF_TRY(addResult(ElementType::I64, last ? Shape{std::ssize(records) + 1} : batched({})));
    std::span<int64_t> counts = results.back().values<int64_t>();
    for (int64_t example = 0; example < std::ssize(records); ++example)
      counts[example] = slotOf(example, f).*field;
    if (last)
      counts.back() = *last;
    return {};
  }

  Status allocate(size_t f) {
    Slot total, most;
    for (int64_t example = 0; example < std::ssize(records); ++example) {
      Slot &slot = slotOf(example, f);
      slot.firstValue = std::exchange(total.numValues, total.numValues + slot.numValues);
      slot.firstRow = std::exchange(total.numRows, total.numRows + slot.numRows);
      most.numValues = std::max(most.numValues, slot.numValues);
      most.numRows = std::max(most.numRows, slot.numRows);
      most.widestRow = std::max(most.widestRow, slot.widestRow);
    }
    const Feature &feature = features[f];
    bool isList = feature.form.isList;
    columns[f].firstResult = results.size();
    if (feature.form.layout == Layout::Sparse) {
      Shape shape = batched(isList ? Shape{most.numRows, most.widestRow} : Shape{most.numValues});
      DTF_TRY(addResult(ElementType::I64, {total.numValues, std::ssize(shape)}));
      DTF_TRY(addResult(feature.element, {total.numValues}));
      DTF_TRY(addResult(ElementType::I64, {std::ssize(shape)}));
      std::ranges::copy(shape, results.back().values<int64_t>().begin());
      return {};
    }
    if (feature.form.layout == Layout::Ragged) {
      DTF_TRY(addResult(feature.element, {total.numValues}));
      if (!isList)
        return addCounts(f, &Slot::firstValue, total.numValues);
      DTF_TRY(addCounts(f, &Slot::firstRow, total.numRows));
      DTF_TRY(addResult(ElementType::I64, {total.numRows + 1}));
      results.back().values<int64_t>().back() = total.numValues;
      return {};
    }
    Shape shape = feature.shape;
    if (isList || feature.form.layout == Layout::Padded)
      shape.insert(shape.begin(), isList ? most.numRows : most.numValues / product(feature.shape));
    DTF_TRY(addResult(feature.element, batched(shape)));
    columns[f].stride = product(shape);
    return isList ? addCounts(f, &Slot::numRows) : Status();
  }

  Status write(int64_t example) {
    for (size_t f = 0; f < features.size(); ++f) {
      const FeatureForm &form = features[f].form;
      const Slot &slot = slotOf(example, f);
      const Tensor *own = &results[columns[f].firstResult];
      int64_t first = form.layout <= Layout::Padded ? example * columns[f].stride : slot.firstValue;
      int64_t next = first, row = 0;
      auto writeRow = [&](std::string_view feature) {
        int64_t count = copyValues(feature, own[form.valuesIndex()], next);
        if (form.layout == Layout::Sparse)
          writeIndices(own[0], next, count, example, form.isList ? row : -1);
        else if (form.layout == Layout::Ragged && form.isList)
          own[2].values<int64_t>()[slot.firstRow + row] = next;
        next += count;
        ++row;
        return true;
      };
      if (form.isList)
        wire::forEachField(slot.bytes, [&](const auto &item) { return writeRow(item.bytes); });
      else
        writeRow(slot.bytes);
      if (form.layout <= Layout::Padded && next < first + columns[f].stride)
        fill(own[0], next, first + columns[f].stride, defaults[f]);
    }
    return {};
  }

  void writeIndices(const Tensor &indices, int64_t first, int64_t count, int64_t example,
                    int64_t row) const {
    int64_t *to = reinterpret_cast<int64_t *>(indices.data()) + (first * indices.shape()[1]);
    for (int64_t position = 0; position < count; ++position) {
      if (isVector)
        *to++ = example;
      if (row >= 0)
        *to++ = row;
      *to++ = position;
    }
  }

  /// Repeats `given` from `first` to `end`. Without it, there are zeros or empty strings.
  static void fill(const Tensor &values, int64_t first, int64_t end, const Tensor *given) {
    size_t width = sizeOf(values.type());
    if (!given && isPlain(values.type()))
      std::memset(values.data() + (first * width), 0, (end - first) * width);
    for (int64_t count = given ? given->size() : 0; given && first < end; first += count)
      copyElements(values.type(), values.data() + (first * width), given->data(), count);
  }

  const ExampleParser &parser;
  const std::vector<Feature> &features;
  const std::span<const TensorString> records;
  const bool isVector;
  const std::span<const Tensor *const> defaults;
  std::vector<Slot, CountingAllocator<Slot>> slots;
  std::vector<Column> columns;
  std::vector<Tensor> results;
};

Result<ExampleParser> ExampleParser::create(std::vector<Feature> features, bool readsSequences) {
  ExampleParser parser;
  for (uint32_t f = 0; f < features.size(); ++f) {
    const Feature &feature = features[f];
    using enum ElementType;
    if (feature.element != F32 && feature.element != I64 && feature.element != String)
      return invalidArgument("feature '", feature.key, "' cannot hold ", feature.element);
    int64_t least = feature.form.layout == Layout::Padded && !feature.form.isList ? 1 : 0;
    if (checkedProduct(feature.shape).value_or(-1) < least)
      return invalidArgument("feature '", feature.key, "' cannot have items of the shape ",
                             formatShape(feature.shape));
    (feature.form.isList ? parser.listsByKey : parser.byKey)[feature.key].push_back(f);
  }
  parser.features = std::move(features);
  parser.readsSequences = readsSequences;
  return parser;
}

Result<std::vector<Tensor>> ExampleParser::parse(const Tensor &records,
                                                 std::span<const Tensor *const> defaults,
                                                 ParallelFor parallelFor) const {
  if (records.rank() > 1)
    return invalidArgument("the records must be a scalar or a vector, but have the shape ",
                           formatShape(records.shape()));
  return orOutOfMemory([&] { return Batch(*this, records, defaults).parse(parallelFor); });
}

} // namespace dtf
