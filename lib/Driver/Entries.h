// Between a command line and a bundle's entries.

#ifndef DTF_DRIVER_ENTRIES_H
#define DTF_DRIVER_ENTRIES_H

#include "SharedFlags.h"

#include "dtf/Runtime/Session.h"

namespace dtf {

/// The entry that the flags mean, for this caller.
Result<const proto::Entry *> findEntry(const proto::Bundle &bundle, const TaskId &caller,
                                       const SelectionFlags &selection);

/// The source of each of the entry's feeds. All have values.
Result<std::vector<const FeedSource *>> arrangeFeeds(const proto::Entry &entry,
                                                     const std::vector<FeedSource> &given);

/// The results that were asked for, under their names as typed; all of them if nothing was.
std::vector<NamedTensor> nameFetches(const proto::Entry &entry, const Values &results,
                                     const SelectionFlags &selection);

} // namespace dtf

#endif // DTF_DRIVER_ENTRIES_H
