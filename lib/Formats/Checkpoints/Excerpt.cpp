// Some of a checkpoint's tensors, as a bundle holds them.

#include "dtf/Formats/Checkpoint.h"

#include "Index.h"

#include "dtf/Support/StoredBytes.h"
#include "dtf/tensorflow_logs.pb.h"

namespace dtf {

Result<std::string> Checkpoint::excerptIndex(const std::set<std::string> &names,
                                             uint64_t &offset) const {
  CheckpointIndex excerpt;
  for (const std::string &name : names) {
    DTF_ASSIGN(auto pieces, piecesOf(name).within(path, ": '", name, "'"));
    excerpt[name] = index.at(name);
    for (auto &[key, entry] : pieces) {
      entry.set_shard(0);
      entry.set_offset(static_cast<int64_t>(std::exchange(offset, offset + entry.size())));
      excerpt[key] = entry.SerializeAsString();
    }
  }
  return encodeIndex(excerpt);
}

Status Checkpoint::excerptData(const std::set<std::string> &names,
                               const std::function<Status(std::string_view)> &take) const {
  for (const std::string &name : names) {
    DTF_ASSIGN(auto pieces, piecesOf(name));
    for (const auto &[key, entry] : pieces) {
      DTF_TRY(checkPiece(key, entry).within(path, ": '", name, "'"));
      DTF_ASSIGN(InputFile file, openData(entry));
      DTF_TRY(readInChunks(file, entry.offset(), entry.size(), take));
    }
  }
  return {};
}

} // namespace dtf
