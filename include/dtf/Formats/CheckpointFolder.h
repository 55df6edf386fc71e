// A folder of checkpoints, whose file `checkpoint` lists them as TensorFlow does.

#ifndef DTF_FORMATS_CHECKPOINTFOLDER_H
#define DTF_FORMATS_CHECKPOINTFOLDER_H

#include "dtf/Formats/Checkpoint.h"

namespace dtf {

/// The prefixes that the folder lists, from the latest. None if it has no list.
Result<std::vector<std::string>> listCheckpoints(const std::string &folder);

/// Takes a prefix, one of a checkpoint's files, a SavedModel, or a folder for its latest.
Result<Checkpoint> findCheckpoint(const std::string &path);

/// Writes `model.ckpt-STEP`, lists it, and removes the oldest beyond `keep`. A crash at any point
/// leaves a list of whole checkpoints. Returns the prefix.
Result<std::string> addCheckpoint(const std::string &folder, int64_t step,
                                  const std::function<Status(CheckpointWriter &)> &fill,
                                  size_t keep);

} // namespace dtf

#endif // DTF_FORMATS_CHECKPOINTFOLDER_H
