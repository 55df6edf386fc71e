#include "Scheduler.h"

#include "dtf/Support/Hash.h"

#include <dlfcn.h>
#include <nlohmann/json.hpp>

#include <iomanip>

namespace dtf {
namespace {

constexpr int64_t kMaxProcesses = 1 << 16;

/// What a scheduler says of a job.
struct Layout {
  std::string job;
  /// With the number of processes on each.
  std::vector<std::pair<std::string, int64_t>> hosts;
  int64_t ownHost = 0, ownSlot = 0;
};

std::string setting(const char *name) {
  const char *value = std::getenv(name);
  return value ? value : "";
}

int64_t number(const char *name) { return parseInteger(setting(name)).value_or(-1); }

/// Appends what one host pattern, such as `rack[1-2]n[08-10]`, stands for.
bool expandPattern(const std::string &done, std::string_view rest,
                   std::vector<std::string> &hosts) {
  size_t open = rest.find('[');
  size_t close = rest.find(']', open);
  if (open == std::string_view::npos || close == std::string_view::npos) {
    hosts.push_back(done + std::string(rest));
    return open == close && !hosts.back().empty() && std::ssize(hosts) <= kMaxProcesses;
  }
  std::vector<std::string> ranges = strSplit(rest.substr(open + 1, close - open - 1), ',');
  for (const std::string &range : ranges) {
    std::string low = range.substr(0, range.find('-'));
    std::optional<int64_t> first = parseInteger(low);
    std::optional<int64_t> last = parseInteger(range.substr(range.find('-') + 1));
    if (!first || !last || *first > *last || *last == INT64_MAX)
      return false;
    for (int64_t each = *first; each <= *last; ++each)
      if (!expandPattern(strCat(done, rest.substr(0, open), std::setfill('0'),
                                std::setw(static_cast<int>(low.size())), each),
                         rest.substr(close + 1), hosts))
        return false;
  }
  return !ranges.empty();
}

Result<Layout> slurmLayout() {
  DTF_ASSIGN(std::vector<std::string> hosts,
             expandHostList(setting("SLURM_STEP_NODELIST")).within("SLURM_STEP_NODELIST"));
  Layout layout{setting("SLURM_JOB_ID") + "." + setting("SLURM_STEP_ID"),
                {},
                number("SLURM_NODEID"),
                number("SLURM_LOCALID")};
  // As in `2(x3),1`.
  for (const std::string &run : strSplit(setting("SLURM_STEP_TASKS_PER_NODE"), ',')) {
    size_t open = run.find("(x");
    int64_t repeats = open == std::string::npos
                          ? 1
                          : parseInteger(run.substr(open + 2, run.size() - open - 3)).value_or(0);
    for (; repeats > 0 && layout.hosts.size() < hosts.size(); --repeats)
      layout.hosts.emplace_back(hosts[layout.hosts.size()],
                                parseInteger(run.substr(0, open)).value_or(0));
  }
  return layout;
}

/// Open MPI's environment names no other hosts, but its process manager does. These three functions
/// and two structs are in the PMIx standard's ABI.
Status askProcessManager(Layout &layout, int64_t size) {
  constexpr uint16_t stringType = 3;
  struct Value {
    uint16_t type;
    char *string;
  };
  struct Process {
    std::array<char, 256> job;
    uint32_t rank;
  };
  void *library = dlopen("libpmix.so.2", RTLD_NOW | RTLD_GLOBAL);
  if (!library)
    return Status(StatusCode::FailedPrecondition,
                  "finding the other hosts needs libpmix.so.2, or a --cluster: ", dlerror());
  auto initialize =
      reinterpret_cast<int (*)(Process *, void *, size_t)>(dlsym(library, "PMIx_Init"));
  auto get =
      reinterpret_cast<int (*)(const Process *, const char *, const void *, size_t, Value **)>(
          dlsym(library, "PMIx_Get"));
  auto finalize = reinterpret_cast<int (*)(const void *, size_t)>(dlsym(library, "PMIx_Finalize"));
  Process self{};
  if (!initialize || !get || !finalize || initialize(&self, nullptr, 0) != 0)
    return Status(StatusCode::FailedPrecondition,
                  "mpirun's process manager does not answer; pass a --cluster");

  for (Process peer{self.job, 0}; peer.rank < size; ++peer.rank) {
    Value *name = nullptr;
    if (get(&peer, "pmix.hname", nullptr, 0, &name) != 0 || name->type != stringType)
      break;
    auto host =
        std::ranges::find(layout.hosts, name->string, &std::pair<std::string, int64_t>::first);
    if (peer.rank == self.rank)
      layout.ownHost = host - layout.hosts.begin();
    ++(host == layout.hosts.end() ? layout.hosts.emplace_back(name->string, 0) : *host).second;
    std::free(name->string);
    std::free(name);
  }
  finalize(nullptr, 0);
  return {};
}

Result<Layout> mpiLayout() {
  Layout layout{setting("PMIX_NAMESPACE"), {}, 0, number("OMPI_COMM_WORLD_LOCAL_RANK")};
  if (number("OMPI_COMM_WORLD_LOCAL_SIZE") == number("OMPI_COMM_WORLD_SIZE"))
    layout.hosts.emplace_back("localhost", number("OMPI_COMM_WORLD_SIZE"));
  else
    DTF_TRY(askProcessManager(layout, number("OMPI_COMM_WORLD_SIZE")));
  return layout;
}

/// Below the ports that Linux picks for outgoing connections, with room for a host's processes.
int portFor(const std::string &job) {
  constexpr int first = 20000, blocks = 190, blockSize = 64;
  std::string digest = sha256(job);
  return first + (((static_cast<uint8_t>(digest[0]) << 8) | static_cast<uint8_t>(digest[1])) %
                  blocks * blockSize);
}

Result<Cluster> clusterOf(const Layout &layout, int64_t size, const SchedulerOptions &options) {
  if (options.psTasks >= size)
    return invalidArgument("of the job's ", size, " processes, ", options.psTasks,
                           " cannot be ps tasks");
  nlohmann::json config;
  int64_t position = 0;
  for (int64_t host = 0; host < std::ssize(layout.hosts); ++host) {
    // A job on one host stays on loopback, and so needs no TLS.
    std::string name = layout.hosts.size() == 1 ? "localhost" : layout.hosts[host].first;
    for (int64_t slot = 0; slot < std::min(layout.hosts[host].second, kMaxProcesses);
         ++slot, ++position) {
      const char *job = position < options.psTasks ? "ps" : "worker";
      if (host == layout.ownHost && slot == layout.ownSlot)
        config["task"] = {{"type", job}, {"index", config["cluster"][job].size()}};
      config["cluster"][job].push_back(
          strCat(name, ":", options.basePort.value_or(portFor(layout.job)) + slot));
    }
  }
  if (position != size || !config.contains("task"))
    return invalidArgument("it lists ", position, " of the job's ", size,
                           " processes, or not this one; pass a --cluster");
  return Cluster::parse(config.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

} // namespace

Result<std::vector<std::string>> expandHostList(std::string_view text) {
  constexpr int maxBrackets = 16;
  std::vector<std::string> hosts;
  bool isInBrackets = false;
  for (size_t start = 0, end = 0; end <= text.size(); ++end) {
    if (end < text.size() && (text[end] != ',' || isInBrackets)) {
      isInBrackets = text[end] == '[' || (isInBrackets && text[end] != ']');
      continue;
    }
    std::string_view pattern = text.substr(start, end - start);
    if (std::ranges::count(pattern, '[') > maxBrackets || !expandPattern("", pattern, hosts))
      return invalidArgument("'", pattern, "' is not a list of hosts, such as node[1-4]");
    start = end + 1;
  }
  return hosts;
}

Result<std::optional<Cluster>> findScheduledCluster(const SchedulerOptions &options) {
  // mpirun within a Slurm job is the nearer of the two.
  bool isMpi = number("OMPI_COMM_WORLD_SIZE") > 0;
  int64_t size = number(isMpi ? "OMPI_COMM_WORLD_SIZE" : "SLURM_STEP_NUM_TASKS");
  if (size < 2)
    return std::optional<Cluster>();
  DTF_ASSIGN(Layout layout, isMpi ? mpiLayout() : slurmLayout());
  DTF_ASSIGN(Cluster cluster,
             clusterOf(layout, size, options).within(isMpi ? "under mpirun" : "under srun"));
  return std::optional(cluster);
}

} // namespace dtf
