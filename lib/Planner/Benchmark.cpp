// There, accelerators exchange tensors through the host's memory: each spends an edge's cost to
// write a tensor out, once, or to read it in, and the CPUs spend nothing.

#include "dtf/Planner/Benchmark.h"

#include "dtf/Planner/Planner.h"

#include <nlohmann/json.hpp>

#include <numeric>

namespace dtf::planner {
namespace {

using Json = nlohmann::json;

constexpr int kMaxDevices = 1024;
enum Kind : uint8_t { kCpu, kAccelerator };
enum DeviceSet : uint8_t { kAnywhere, kCpusOnly };

Result<double> amountIn(const Json &object, const char *key) {
  if (!object.contains(key) || !object[key].is_number() || object[key] < 0 || object[key] > 1e30)
    return invalidArgument("'", key, "' must be a number, and not negative");
  return object[key].get<double>();
}

Result<Machine> machineOf(const Json &instance) {
  DTF_ASSIGN(double cpus, amountIn(instance, "maxCPUs"));
  DTF_ASSIGN(double accelerators, amountIn(instance, "maxFPGAs"));
  DTF_ASSIGN(double memory, amountIn(instance, "maxSizePerFPGA"));
  if (std::floor(cpus) + std::floor(accelerators) < 1 || cpus + accelerators > kMaxDevices)
    return invalidArgument("there must be from 1 to ", kMaxDevices, " devices");
  Machine machine{.broadcasts = true};
  for (int index = 0; index + 1 <= cpus; ++index)
    machine.devices.push_back({strCat("CPU ", index), kCpu, 0, HUGE_VAL, false});
  for (int index = 0; index + 1 <= accelerators; ++index)
    machine.devices.push_back(
        {strCat("accelerator ", index), kAccelerator, 0, std::max(memory, 1e-9)});
  for (DeviceId from = 0; from < machine.size(); ++from)
    for (DeviceId to = 0; to < machine.size(); ++to)
      machine.links.push_back({.secondsPerByte = from == to ? 0.0 : 1.0});
  return machine;
}

class Instance {
public:
  Status read(const Json &json) {
    DTF_ASSIGN(machine, machineOf(json));
    graph.deviceSets.resize(2);
    for (DeviceId device = 0; device < machine.size(); ++device) {
      graph.deviceSets[kAnywhere].push_back(device);
      if (machine.devices[device].kind == kCpu)
        graph.deviceSets[kCpusOnly].push_back(device);
    }
    for (const Json &node : json.at("nodes"))
      if (!vertices.try_emplace(node.at("id").get<int64_t>(), Vertex{&node}).second)
        return invalidArgument("node ", node["id"], " is listed twice");
    for (const Json &edge : json.at("edges"))
      DTF_TRY(addEdge(edge).within("edge ", edge.dump()));

    for (const auto &[id, vertex] : vertices)
      if (vertex.inputs.empty())
        ids.push_back(id);
    for (size_t next = 0; next < ids.size(); ++next)
      DTF_TRY(addNode(vertices[ids[next]]).within("node ", ids[next]));
    return ids.size() == vertices.size() ? Status() : invalidArgument("the edges form a cycle");
  }

  Result<std::string> solve() const {
    Plan found = plan(graph, machine, kUnboundedSteps);
    if (overflowOf(found.prediction, machine) > 0)
      return Status(StatusCode::ResourceExhausted,
                    strJoin(explainOverflow(graph, machine, found), "\n  "));
    std::vector<std::vector<int64_t>> shares(machine.size());
    for (size_t node = 0; node < ids.size(); ++node)
      shares[found.placement[graph.nodes[node].group]].push_back(ids[node]);
    Json split{
        {"cpus", Json::array()}, {"fpgas", Json::array()}, {"maxLoad", found.prediction.period}};
    for (DeviceId device = 0; device < machine.size(); ++device)
      split[machine.devices[device].kind == kCpu ? "cpus" : "fpgas"].push_back(
          {{"nodes", shares[device]}});
    return split.dump() + "\n";
  }

private:
  struct Vertex {
    const Json *fields;
    std::vector<int64_t> inputs, readers;
    size_t inputsAdded = 0;
    double cost = 0;
    ValueId output = kNone;
  };

  Status addEdge(const Json &edge) {
    auto source = vertices.find(edge.at("sourceId").get<int64_t>());
    auto target = vertices.find(edge.at("destId").get<int64_t>());
    if (source == vertices.end() || target == vertices.end())
      return invalidArgument("there is no such node");
    DTF_ASSIGN(double cost, amountIn(edge, "cost"));
    source->second.cost = std::max(source->second.cost, cost);
    source->second.readers.push_back(target->first);
    target->second.inputs.push_back(source->first);
    return {};
  }

  Status addNode(Vertex &vertex) {
    const Json &fields = *vertex.fields;
    auto group = static_cast<GroupId>(graph.groups.size());
    if (fields.contains("colorClass"))
      group = groupOfColour.try_emplace(fields["colorClass"].get<int64_t>(), group).first->second;
    graph.groups.resize(std::max<size_t>(graph.groups.size(), group + 1), kAnywhere);
    if (const Json &runs = fields.at("supportedOnFpga"); runs == false || runs == 0)
      graph.groups[group] = kCpusOnly;
    if (graph.deviceSets[graph.groups[group]].empty())
      return invalidArgument("it needs a CPU, and there is none");

    DTF_ASSIGN(double onCpu, amountIn(fields, "cpuLatency"));
    DTF_ASSIGN(double onAccelerator, amountIn(fields, "fpgaLatency"));
    DTF_ASSIGN(double size, amountIn(fields, "size"));
    Node node{strCat("node ", fields["id"]),
              group,
              {static_cast<float>(onCpu), static_cast<float>(onAccelerator)}};
    for (int64_t input : vertex.inputs)
      node.inputs.push_back(vertices[input].output);
    vertex.output = static_cast<ValueId>(graph.values.size());
    graph.values.push_back({static_cast<NodeId>(graph.nodes.size()), vertex.cost});
    graph.residents.push_back({node.name, group, size});
    graph.nodes.push_back(std::move(node));
    for (int64_t id : vertex.readers)
      if (Vertex &reader = vertices[id]; ++reader.inputsAdded == reader.inputs.size())
        ids.push_back(id);
    return {};
  }

  Machine machine;
  Graph graph;
  std::map<int64_t, Vertex> vertices;
  std::map<int64_t, GroupId> groupOfColour;
  /// Of the graph's nodes.
  std::vector<int64_t> ids;
};

} // namespace

Result<std::string> planBenchmarkInstance(std::string_view text) {
  Instance instance;
  try {
    DTF_TRY(instance.read(Json::parse(text)));
  } catch (const Json::exception &error) {
    std::string_view what = error.what();
    return invalidArgument("not an instance: ", what.substr(what.find("] ") + 2));
  }
  return instance.solve();
}

} // namespace dtf::planner
