#ifndef DTF_DRIVER_SERVE_SERVEFLAGS_H
#define DTF_DRIVER_SERVE_SERVEFLAGS_H

#include "../Run/RunFlags.h"

#include "dtf/Serving/Server.h"

namespace dtf {

struct ServeFlags {
  void addTo(Flags &flags);
  /// Returns the wrong usage, if any.
  std::string check() const;

  /// Finds the cluster, and this process's task in it.
  Status findPlace();

  /// What clients call the entry with this index.
  std::vector<std::string> namesOf(size_t entry) const;
  /// Fails for an address beyond loopback, unless it has TLS or a waiver.
  Result<serving::Endpoint> endpointAt(const std::string &address) const;

  /// The program, and where it runs.
  RunFlags run;
  std::string name, http = "127.0.0.1:8000", grpc = "127.0.0.1:8001", clientTls;
  /// An empty one is the program's default.
  std::vector<std::string> entries;
  bool takesPlainClients = false, reloads = true;
  serving::Limits limits;
  /// Whether no flag names this process's task, so that the others are its children.
  bool startsAllTasks = false;

  /// For the child that makes a snapshot.
  struct {
    std::string file, entry, task;
  } snapshot;
};

} // namespace dtf

#endif // DTF_DRIVER_SERVE_SERVEFLAGS_H
