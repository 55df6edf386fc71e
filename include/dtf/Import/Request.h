#ifndef DTF_IMPORT_REQUEST_H
#define DTF_IMPORT_REQUEST_H

#include "dtf/Support/CarryPattern.h"

#include <optional>
#include <string>
#include <vector>

namespace dtf {

/// With a node's name, that of the entry which `keepsSetups` gives it.
constexpr const char *kSetupPrefix = "setup_";

struct Feed {
  std::string name;
  /// Settles a rank that the graph leaves open.
  std::optional<int> rank;
  /// It is left out unless the fetches and the targets depend on it.
  bool isOptional = false;
};

/// The part of a graph to import. Placeholders that it needs are fed whether listed or not.
struct ImportRequest {
  std::vector<Feed> feeds;
  std::vector<std::string> fetches;
  std::vector<std::string> targets;
  /// The outputs that these match are imported beside the fetches.
  std::vector<CarryPattern> carried;
  /// Of a SavedModel, whose keys may then stand for tensors. Without it, the one that fits.
  std::string signature;
  /// Also the entries that a supervisor runs: the initializers, and what works in the background.
  bool isSupervised = false;
  /// The graph has its session to itself, and later imports may find it longer.
  bool isExtensible = false;
  /// Also an entry for each node that may prepare the state, since the graph will not be there when
  /// `--init` names one.
  bool keepsSetups = false;
};

} // namespace dtf

#endif // DTF_IMPORT_REQUEST_H
