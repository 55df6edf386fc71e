#include "dtf/Formats/SavedItems.h"

#include "dtf/Formats/TensorEncoding.h"

#include <cstring>

namespace dtf {

static void append(std::string &bytes, const google::protobuf::MessageLite &message) {
  uint64_t size = message.ByteSizeLong();
  bytes.append(reinterpret_cast<const char *>(&size), sizeof(size));
  message.AppendToString(&bytes);
}

static Status takeMessage(std::string_view &bytes, google::protobuf::MessageLite &message) {
  uint64_t size = UINT64_MAX;
  if (bytes.size() >= sizeof(size)) {
    std::memcpy(&size, bytes.data(), sizeof(size));
    bytes.remove_prefix(sizeof(size));
  }
  if (size > std::min<uint64_t>(bytes.size(), INT_MAX) ||
      !message.ParseFromArray(bytes.data(), static_cast<int>(size)))
    return Status(StatusCode::DataLoss, "its saved items are damaged");
  bytes.remove_prefix(size);
  return {};
}

ItemsWriter::ItemsWriter(const proto::SavedItems &header) { append(bytes, header); }

void ItemsWriter::add(std::span<const Tensor> components) {
  proto::SavedItems::Item item;
  for (const Tensor &component : components)
    encodeConstant(component, *item.add_components());
  append(bytes, item);
}

Result<Tensor> ItemsWriter::finish() const {
  return Tensor::fromBytes(ElementType::U8, {std::ssize(bytes)}, bytes);
}

Result<proto::SavedItems> readItems(const Tensor &saved,
                                    const std::function<void(std::span<const Tensor>)> &take) {
  std::string_view bytes = saved.type() == ElementType::U8 ? saved.bytes() : "";
  proto::SavedItems header;
  DTF_TRY(takeMessage(bytes, header));
  for (uint64_t i = 0; take && i < header.count(); ++i) {
    proto::SavedItems::Item item;
    DTF_TRY(takeMessage(bytes, item));
    std::vector<Tensor> components;
    for (const proto::Constant &component : item.components()) {
      DTF_ASSIGN(components.emplace_back(), decodeConstant(component));
    }
    take(components);
  }
  return header;
}

} // namespace dtf
