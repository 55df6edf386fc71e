#include "ServeFlags.h"

#include "dtf/Runtime/Sockets.h"
#include "dtf/Support/Files.h"

#include <filesystem>

namespace dtf {

static Flags::Handler endpointInto(std::string &target) {
  return [&target](const std::string &text) -> Status {
    DTF_ASSIGN(target, text.empty() ? text : parseAddress(text));
    return {};
  };
}

static Flags::Handler bytesInto(uint64_t &target, uint64_t most = UINT64_MAX) {
  return [&target, most](const std::string &text) -> Status {
    DTF_ASSIGN(uint64_t bytes, parseByteCount(text));
    if (bytes == 0 || bytes > most)
      return invalidArgument("expected more than 0", most < UINT64_MAX ? " and less than 2G" : "",
                             ", but got '", text, "'");
    target = bytes;
    return {};
  };
}

static void addLimits(Flags &flags, serving::Limits &limits) {
  constexpr int64_t most = 1 << 20, mostSteps = 1024;
  flags.addSeconds("--timeout=SECONDS", "Bounds a request's wait and step; by default 120.",
                   limits.timeoutSeconds);
  flags.add("--max-request-size=BYTES", "Of a request, and of its tensors; by default 64M.",
            bytesInto(limits.requestBytes, INT_MAX));
  flags.addInteger("--max-queue=N", "The requests that may wait for a step; by default 1024.", 1,
                   most, [&limits](int64_t count) { limits.queuedRequests = count; });
  flags.add("--queue-memory=BYTES", "For all requests and replies under way; by default 1G.",
            bytesInto(limits.queueBytes));
  flags.addInteger("--max-batch-size=N", "The rows that a step may join; by default 64.", 1, most,
                   [&limits](int64_t rows) { limits.batchRows = rows; });
  flags.addInteger("--concurrent-steps=N", "By default two for each task, or one for each core.", 1,
                   mostSteps, [&limits](int64_t count) { limits.concurrentSteps = count; });
  flags.addInteger("--max-sequences=N", "The sequences that may hold state; by default 256.", 1,
                   most, [&limits](int64_t count) { limits.sequences = count; });
  flags.add("--sequence-memory=BYTES", "What one may carry on each task; by default 1G.",
            bytesInto(limits.sequenceBytes));
  flags.addSeconds("--sequence-timeout=SECONDS", "An idle one ends after this; by default 300.",
                   limits.sequenceIdleSeconds);
}

void ServeFlags::addTo(Flags &flags) {
  flags.add("--name=NAME", "What clients call the model; by default the file's name.", name);
  flags.add("--http=HOST:PORT", "By default 127.0.0.1:8000; empty for no HTTP.",
            endpointInto(http));
  flags.add("--grpc=HOST:PORT", "By default 127.0.0.1:8001; empty for no gRPC.",
            endpointInto(grpc));
  flags.add("--client-tls=FOLDER", "Has cert.pem and key.pem, and ca.pem to check clients.",
            clientTls);
  flags.add("--plain-clients", "Serves other machines without TLS. So does --insecure.",
            takesPlainClients);
  flags.add("--entry=NAME", "A function or signature to serve, as NAME.ENTRY. Repeats.", entries);
  flags.add("--feed=NAME[=FILE.npy]", "An input of a graph, with an example for its rank. Repeats.",
            run.selection.feeds);
  flags.add("--fetch=NAME", "A tensor to return, as node or node:1. Repeats.",
            run.selection.fetches);
  flags.add("--restore=PATH", "Serves a checkpoint's values, or those of a folder's latest.",
            run.training.restore);
  flags.add("--reload", "With =false, ignores newer programs and checkpoints.", reloads);
  addLimits(flags, limits);
  run.addPlacesTo(flags);
  flags.add("--quiet", "Reports only what goes wrong.", run.isQuiet);
  flags.add("--snapshot-file=PATH", "", snapshot.file);
  flags.add("--snapshot-entry=NAME", "", snapshot.entry);
  flags.add("--snapshot-task=HOST:PORT", "", snapshot.task);
}

static bool fitsInPath(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) ||
         std::string_view("._-").find(letter) != std::string_view::npos;
}

std::string ServeFlags::check() const {
  if (run.program.empty())
    return "a program is missing";
  if (http.empty() && grpc.empty())
    return "without --http and --grpc, nobody could call the model";
  if (!std::ranges::all_of(name, fitsInPath))
    return "a --name goes in URLs, so it may have only letters, digits, '.', '_' and '-'";
  if (std::set(entries.begin(), entries.end()).size() < entries.size())
    return "an --entry is given twice";
  if (limits.requestBytes > limits.queueBytes)
    return "--queue-memory must be at least --max-request-size";
  if (!run.connect.empty() && (run.cluster.describeCluster() || !run.cluster.job.empty()))
    return "--connect learns the cluster from the task, so it takes no --cluster or --job_name";
  return "";
}

Status ServeFlags::findPlace() {
  DTF_ASSIGN(std::optional<Cluster> cluster,
             run.connect.empty() ? run.cluster.readCluster() : std::optional<Cluster>());
  if (!cluster)
    return {};
  DTF_ASSIGN(std::optional<TaskId> id, run.cluster.findTask(*cluster));
  startsAllTasks = !id;
  run.task.cluster = *cluster;
  run.task.id = id.value_or(cluster->defaultCaller());
  return {};
}

std::vector<std::string> ServeFlags::namesOf(size_t entry) const {
  auto inPath = [](std::string text) {
    std::ranges::replace_if(text, std::not_fn(fitsInPath), '_');
    return text;
  };
  // A folder's path may end in a slash, or be a dot.
  std::error_code ignored;
  std::filesystem::path file = std::filesystem::absolute(run.program, ignored).lexically_normal();
  std::string own =
      name.empty() ? inPath((file.has_filename() ? file : file.parent_path()).stem()) : name;
  std::vector<std::string> names;
  if (entry == 0)
    names.push_back(own);
  if (!entries.empty())
    names.push_back(own + "." + inPath(entries[entry]));
  return names;
}

static Result<ServerCertificate> readServerCertificate(const std::string &folder) {
  auto [authority, own, key] = kCertificateFiles;
  ServerCertificate certificate;
  DTF_ASSIGN(certificate.own, readFile(folder + own));
  DTF_ASSIGN(certificate.key, readFile(folder + key));
  // One that cannot be used must not let everybody in.
  if (std::error_code ignored;
      exists(std::filesystem::symlink_status(folder + authority, ignored))) {
    DTF_ASSIGN(certificate.authority, readFile(folder + authority));
    if (certificate.authority.find("-----BEGIN CERTIFICATE-----") == std::string::npos)
      return invalidArgument(folder, authority, " has no certificate in PEM");
  }
  return certificate;
}

Result<serving::Endpoint> ServeFlags::endpointAt(const std::string &address) const {
  if (address.empty())
    return serving::Endpoint();
  DTF_ASSIGN(std::vector<SocketAddress> all, resolve(address).within("cannot listen on ", address));
  std::string folder = clientTls;
  const LinkOptions &links = run.task.links;
  if (folder.empty() && !takesPlainClients &&
      !std::ranges::all_of(all, &SocketAddress::isLoopback)) {
    if (!links.allowsPublicAddress())
      return Status(StatusCode::Unavailable, "cannot listen on ", address,
                    ": other machines can reach this address; pass --client-tls=FOLDER, or on a "
                    "network that you trust, --plain-clients or --insecure");
    folder = links.tlsFolder;
  }
  if (folder.empty())
    return serving::Endpoint{address};
  DTF_ASSIGN(ServerCertificate certificate, readServerCertificate(folder));
  return serving::Endpoint{address, std::move(certificate)};
}

} // namespace dtf
