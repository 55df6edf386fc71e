#ifndef DTF_RUNTIME_KERNELS_STATE_HASHTABLE_H
#define DTF_RUNTIME_KERNELS_STATE_HASHTABLE_H

#include "dtf/Support/Tensor.h"

namespace dtf {

/// A hash table from scalar keys to tensors of one shape. The keys and the values are the rows of
/// two tensors, in the order in which they first came, and an index with linear probing finds a
/// key's row. Keys that are strings lie end to end in a fourth tensor, and their rows say where
/// each ends. All are from the pool, so they count toward the memory limit.
class TableEntries {
public:
  explicit TableEntries(Shape valueShape) : valueShape(std::move(valueShape)) {}

  int64_t size() const { return count; }
  /// Of the keys and the values.
  uint64_t byteSize() const;
  /// These stay as they are when the table changes.
  Result<Tensor> keys() const;
  Tensor values() const { return valueRows.reshaped(shapeOfValues(count)); }

  /// `values` has a row for each key. A failure changes nothing.
  Status insert(const Tensor &keys, const Tensor &values);
  /// `fallback` has one row, or one for each key.
  Status lookup(const Tensor &keys, const Tensor &fallback, const Tensor &found) const;

private:
  Shape shapeOfValues(int64_t rows) const;
  Status checkTypes(const Tensor &keys, const Tensor &values) const;
  /// The bytes of the strings before a row.
  uint64_t textBefore(int64_t row) const;
  template <typename Key>
  auto keyAt(int64_t row) const;
  /// The slot that holds `key`, or the empty one where it belongs.
  template <typename Key>
  uint64_t &slotOf(const Key &key, uint64_t hash) const;
  template <typename Key>
  Status reserve(const Tensor &keys, ElementType valueType);
  Status reserveText(uint64_t bytes);
  template <typename Key>
  Status grow(int64_t rows, ElementType type, ElementType valueType);
  template <typename Key>
  void add(const Tensor &keys, const Tensor &values);

  Shape valueShape;
  ElementType keyType = ElementType::None;
  int64_t count = 0, capacity = 0;
  Tensor keyRows, keyText, valueRows, index;
  std::span<uint64_t> slots;
};

} // namespace dtf

#endif // DTF_RUNTIME_KERNELS_STATE_HASHTABLE_H
