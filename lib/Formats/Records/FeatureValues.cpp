#include "FeatureValues.h"

#include "Wire.h"

namespace dtf {

/// By the number of the field that holds the list.
static constexpr std::array kKinds{ElementType::None, ElementType::String, ElementType::F32,
                                   ElementType::I64};

static bool countInList(std::string_view list, ElementType element, int64_t &count) {
  return wire::forEachField(list, [&](const wire::Field &field) {
    if (field.number != 1)
      return false;
    if (element == ElementType::String) {
      ++count;
      return field.type == wire::Type::Bytes;
    }
    if (field.type != wire::Type::Bytes) {
      ++count;
      return field.type == (element == ElementType::F32 ? wire::Type::Fixed32 : wire::Type::Varint);
    }
    if (element == ElementType::F32) {
      count += static_cast<int64_t>(field.bytes.size() / sizeof(float));
      return field.bytes.size() % sizeof(float) == 0;
    }
    uint64_t value = 0;
    for (wire::Cursor packed(field.bytes); !packed.isAtEnd(); ++count)
      if (!packed.readVarint(value))
        return false;
    return true;
  });
}

Status countValues(std::string_view feature, ElementType element, int64_t &count) {
  count = 0;
  if (feature.empty())
    return {};
  wire::Field list;
  if (wire::Cursor(feature).read(list) && list.type == wire::Type::Bytes && list.number > 0 &&
      list.number < kKinds.size()) {
    if (kKinds[list.number] != element)
      return invalidArgument("it holds values of type ", kKinds[list.number], ", but ", element,
                             " was asked for");
    if (countInList(list.bytes, element, count))
      return {};
  }
  return invalidArgument("its values are damaged");
}

static void copyField(const wire::Field &field, TensorString *&to) { *to++ = field.bytes; }

static void copyField(const wire::Field &field, float *&to) {
  if (field.type != wire::Type::Bytes)
    std::memcpy(to++, &field.value, sizeof(float));
  size_t count = field.bytes.size() / sizeof(float);
  field.bytes.copy(reinterpret_cast<char *>(to), count * sizeof(float));
  to += count;
}

static void copyField(const wire::Field &field, int64_t *&to) {
  if (field.type != wire::Type::Bytes)
    *to++ = static_cast<int64_t>(field.value);
  uint64_t value = 0;
  for (wire::Cursor packed(field.bytes); packed.readVarint(value);)
    *to++ = static_cast<int64_t>(value);
}

template <typename T>
static int64_t copyList(std::string_view list, const Tensor &values, int64_t first) {
  T *begin = reinterpret_cast<T *>(values.data()) + first, *to = begin;
  wire::forEachField(list, [&](const wire::Field &field) {
    copyField(field, to);
    return true;
  });
  return to - begin;
}

int64_t copyValues(std::string_view feature, const Tensor &values, int64_t first) {
  wire::Field list;
  if (!wire::Cursor(feature).read(list))
    return 0;
  if (values.type() == ElementType::String)
    return copyList<TensorString>(list.bytes, values, first);
  return values.type() == ElementType::F32 ? copyList<float>(list.bytes, values, first)
                                           : copyList<int64_t>(list.bytes, values, first);
}

} // namespace dtf
