#include "HashTable.h"

#include "../Elements.h"

#include "dtf/Support/OutOfMemory.h"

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
static size_t homeOf(uint64_t hash, size_t numSlots) {
  return static_cast<size_t>((static_cast<__uint128_t>(hash) * numSlots) >> 64);
}
static int64_t rowIn(uint64_t slot) { return static_cast<int64_t>(slot >> kTagBits) - 1; }

static uint64_t hashOf(std::string_view key) {
  return absl::HashOf(absl::string_view(key.data(), key.size()));
}
/// The second round spreads keys with a common stride, which probing would otherwise heap up.
static uint64_t hashOf(uint64_t key) { return absl::HashOf(key, key); }

template <typename Key>
constexpr bool kIsText = std::is_same_v<Key, TensorString>;

/// A large table grows in smaller steps, since its spare room counts toward the memory limit.
static int64_t grown(int64_t size, int64_t needed) {
  constexpr int64_t large = 1 << 22;
  return std::max(needed, size + (size / (size < large ? 2 : 4)));
}

/// The table will never ask for its old sizes again, and together they come to more than the new.
static void releaseOldSizes(size_t newBytes) {
  constexpr size_t largeBytes = 1 << 20;
  if (newBytes > largeBytes)
    Buffer::trimPool();
}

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
  if (capacity == 0 || (keys.type() == keyType && values.type() == valueRows.type()))
    return {};
  return invalidArgument("the table maps ", keyType, " to ", valueRows.type(), ", not ",
                         keys.type(), " to ", values.type());
}

uint64_t TableEntries::textBefore(int64_t row) const {
  return row > 0 ? reinterpret_cast<const uint64_t *>(keyRows.data())[row - 1] : 0;
}

template <typename Key>
auto TableEntries::keyAt(int64_t row) const {
  if constexpr (kIsText<Key>)
    return std::string_view(reinterpret_cast<const char *>(keyText.data()) + textBefore(row),
                            textBefore(row + 1) - textBefore(row));
  else
    return reinterpret_cast<const Key *>(keyRows.data())[row];
}

uint64_t TableEntries::byteSize() const {
  if (count == 0)
    return 0;
  return (count * sizeOf(keyRows.type())) + values().byteSize() +
         (keyType == ElementType::String ? textBefore(count) : 0);
}

Result<Tensor> TableEntries::keys() const {
  if (keyType != ElementType::String)
    return keyRows.reshaped({count});
  DTF_ASSIGN(Tensor strings, Tensor::allocate(keyType, {count}));
  return orOutOfMemory([&]() -> Result<Tensor> {
    for (int64_t row = 0; TensorString &key : strings.values<TensorString>())
      key = keyAt<TensorString>(row++);
    return strings;
  });
}

template <typename Key>
uint64_t &TableEntries::slotOf(const Key &key, uint64_t hash) const {
  size_t place = homeOf(hash, slots.size());
  while (slots[place] != 0 &&
         (((slots[place] ^ hash) & kTagMask) != 0 || keyAt<Key>(rowIn(slots[place])) != key))
    place = place + 1 == slots.size() ? 0 : place + 1;
  return slots[place];
}

/// Makes room for those of `keys` that are new.
template <typename Key>
Status TableEntries::reserve(const Tensor &keys, ElementType valueType) {
  int64_t rows = 0, bytes = 0;
  auto measure = [&](bool skipsKnown) {
    rows = count;
    bytes = kIsText<Key> ? textBefore(count) : 0;
    for (const Key &key : keys.values<Key>()) {
      if (skipsKnown && slotOf(key, hashOf(key)) != 0)
        continue;
      ++rows;
      if constexpr (kIsText<Key>)
        bytes += key.size();
    }
  };
  measure(false);
  if (count > 0 && (rows > capacity || bytes > keyText.size()))
    measure(true);
  // A checkpoint may still be writing the rows.
  for (Tensor *shared : {&keyRows, &valueRows})
    if (capacity > 0)
      DTF_TRY(makeUnshared(*shared));
  if (kIsText<Key>)
    DTF_TRY(reserveText(bytes));
  return rows <= capacity ? Status() : grow<Key>(grown(capacity, rows), keys.type(), valueType);
}

Status TableEntries::reserveText(uint64_t bytes) {
  if (count > 0 && bytes <= keyText.byteSize())
    return {};
  int64_t size = grown(keyText.size(), bytes);
  DTF_TRY(checkMemoryFor(size));
  DTF_ASSIGN(Tensor newText, Tensor::allocate(ElementType::U8, {size}));
  std::copy_n(keyText.data(), textBefore(count), newText.data());
  keyText = std::move(newText);
  if (count > 0)
    releaseOldSizes(size);
  return {};
}

template <typename Key>
Status TableEntries::grow(int64_t rows, ElementType type, ElementType valueType) {
  ElementType rowType = kIsText<Key> ? ElementType::U64 : type;
  DTF_TRY(checkMemoryFor(rows * (sizeOf(rowType) + (product(valueShape) * sizeOf(valueType)))));
  DTF_ASSIGN(Tensor newKeys, Tensor::allocate(rowType, {rows}));
  DTF_ASSIGN(Tensor newValues, Tensor::allocate(valueType, shapeOfValues(rows)));
  // At most three quarters of the slots are ever taken.
  DTF_ASSIGN(index, Tensor::allocate(ElementType::U64, {rows + (rows / 3) + 1}));
  // Nothing can fail from here on. The old index goes first, which keeps the peak low.
  slots = index.values<uint64_t>();
  if (count > 0) {
    releaseOldSizes(index.byteSize());
    copyElements(rowType, newKeys.data(), keyRows.data(), count);
    moveElements(valueType, newValues.data(), valueRows.data(), count * product(valueShape));
  }
  keyType = type;
  keyRows = std::move(newKeys);
  valueRows = std::move(newValues);
  capacity = rows;
  if (count > 0)
    releaseOldSizes(index.byteSize() + valueRows.byteSize());
  std::ranges::fill(slots, 0);
  for (int64_t row = 0; row < count; ++row) {
    uint64_t hash = hashOf(keyAt<Key>(row));
    size_t place = homeOf(hash, slots.size());
    while (slots[place] != 0)
      place = place + 1 == slots.size() ? 0 : place + 1;
    slots[place] = slotFor(row, hash);
  }
  return {};
}

/// It takes the strings out of `values`.
template <typename Key>
void TableEntries::add(const Tensor &keys, const Tensor &values) {
  int64_t rowSize = product(valueShape);
  size_t rowBytes = rowSize * sizeOf(values.type());
  std::byte *value = values.data();
  for (const Key &key : keys.values<Key>()) {
    uint64_t hash = hashOf(key);
    uint64_t &slot = slotOf(key, hash);
    if (slot == 0) {
      if constexpr (kIsText<Key>) {
        std::ranges::copy(key, reinterpret_cast<char *>(keyText.data()) + textBefore(count));
        reinterpret_cast<uint64_t *>(keyRows.data())[count] = textBefore(count) + key.size();
      } else {
        reinterpret_cast<Key *>(keyRows.data())[count] = key;
      }
      slot = slotFor(count++, hash);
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
  DTF_ASSIGN(Tensor ownValues, isPlain(values.type()) ? values : copyOf(values));
  DTF_TRY(checkMemoryFor(0));
  return visitKey(keys.type(), [&]<typename Key>(const Key &) -> Status {
    DTF_TRY(reserve<Key>(keys, values.type()));
    add<Key>(keys, ownValues);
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
