// The names by which programs and the supervisor of a training job find each other.

#ifndef DTF_SUPPORT_TRAINING_H
#define DTF_SUPPORT_TRAINING_H

#include <string_view>

namespace dtf {

/// The entry that gives shared state its first values. Only the chief runs it.
constexpr std::string_view kInitEntry = "init";
/// The entry that every worker runs, once the shared state is ready.
constexpr std::string_view kLocalInitEntry = "local_init";
/// Entries whose names begin so run over and over beside the training, until a queue is closed.
constexpr std::string_view kBackgroundPrefix = "background_";
/// The entry with this before a background entry's name runs when that one's input has ended.
constexpr std::string_view kAfterPrefix = "after_";

/// Keys and saved names that begin so are dtf's own.
constexpr std::string_view kOwnPrefix = "dtf/";
/// A checkpoint has each queue and accumulator under this and its key.
constexpr std::string_view kItemsPrefix = "dtf/items/";
/// Variables whose keys begin so count the rounds of synchronous replicas.
constexpr std::string_view kRoundPrefix = "dtf/rounds/";

/// Whether the entry serves the one that trains, instead of being run for itself.
constexpr bool isHelperEntry(std::string_view name) {
  if (name.starts_with(kAfterPrefix))
    return name.substr(kAfterPrefix.size()).starts_with(kBackgroundPrefix);
  return name == kInitEntry || name == kLocalInitEntry || name.starts_with(kBackgroundPrefix);
}

} // namespace dtf

#endif // DTF_SUPPORT_TRAINING_H
