#include "dtf/Support/Cluster.h"

#include "dtf/Support/Document.h"
#include "dtf/Support/Files.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

namespace dtf {

using Json = nlohmann::json;

static constexpr int kMaxDevicesPerTask = 1024;

Result<std::string> parseAddress(std::string_view text) {
  std::string_view address = strTrim(text);
  if (address.starts_with("grpc://"))
    address.remove_prefix(7);
  size_t colon = address.rfind(':');
  std::optional<int64_t> port;
  if (colon != std::string_view::npos && colon > 0)
    port = parseInteger(address.substr(colon + 1));
  if (!port || *port < 1 || *port > 65535 || address.find_first_of("/ ") != std::string_view::npos)
    return invalidArgument("'", text, "' is not an address; write HOST:PORT");
  return std::string(address);
}

static Result<int> parseCount(const Json &value, std::string_view key, int least, int most) {
  if (!value.is_number_integer() || value < least || value > most)
    return invalidArgument("'", key, "' must be an integer from ", least, " to ", most, ", not ",
                           quoteValue(value));
  return value.get<int>();
}

Result<uint64_t> parseByteCount(std::string_view text) {
  size_t unit = text.empty() ? std::string::npos : std::string_view("KMGT").find(text.back());
  int shift = unit == std::string::npos ? 0 : 10 * (static_cast<int>(unit) + 1);
  std::optional<int64_t> count = parseInteger(text.substr(0, text.size() - (shift > 0)));
  if (!count || *count < 0 || *count > INT64_MAX >> shift)
    return invalidArgument("expected a number of bytes, as in 512M or 8G, but got '", text, "'");
  return static_cast<uint64_t>(*count) << shift;
}

static Result<Figures> parseFigures(const Json &json, const std::vector<std::string> &known) {
  // Within these, no sum or quotient of the planner's overflows.
  constexpr double least = 1e-12, most = 1e24;
  if (!json.is_object())
    return invalidArgument("expected an object with some of ", strJoin(known), ", not ",
                           quoteValue(json));
  Figures figures;
  for (const auto &item : json.items()) {
    if (std::ranges::find(known, item.key()) == known.end())
      return invalidArgument("unknown figure '", item.key(), "'; there are ", strJoin(known));
    bool isTime = item.key() == "latency" || item.key() == "overhead";
    double value = item.value().is_number() ? item.value().get<double>() : -1;
    if (isTime ? value < 0 || value > 1 / least : value < 1 || value > most)
      return invalidArgument("'", item.key(), "' must be ",
                             isTime ? "a number of seconds" : "a number from 1 to 1e24", ", not ",
                             quoteValue(item.value()));
    figures[item.key()] = value;
  }
  return figures;
}

/// Parses a task's `speeds` or its `links`.
static Result<std::map<std::string, Figures>> parseHardware(const std::string &field,
                                                            const Json &json) {
  static const std::vector<std::string> ofDevices{
      "flops",          "convolution_flops", "element_ops",
      "draws",          "cache_bandwidth",   "memory_bandwidth",
      "cache_bytes",    "overhead",          "weight_bandwidth",
      "host_bandwidth", "int8_flops",        "bf16_flops"};
  static const std::vector<std::string> ofLinks{"bandwidth", "latency", "copy_bandwidth",
                                                "overhead"};
  if (!json.is_object())
    return invalidArgument("'", field, "' must be an object, not ", quoteValue(json));
  std::map<std::string, Figures> parts;
  for (const auto &item : json.items()) {
    if (field == "speeds" && item.key() != "cpu" && item.key() != "gpu")
      return invalidArgument("'speeds' are of 'cpu' and 'gpu', not of '", item.key(), "'");
    DTF_ASSIGN(parts[item.key()], parseFigures(item.value(), field == "links" ? ofLinks : ofDevices)
                                      .within(field, " '", item.key(), "'"));
  }
  return parts;
}

static bool isEndOfLink(const std::string &peer, const Cluster &cluster) {
  Result<TaskId> id = TaskId::parse(peer);
  return peer == "*" || peer == "gpu" ||
         (id.ok() ? cluster.find(*id) && id->key() == peer : !cluster.tasksOf(peer).empty());
}

static Status checkLinks(const Cluster &cluster) {
  for (const TaskSpec &task : cluster.tasks()) {
    for (const auto &[peer, figures] : task.links) {
      if (!isEndOfLink(peer, cluster))
        return invalidArgument("task ", task.id.key(), " has a link to '", peer,
                               "', which is not a task or a job of the cluster, '*' or 'gpu'");
    }
  }
  return {};
}

static Result<TaskSpec> parseTask(TaskId id, const Json &json) {
  TaskSpec task{std::move(id), ""};
  Json fields = json.is_string() ? Json{{"host", json}} : json;
  if (!fields.is_object())
    return invalidArgument("expected an address or an object, not ", quoteValue(json));
  for (const auto &field : fields.items()) {
    const std::string &key = field.key();
    if (key == "host") {
      const Json &host = field.value();
      DTF_ASSIGN(task.address,
                 parseAddress(host.is_string() ? host.get<std::string>() : quoteValue(host)));
    } else if (key == "cpus") {
      DTF_ASSIGN(task.cpus, parseCount(field.value(), key, 1, kMaxDevicesPerTask));
    } else if (key == "gpus") {
      DTF_ASSIGN(task.gpus, parseCount(field.value(), key, 0, kMaxDevicesPerTask));
    } else if (key == "gpu") {
      DTF_ASSIGN(task.defaultGpu, parseCount(field.value(), key, 0, kMaxDevicesPerTask - 1));
    } else if (key == "memory" || key == "gpu_memory") {
      const Json &size = field.value();
      DTF_ASSIGN((key == "memory" ? task.memory : task.gpuMemory),
                 parseByteCount(size.is_string() ? size.get<std::string>() : quoteValue(size))
                     .within(key));
    } else if (key == "speeds" || key == "links") {
      DTF_ASSIGN((key == "links" ? task.links : task.speeds), parseHardware(key, field.value()));
    } else {
      return invalidArgument("unknown field '", key,
                             "'; a task has host, cpus, gpus, gpu, memory, "
                             "gpu_memory, speeds and links");
    }
  }
  return task;
}

static Status parseJob(const std::string &job, const Json &json, Cluster &cluster) {
  if (!json.is_array() && !json.is_object())
    return invalidArgument("job '", job, "' must be a list of addresses, or a map from index to ",
                           "address, not ", quoteValue(json));
  for (const auto &item : json.items()) {
    DTF_ASSIGN(TaskId id, TaskId::parse(strCat(job, ":", item.key())));
    DTF_ASSIGN(TaskSpec task, parseTask(id, item.value()).within("task ", id.key()));
    DTF_TRY(cluster.addTask(std::move(task)));
  }
  return {};
}

Result<Cluster> Cluster::parse(std::string_view text) {
  DTF_ASSIGN(Json json, parseDocument(text));
  if (!json.is_object())
    return invalidArgument(R"(expected an object of jobs, as in {"worker": ["host:2222"]})");
  bool isTfConfig = json.contains("cluster") && json["cluster"].is_object() &&
                    !json["cluster"].empty() && !parseInteger(json["cluster"].begin().key());
  Cluster cluster;
  for (const auto &job : (isTfConfig ? json["cluster"] : json).items())
    DTF_TRY(parseJob(job.key(), job.value(), cluster));
  if (cluster.taskList.empty())
    return invalidArgument("the cluster has no tasks");
  DTF_TRY(checkLinks(cluster));
  if (isTfConfig && json["task"].is_object() && json["task"]["type"].is_string()) {
    const Json &index = json["task"].value("index", Json(0));
    DTF_ASSIGN(cluster.self, TaskId::parse(strCat(json["task"]["type"].get<std::string>(), ":",
                                                  index.is_string() ? index.get<std::string>()
                                                                    : quoteValue(index))));
  }
  return cluster;
}

Result<Cluster> Cluster::read(const std::string &path) {
  DTF_ASSIGN(std::string text, readFile(path));
  return parse(text).within(path);
}

Cluster Cluster::local() {
  Cluster cluster;
  cluster.taskList.push_back({{"localhost", 0}, ""});
  return cluster;
}

Status Cluster::addJob(const std::string &job, std::string_view addresses) {
  int index = 0;
  for (const std::string &text : strSplit(addresses, ',')) {
    if (strTrim(text).empty())
      continue;
    DTF_ASSIGN(std::string address, parseAddress(text));
    DTF_TRY(addTask({{job, index++}, address}));
  }
  return {};
}

Status Cluster::addTask(TaskSpec task) {
  for (const TaskSpec &other : taskList) {
    if (other.id == task.id)
      return invalidArgument("task ", task.id.key(), " is listed twice");
    if (!task.address.empty() && other.address == task.address)
      return invalidArgument("tasks ", other.id.key(), " and ", task.id.key(),
                             " share the address ", task.address);
  }
  auto place = std::ranges::lower_bound(taskList, task.id, {}, &TaskSpec::id);
  taskList.insert(place, std::move(task));
  return {};
}

const TaskSpec *Cluster::find(const TaskId &id) const {
  auto found = std::ranges::lower_bound(taskList, id, {}, &TaskSpec::id);
  return found != taskList.end() && found->id == id ? &*found : nullptr;
}

std::vector<TaskId> Cluster::tasksOf(std::string_view job) const {
  std::vector<TaskId> ids;
  for (const TaskSpec &task : taskList)
    if (task.id.job == job)
      ids.push_back(task.id);
  return ids;
}

std::vector<DeviceName> Cluster::devices() const {
  std::vector<DeviceName> names;
  for (const TaskSpec &task : taskList) {
    for (int i = 0; i < task.cpus; ++i)
      names.push_back(DeviceName::of(task.id, "CPU", i));
    for (int i = 0; i < task.gpus; ++i)
      names.push_back(DeviceName::of(task.id, "GPU", i));
  }
  return names;
}

Result<TaskId> Cluster::resolve(const std::string &job, std::optional<int> index) const {
  std::vector<int> indices;
  std::set<std::string> jobs;
  for (const TaskSpec &task : taskList) {
    jobs.insert(task.id.job);
    if (task.id.job == job)
      indices.push_back(task.id.index);
  }
  if (indices.empty())
    return Status(StatusCode::NotFound, "the cluster has no job '", job, "'; its jobs are ",
                  strJoin(jobs));
  if (!index && indices.size() > 1)
    return invalidArgument("job '", job, "' has ", indices.size(),
                           " tasks; choose one with --task_index");
  TaskId id{job, index.value_or(indices[0])};
  if (!find(id))
    return Status(StatusCode::NotFound, "job '", job, "' has no task ", id.index,
                  "; its tasks are ", strJoin(indices, ", ", 16));
  return id;
}

TaskId Cluster::defaultCaller() const {
  for (const char *job : {"chief", "master", "worker"})
    if (std::vector<TaskId> ids = tasksOf(job); !ids.empty())
      return ids.front();
  for (const TaskSpec &task : taskList)
    if (task.id.job != "ps")
      return task.id;
  return taskList.front().id;
}

Result<Cluster> Cluster::describedBy(const Cluster &hardware) const {
  Cluster described = *this;
  for (const TaskSpec &given : hardware.tasks()) {
    auto task = std::ranges::find(described.taskList, given.id, &TaskSpec::id);
    if (task == described.taskList.end())
      return invalidArgument("describes task ", given.id.key(), ", which the cluster lacks");
    task->speeds = given.speeds;
    task->links = given.links;
    task->memory = given.memory > 0 ? given.memory : task->memory;
    task->gpuMemory = given.gpuMemory > 0 ? given.gpuMemory : task->gpuMemory;
  }
  return described;
}

Cluster Cluster::withoutAddresses() const {
  Cluster devicesOnly;
  devicesOnly.taskList = taskList;
  for (TaskSpec &task : devicesOnly.taskList)
    task.address.clear();
  return devicesOnly;
}

std::string Cluster::json() const {
  Json jobs = Json::object();
  for (const TaskSpec &task : taskList) {
    Json fields = Json::object();
    if (!task.address.empty())
      fields["host"] = task.address;
    if (task.cpus != 1)
      fields["cpus"] = task.cpus;
    if (task.gpus)
      fields["gpus"] = task.gpus;
    if (task.defaultGpu)
      fields["gpu"] = task.defaultGpu;
    if (task.memory)
      fields["memory"] = task.memory;
    if (task.gpuMemory)
      fields["gpu_memory"] = task.gpuMemory;
    if (!task.speeds.empty())
      fields["speeds"] = task.speeds;
    // This may be a part of the cluster that the task was described in.
    for (const auto &[peer, figures] : task.links)
      if (isEndOfLink(peer, *this))
        fields["links"][peer] = figures;
    jobs[task.id.job][std::to_string(task.id.index)] = fields;
  }
  return quoteValue(jobs);
}

} // namespace dtf
