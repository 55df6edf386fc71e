// The names of the files in a folder of checkpoints.

#ifndef DTF_FORMATS_CHECKPOINTS_NAMES_H
#define DTF_FORMATS_CHECKPOINTS_NAMES_H

#include <optional>
#include <string>
#include <vector>

namespace dtf {

constexpr const char *kListName = "checkpoint";

/// `model.ckpt-STEP`, or for a further one at that step, `model.COPY.ckpt-STEP`.
std::string jobCheckpointName(int64_t step, int copy);
/// Whether a job may have chosen the last part of this prefix.
bool isJobCheckpointName(const std::string &prefix);

/// The prefix that a checkpoint's index or data belongs to; nothing for any other file.
std::optional<std::string> prefixOfFile(const std::string &path);
/// The name that a partial file was to get; nothing for any other file.
std::optional<std::string> destinationOfPartial(const std::string &path);
/// Nothing if the folder cannot be read.
std::vector<std::string> filesIn(const std::string &folder);

} // namespace dtf

#endif // DTF_FORMATS_CHECKPOINTS_NAMES_H
