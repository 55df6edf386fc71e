#include "HashTable.h"

#include "../Elements.h"

#include <absl/hash/hash.h>

#include <algorithm>

namespace dtf {

/// An empty slot is 0. Another has its row, plus 1, above some bits of its key's hash, which spare
/// most comparisons of keys.
static constexpr int kTagBits = 24;
static constexpr uint64_t kTagMask = (uint64_t{1} << kTagBits) - 1;

static uint64_t slotFor(int64_t row, uint64_t hash) {
  return (static_cast<uint64_t>(row + 1) << kTagBits) | (hash & kTagMask);
}
static int64_t rowIn(uint64_t slot) { return static_cast<int64_t>(slot >> kTagBits) - 1; }

static uint64_t hashOf(const TensorString &key) {
  return absl::HashOf(absl::string_view(key.data(), key.size()));
}
/// The second round spreads keys with a common stride, which probing would otherwise heap up.
static uint64_t hashOf(uint64_t key) { return absl::HashOf(key, key); }

/// Calls `visit` with a value of a type that has the keys' size and equality.
template <typename Visitor>
static Status visitKey(ElementType type, const Visitor &visit) {
  if (type == ElementType::String)
    return visit(TensorString());
  if (!isInteger(type))
    return invalidArgument("a table's keys are strings or integers, not ", type);
  if (sizeOf(type) == 1)
    return visit(uint8_t());
  if (sizeOf(type) == 2)
    return visit(uint16_t());
  if (sizeOf(type) == 4)
    return visit(uint32_t());
  return visit(uint64_t());
}

/// As `copyElements`, but it takes strings from their place, and so cannot fail.
static void moveElements(ElementType type, std::byte *to, std::byte *from, int64_t count) {
  if (type != ElementType::String)
    return copyElements(type, to, from, count);
  auto *strings = reinterpret_cast<TensorString *>(from);
  std::swap_ranges(strings, strings + count, reinterpret_cast<TensorString *>(to));
}

Shape TableEntries::shapeOfValues(int64_t rows) const {
  Shape shape = valueShape;
  shape.insert(shape.begin(), rows);
  return shape;
}

/// A restore may have filled the table before any program has declared it.
Status TableEntries::checkTypes(const Tensor &keys, const Tensor &values) const {
  if (capacity == 0 || (keys.type() == keyRows.type() && values.type() == valueRows.type()))
    return {};
  return invalidArgument("the table maps ", keyRows.type(), " to ", valueRows.type(), ", not ",
                         keys.type(), " to ", values.type());
}

template <typename Key>
uint64_t &TableEntries::slotOf(const Key &key, uint64_t hash) const {
  const auto *known = reinterpret_cast<const Key *>(keyRows.data());
  auto place = static_cast<size_t>((static_cast<__uint128_t>(hash) * slots.size()) >> 64);
  while (slots[place] != 0 &&
         (((slots[place] ^ hash) & kTagMask) != 0 || known[rowIn(slots[place])] != key))
    place = place + 1 == slots.size() ? 0 : place + 1;
  return slots[place];
}

/// Makes room for those of `keys` that are new.
template <typename Key>
Status TableEntries::reserve(const Tensor &keys, ElementType valueType) {
  int64_t needed = count + keys.size();
  if (needed > capacity && count > 0)
    needed = count + std::ranges::count_if(keys.values<Key>(), [&](const Key &key) {
               return slotOf(key, hashOf(key)) == 0;
             });
  // A checkpoint may still be writing the rows.
  for (Tensor *rows : {&keyRows, &valueRows})
    if (capacity > 0)
      DTF_TRY(makeUnshared(*rows));
  if (needed <= capacity)
    return {};

  int64_t rows = std::max(needed, capacity + (capacity / 2));
  DTF_TRY(checkMemoryFor(rows * (sizeof(Key) + (product(valueShape) * sizeOf(valueType)))));
  DTF_ASSIGN(Tensor newKeys, Tensor::allocate(keys.type(), {rows}));
  DTF_ASSIGN(Tensor newValues, Tensor::allocate(valueType, shapeOfValues(rows)));
  // At most three quarters of the slots are ever taken.
  DTF_ASSIGN(Tensor newIndex, Tensor::allocate(ElementType::U64, {rows + (rows / 3) + 1}));
  if (count > 0) {
    moveElements(keys.type(), newKeys.data(), keyRows.data(), count);
    moveElements(valueType, newValues.data(), valueRows.data(), count * product(valueShape));
  }
  keyRows = std::move(newKeys);
  valueRows = std::move(newValues);
  index = std::move(newIndex);
  slots = index.values<uint64_t>();
  capacity = rows;
  // The table will never ask for the old sizes again, and together they come to twice the new.
  constexpr size_t largeBytes = 1 << 20;
  if (count > 0 && index.byteSize() + valueRows.byteSize() > largeBytes)
    Buffer::trimPool();
  std::ranges::fill(slots, 0);
  std::span<Key> known = keyRows.values<Key>();
  for (int64_t row = 0; row < count; ++row) {
    uint64_t hash = hashOf(known[row]);
    slotOf(known[row], hash) = slotFor(row, hash);
  }
  return {};
}

/// It takes the strings out of `keys` and `values`.
template <typename Key>
void TableEntries::add(const Tensor &keys, const Tensor &values) {
  int64_t rowSize = product(valueShape);
  size_t rowBytes = rowSize * sizeOf(values.type());
  std::span<Key> known = keyRows.values<Key>();
  std::byte *value = values.data();
  for (Key &key : keys.values<Key>()) {
    uint64_t hash = hashOf(key);
    uint64_t &slot = slotOf(key, hash);
    if (slot == 0) {
      slot = slotFor(count, hash);
      known[count++] = std::move(key);
    }
    moveElements(values.type(), valueRows.data() + (rowIn(slot) * rowBytes), value, rowSize);
    value += rowBytes;
  }
}

Status TableEntries::insert(const Tensor &keys, const Tensor &values) {
  DTF_TRY(checkTypes(keys, values));
  if (keys.size() == 0)
    return {};
  // Strings are copied first, since a lack of memory must not leave half of them inserted.
  DTF_ASSIGN(Tensor ownKeys, isPlain(keys.type()) ? keys : copyOf(keys));
  DTF_ASSIGN(Tensor ownValues, isPlain(values.type()) ? values : copyOf(values));
  DTF_TRY(checkMemoryFor(0));
  return visitKey(keys.type(), [&]<typename Key>(const Key &) -> Status {
    DTF_TRY(reserve<Key>(ownKeys, values.type()));
    add<Key>(ownKeys, ownValues);
    return {};
  });
}

Status TableEntries::lookup(const Tensor &keys, const Tensor &fallback, const Tensor &found) const {
  DTF_TRY(checkTypes(keys, found));
  int64_t rowSize = product(valueShape);
  size_t rowBytes = rowSize * sizeOf(found.type());
  size_t fallbackStride = fallback.shape() == valueShape ? 0 : rowBytes;
  return visitKey(keys.type(), [&]<typename Key>(const Key &) {
    std::span<Key> wanted = keys.values<Key>();
    for (size_t i = 0; i < wanted.size(); ++i) {
      uint64_t slot = count > 0 ? slotOf(wanted[i], hashOf(wanted[i])) : 0;
      copyElements(found.type(), found.data() + (i * rowBytes),
                   slot != 0 ? valueRows.data() + (rowIn(slot) * rowBytes)
                             : fallback.data() + (i * fallbackStride),
                   rowSize);
    }
    return Status();
  });
}

} // namespace dtf
