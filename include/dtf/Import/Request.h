#ifndef DTF_IMPORT_REQUEST_H
#define DTF_IMPORT_REQUEST_H

#include <optional>
#include <string>
#include <vector>

namespace dtf {

struct Feed {
  std::string name;
  /// Settles a rank that the graph leaves open.
  std::optional<int> rank;
};

/// The part of a graph to import. Placeholders that it needs are fed whether listed or not.
struct ImportRequest {
  std::vector<Feed> feeds;
  std::vector<std::string> fetches;
  std::vector<std::string> targets;
};

} // namespace dtf

#endif // DTF_IMPORT_REQUEST_H
