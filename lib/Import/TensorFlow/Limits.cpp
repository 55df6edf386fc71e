#include "Limits.h"

#include "GraphImporter.h"

#include "llvm/Support/SaveAndRestore.h"

#include <google/protobuf/wire_format_lite.h>

using namespace mlir;

namespace dtf::import {
namespace {

class NodeCounter {
public:
  explicit NodeCounter(ImportState &state) : state(state) {}

  /// Beyond the limit, it gives just more than that.
  int64_t count(ArrayRef<const Node *> nodes) {
    int64_t total = 0;
    for (const Node *node : nodes) {
      ++total;
      for (const std::string &name : state.functionsCalledBy(*node))
        total += countFunction(name);
      if (total > kMaxNodes)
        return kMaxNodes + 1;
    }
    return total;
  }

private:
  int64_t countFunction(const std::string &name) {
    // Recursion, and calls that nest too deeply, are reported at the call.
    llvm::SaveAndRestore deeper(depth, depth + 1);
    if (depth > kMaxCallDepth)
      return 0;
    if (auto [known, isNew] = counts.try_emplace(name, 0); !isNew)
      return known->second;
    int64_t total = count(state.function(name).nodesOfCall());
    return counts[name] = total;
  }

  ImportState &state;
  llvm::StringMap<int64_t> counts;
  int depth = 0;
};

} // namespace

bool nestsTooDeeply(std::string_view bytes, const google::protobuf::Descriptor &type) {
  using Wire = google::protobuf::internal::WireFormatLite;
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t *>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  // Each open message, and where it ends. A group has no type here, and ends at a tag.
  std::vector<std::pair<const google::protobuf::Descriptor *, int64_t>> open{{&type, bytes.size()}};
  while (!open.empty() && std::ssize(open) - 1 <= kMaxMessageDepth) {
    auto [message, end] = open.back();
    uint32_t tag = stream.CurrentPosition() < end ? stream.ReadTag() : 0;
    const google::protobuf::FieldDescriptor *field =
        message ? message->FindFieldByNumber(Wire::GetTagFieldNumber(tag)) : nullptr;
    Wire::WireType kind = Wire::GetTagWireType(tag);
    uint32_t length = 0;
    if (tag == 0 || kind == Wire::WIRETYPE_END_GROUP)
      open.pop_back();
    else if (kind == Wire::WIRETYPE_START_GROUP)
      open.emplace_back(nullptr, end);
    else if (kind == Wire::WIRETYPE_LENGTH_DELIMITED && field && field->message_type() &&
             stream.ReadVarint32(&length))
      open.emplace_back(field->message_type(), stream.CurrentPosition() + int64_t{length});
    else if (!Wire::SkipField(&stream, tag))
      return false;
  }
  return !open.empty();
}

void checkSize(ImportState &state, ArrayRef<const Node *> nodes) {
  if (NodeCounter(state).count(nodes) > kMaxNodes)
    state.builder.fail("with its calls inlined, the graph exceeds the limit of ", kMaxNodes,
                       " nodes; use a loop");
}

} // namespace dtf::import
