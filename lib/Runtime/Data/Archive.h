#ifndef DTF_RUNTIME_DATA_ARCHIVE_H
#define DTF_RUNTIME_DATA_ARCHIVE_H

#include "dtf/Support/Tensor.h"

#include <deque>

namespace dtf::data {

/// One tensor for each component of a dataset.
using Element = absl::InlinedVector<Tensor, 1, CountingAllocator<Tensor>>;

/// For what a stage holds, which counts toward the memory limit.
template <typename T>
using Buffered = std::deque<T, CountingAllocator<T>>;

/// All that a cursor needs to go on where another was.
using Position = Buffered<Element>;

/// Writes a position, or reads one. A class lists its fields once, in its method `transfer`, which
/// serves for both. After a failure, reading leaves the fields alone.
class Archive {
public:
  Archive() = default;
  explicit Archive(Position saved) : items(std::move(saved)), isReader(true) {}

  void operator()(auto &...fields) { (transfer(fields), ...); }
  /// A reader fails unless the writer has said the same here.
  void expect(const std::string &label);

  bool reads() const { return isReader; }
  const Status &status() const { return failure; }

  Position items;

private:
  void transfer(int64_t &number);
  void transfer(std::string &text);
  void transfer(Status &status);
  void transfer(Element &element);

  void transfer(std::unsigned_integral auto &field) {
    auto number = static_cast<int64_t>(field);
    transfer(number);
    field = number;
  }
  template <typename T>
  void transfer(std::optional<T> &field) {
    bool isThere = field.has_value();
    transfer(isThere);
    if (isThere)
      transfer(field ? *field : field.emplace());
  }
  template <typename T>
  void transfer(Buffered<T> &fields) {
    size_t count = fields.size();
    transfer(count);
    // Each takes at least one item.
    if (isReader)
      fields.resize(check(count <= items.size()) ? count : 0);
    for (T &field : fields)
      transfer(field);
  }
  template <typename T>
    requires requires(T &field, Archive &archive) { field.transfer(archive); }
  void transfer(T &field) {
    field.transfer(*this);
  }

  /// Adds a new scalar, or takes the next. Of type `None` after a failure.
  Tensor scalar(ElementType type);
  /// Returns whether all is well so far.
  bool check(bool holds);

  bool isReader = false;
  Status failure;
};

} // namespace dtf::data

#endif // DTF_RUNTIME_DATA_ARCHIVE_H
