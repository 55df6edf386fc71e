#include "SharedFlags.h"

#include "dtf/Formats/TensorText.h"
#include "dtf/Support/Files.h"
#include "dtf/Training/Supervisor.h"

#include <charconv>
#include <climits>
#include <set>

namespace dtf {

void SelectionFlags::addTo(Flags &flags) {
  flags.add("--feed=NAME=FILE.npy", "An input; also NAME=[1,2], or one FILE.npz for all. Repeats.",
            feeds);
  flags.add("--fetch=NAME", "A tensor to return, as node or node:1. Repeats.", fetches);
  flags.add("--target=NAME", "A node to run. Repeats.", targets);
}

static bool isNumberOutOfRange(const std::string &text) {
  double number = 0;
  auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc::result_out_of_range && *end == '\0';
}

static Result<FeedSource> readSource(const std::string &name, const std::string &text) {
  Result<Tensor> literal = parseTensor(text);
  if (literal.ok() || text.starts_with('[') || text.starts_with('"') || isNumberOutOfRange(text)) {
    DTF_TRY(literal.status());
    return FeedSource{name, Rows(*literal)};
  }
  DTF_ASSIGN(Rows rows, Rows::openNpy(text));
  return FeedSource{name, rows, /*isFromFile=*/true};
}

Result<std::vector<FeedSource>> SelectionFlags::readFeeds() const {
  std::vector<FeedSource> values;
  for (const std::string &feed : feeds) {
    size_t equals = feed.find('=');
    if (equals != std::string::npos) {
      std::string name = feed.substr(0, equals);
      DTF_ASSIGN(values.emplace_back(),
                 readSource(name, feed.substr(equals + 1)).within("feed '", name, "'"));
    } else if (feed.ends_with(".npz")) {
      DTF_ASSIGN(std::string bytes, readFile(feed));
      DTF_ASSIGN(std::vector<NpzArray> all, decodeEachOfNpz(bytes).within(feed));
      for (const auto &[name, value, rank] : all)
        values.push_back({name, value.ok() ? std::optional(Rows(*value)) : std::nullopt,
                          /*isFromFile=*/true, /*isOptional=*/true, value.status().within(feed),
                          rank});
    } else {
      values.push_back({feed});
    }
  }
  std::set<std::string_view> names;
  for (const FeedSource &source : values)
    if (!names
             .insert(std::string_view(source.name)
                         .substr(0, source.name.size() - (source.name.ends_with(":0") ? 2 : 0)))
             .second)
      return invalidArgument("'", source.name, "' is fed twice");
  return values;
}

CompilerOptions SelectionFlags::optionsWith(const std::vector<FeedSource> &sources) const {
  CompilerOptions options{{"entry", entry}, {"initializer", initializer}};
  for (const FeedSource &source : sources) {
    std::optional<size_t> rank = source.value ? source.value->type().dims.size() : source.rank;
    options.emplace_back(source.isOptional ? "optional-feed" : "feed",
                         rank ? strCat(source.name, "=", *rank) : source.name);
  }
  for (const std::string &name : fetches)
    options.emplace_back("fetch", name);
  for (const std::string &name : targets)
    options.emplace_back("target", name);
  return options;
}

void ReplicaFlags::addTo(Flags &flags) {
  flags.add("--sync-replicas", "Each optimizer step takes the mean gradient of all workers.",
            isSynchronous);
  flags.addInteger("--backup-workers=N", "It does not wait for the slowest N of them.", 0, INT_MAX,
                   [this](int64_t count) { backups = count; });
}

std::string ReplicaFlags::check() const {
  return backups > 0 && !isSynchronous ? "--backup-workers needs --sync-replicas" : "";
}

Status ReplicaFlags::appendTo(CompilerOptions &all, const Cluster &cluster) const {
  size_t workers = workersOf(cluster).size();
  if (backups >= workers)
    return invalidArgument("of the cluster's ", workers, " workers, ", backups,
                           " cannot be backups");
  if (isSynchronous)
    all.emplace_back("sync-replicas", std::to_string(workers - backups));
  return {};
}

void ClusterFlags::addTo(Flags &flags) {
  flags.add("--cluster=FILE", "The cluster, as JSON or a TF_CONFIG value.", file);
  flags.add("--ps_hosts=LIST", "The addresses of the job 'ps', instead of a file.", psHosts);
  flags.add("--worker_hosts=LIST", "The addresses of the job 'worker', instead of a file.",
            workerHosts);
  flags.add("--job_name=JOB", "The job of this task.", job);
  flags.addInteger("--task_index=N", "The index of this task in its job.", 0, INT_MAX,
                   [this](int64_t value) { index = static_cast<int>(value); });
}

Result<std::optional<Cluster>> ClusterFlags::readCluster() const {
  Cluster cluster;
  const char *config = std::getenv("TF_CONFIG");
  if (!file.empty()) {
    DTF_ASSIGN(cluster, Cluster::read(file));
  } else if (!describeCluster() && config && !strTrim(config).empty() && strTrim(config) != "{}") {
    DTF_ASSIGN(cluster, Cluster::parse(config).within("TF_CONFIG"));
  }
  // An Estimator's evaluator is told of the cluster, but runs on its own.
  if (job.empty() && cluster.ownTask() && cluster.ownTask()->job == "evaluator" &&
      cluster.tasksOf("evaluator").empty())
    cluster = {};
  DTF_TRY(cluster.addJob("ps", psHosts).within("--ps_hosts"));
  DTF_TRY(cluster.addJob("worker", workerHosts).within("--worker_hosts"));
  if (!cluster.tasks().empty())
    return std::optional(cluster);
  if (scheduled)
    return scheduled;
  if (!job.empty() || index)
    return invalidArgument("a task needs its cluster: pass --cluster, or set TF_CONFIG");
  return std::optional<Cluster>();
}

Result<std::optional<TaskId>> ClusterFlags::findTask(const Cluster &cluster) const {
  if (job.empty() && index)
    return invalidArgument("--task_index needs --job_name");
  const std::optional<TaskId> &own = cluster.ownTask();
  if (job.empty() && !own)
    return own;
  DTF_ASSIGN(TaskId task,
             job.empty()
                 ? cluster.resolve(own->job, own->index).within(file.empty() ? "TF_CONFIG" : file)
                 : cluster.resolve(job, index));
  return std::optional(task);
}

} // namespace dtf
