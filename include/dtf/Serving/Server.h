// Offers compiled programs to clients of the Open Inference Protocol. It runs them through the
// public embedding interface. docs/serving.md is its manual.

#ifndef DTF_SERVING_SERVER_H
#define DTF_SERVING_SERVER_H

#include "dtf-cpp/Runtime.h"
#include "dtf/Runtime/UnaryServer.h"
#include "dtf/Support/LargeFiles.h"

namespace dtf::serving {

/// A bundle that has all its weights in itself, in a file that nothing changes.
struct Snapshot {
  /// What clients may call it. Metrics use the first.
  std::vector<std::string> names;
  std::shared_ptr<const InputFile> file;
  std::string entry;
  /// The entries that give it its state, if the file has no values.
  std::vector<std::string> initializers;
};

struct Limits {
  /// Of one request as it is sent, as it inflates, and as tensors.
  uint64_t requestBytes = 64 << 20;
  /// Of all the requests that have no answer yet, and of the answers that are not yet sent.
  uint64_t queueBytes = 1 << 30;
  size_t queuedRequests = 1024;
  /// From a request's arrival to its result.
  double timeoutSeconds = 120;
  /// A step joins requests up to so many rows.
  int64_t batchRows = 64;
  /// Zero leaves it to the model.
  size_t concurrentSteps = 0;
  size_t sequences = 256;
  /// What one sequence carries on each task.
  uint64_t sequenceBytes = 1 << 30;
  double sequenceIdleSeconds = 300;
};

struct Endpoint {
  /// Empty if the protocol is not served.
  std::string address;
  std::optional<ServerCertificate> certificate;
};

/// Opens a session with these options, beside its own. It throws as `embed::Session` does.
using SessionOpener = std::function<embed::Session(const embed::Options &)>;

struct ServerOptions {
  Endpoint http, grpc;
  Limits limits;
  SessionOpener openSession;
  /// Hears what the operator should know, on any thread. No text of a client reaches it.
  std::function<void(const std::string &)> notify;
};

class Server {
public:
  /// It is live at once, and ready after the first `load`.
  static Result<std::unique_ptr<Server>> start(ServerOptions options);
  /// Takes no more requests, and finishes those that it has.
  virtual ~Server() = default;

  /// Loads these beside the models that it serves, and then serves them instead. After a failure,
  /// nothing has changed. It waits so long for tasks that are not up.
  virtual Status load(std::vector<Snapshot> snapshots, double patienceSeconds) = 0;
  /// Counts a version that has not come as far as `load`.
  virtual void noteFailedLoad() = 0;
  virtual bool isReady() const = 0;
};

} // namespace dtf::serving

#endif // DTF_SERVING_SERVER_H
