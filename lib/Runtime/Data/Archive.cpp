#include "Archive.h"

namespace dtf::data {

bool Archive::check(bool holds) {
  if (!holds && failure.ok())
    failure = Status(StatusCode::DataLoss, "its saved position is damaged");
  return failure.ok();
}

Tensor Archive::scalar(ElementType type) {
  if (isReader) {
    Element item;
    transfer(item);
    return check(item.size() == 1 && item[0].type() == type && item[0].rank() == 0) ? item[0]
                                                                                    : Tensor();
  }
  Result<Tensor> made = Tensor::allocate(type, {});
  if (!made.ok())
    throw std::bad_alloc();
  items.push_back({*made});
  return *made;
}

void Archive::transfer(int64_t &number) {
  Tensor held = scalar(ElementType::I64);
  if (!isReader)
    held.values<int64_t>()[0] = number;
  else if (failure.ok())
    number = held.values<int64_t>()[0];
}

void Archive::transfer(std::string &text) {
  Tensor held = scalar(ElementType::String);
  if (!isReader)
    held.values<TensorString>()[0] = std::string_view(text);
  else if (failure.ok())
    text = std::string_view(held.values<TensorString>()[0]);
}

void Archive::transfer(Status &status) {
  auto code = static_cast<int64_t>(status.code());
  transfer(code);
  if (code == 0)
    return;
  std::string message = status.message();
  transfer(message);
  status = Status(static_cast<StatusCode>(code), message);
}

void Archive::transfer(Element &element) {
  if (!isReader)
    return items.push_back(element);
  if (!check(!items.empty()))
    return;
  element = std::move(items.front());
  items.pop_front();
}

void Archive::expect(const std::string &label) {
  std::string saved = label;
  transfer(saved);
  if (saved != label && failure.ok())
    failure = Status(StatusCode::FailedPrecondition, "its position was saved with the stage ",
                     saved, " where this program has ", label,
                     "; give the iterator another name to start it afresh");
}

} // namespace dtf::data
