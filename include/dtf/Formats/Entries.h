// Choosing among a bundle's entries.

#ifndef DTF_FORMATS_ENTRIES_H
#define DTF_FORMATS_ENTRIES_H

#include "dtf/Support/DeviceName.h"
#include "dtf/program.pb.h"

namespace dtf {

/// What a user has asked to run. Any part may be empty.
struct EntryChoice {
  std::string name;
  std::vector<std::string> fetches, targets;
};

/// The entry of `caller` that fits `choice`. Among several, it is `main`, or else the only one that
/// is no helper.
Result<const proto::Entry *> findEntry(const proto::Bundle &bundle, const TaskId &caller,
                                       const EntryChoice &choice);

/// If the bundle was compiled for one other task, and asks for nothing of that, makes it
/// `caller`'s.
Status moveToCaller(proto::Bundle &bundle, const TaskId &caller);

/// What a task needs in order to run `entry`: a bundle of that alone, with the code of `bundle`.
proto::Bundle bundleForRunning(const proto::Entry &entry, const proto::Bundle &bundle);

std::vector<std::string> namesOf(const google::protobuf::RepeatedPtrField<proto::Port> &ports);

} // namespace dtf

#endif // DTF_FORMATS_ENTRIES_H
