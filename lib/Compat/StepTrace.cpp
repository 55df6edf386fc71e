#include "StepTrace.h"

#include "CanonicalGraph.h"

#include "dtf/Formats/Instructions.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>

namespace dtf {
namespace {

using GraphNode = master::Graph::Node;

/// A span's place is "'NODE' on DEVICE".
std::pair<std::string, std::string> nodeAndDeviceOf(const proto::Span &span) {
  constexpr std::string_view between = " on ";
  const std::string &place = span.place();
  size_t end = std::min(place.rfind(between), place.size());
  std::string node = place.substr(0, end);
  if (node.starts_with('\''))
    node = node.substr(1, node.rfind('\'') - 1);
  return {node, place.substr(std::min(end + between.size(), place.size()))};
}

/// TensorFlow's op for a transfer; empty for any other instruction.
std::string transferOf(const proto::Span &span) {
  return span.op().ends_with(instr::Send::kName)   ? "_Send"
         : span.op().ends_with(instr::Recv::kName) ? "_Recv"
                                                   : "";
}

class Statistics {
public:
  Statistics(const master::Graph &graph, const master::CallableOptions &step) {
    for (const GraphNode &node : graph.nodes())
      byName[node.name()] = &node;
    for (const std::string &feed : step.feeds())
      listed.emplace(nodeNameOf(feed));
  }

  void expect(const proto::Span &span) {
    if (transferOf(span).empty())
      listed.insert(nodeAndDeviceOf(span).first);
  }

  void add(const proto::Span &span) {
    auto [name, device] = nodeAndDeviceOf(span);
    std::string transfer = transferOf(span);
    if (transfer.empty())
      record(device, name, span.op(), span.start(), span.nanoseconds(), span.thread());
    else
      record(device, strCat(name, "/", transfer), transfer, span.start(), span.nanoseconds(),
             span.thread());
    if (transfer == "_Recv")
      return;
    std::vector<std::string_view> pending{name};
    if (transfer.empty())
      pending = inputsOf(name);
    addAbsorbed(std::move(pending), device, span.start(), span.thread());
  }

  /// For the nodes that come after the last kernel, or that their kernel is not named after.
  void addResults(const master::CallableOptions &step, const proto::Span &last) {
    std::vector<std::string_view> pending;
    for (const auto *names : {&step.fetches(), &step.targets()})
      pending.insert(pending.end(), names->begin(), names->end());
    addAbsorbed(std::move(pending), nodeAndDeviceOf(last).second, last.start() + last.nanoseconds(),
                last.thread());
  }

  master::RunMetadata metadata;

private:
  /// Which side of a merge has run is not known here.
  std::vector<std::string_view> inputsOf(const std::string &name) const {
    auto found = byName.find(name);
    if (found == byName.end() || found->second->op().ends_with("Merge"))
      return {};
    return {found->second->inputs().begin(), found->second->inputs().end()};
  }

  void addAbsorbed(std::vector<std::string_view> pending, const std::string &device, int64_t when,
                   uint32_t thread) {
    while (!pending.empty()) {
      std::string name(nodeNameOf(pending.back()));
      pending.pop_back();
      if (!byName.contains(name) || !listed.insert(name).second)
        continue;
      record(device, name, "", when, 0, thread);
      std::ranges::copy(inputsOf(name), std::back_inserter(pending));
    }
  }

  /// `op` counts if the graph has no such node, as for one inside a function.
  void record(const std::string &device, const std::string &name, const std::string &op,
              int64_t start, int64_t nanoseconds, uint32_t thread) {
    master::RunMetadata::Device *&list = devices[device];
    if (!list) {
      list = metadata.mutable_step_stats()->add_devices();
      list->set_name(device);
    }
    auto known = byName.find(name);
    master::RunMetadata::Node &node = *list->add_nodes();
    node.set_name(name);
    node.set_label(known == byName.end() ? strCat(name, " = ", op, "()")
                                         : strCat(name, " = ", known->second->op(), "(",
                                                  strJoin(known->second->inputs()), ")"));
    node.set_thread(thread);
    node.set_start_nanos(start);
    node.set_op_end_nanos(nanoseconds);
    node.set_end_nanos(nanoseconds);
    node.set_start_micros(start / 1000);
    node.set_op_end_micros(nanoseconds / 1000);
    node.set_end_micros(nanoseconds / 1000);
  }

  absl::flat_hash_map<std::string, const GraphNode *> byName;
  absl::flat_hash_set<std::string> listed;
  std::map<std::string, master::RunMetadata::Device *> devices;
};

} // namespace

void StepTrace::add(const proto::Notes &notes) {
  std::scoped_lock lock(mutex);
  spans.insert(spans.end(), notes.spans().begin(), notes.spans().end());
}

master::RunMetadata StepTrace::describe(const master::Graph &graph,
                                        const master::CallableOptions &step) {
  std::scoped_lock lock(mutex);
  std::ranges::sort(spans, {}, &proto::Span::start);
  Statistics statistics(graph, step);
  for (const proto::Span &span : spans)
    statistics.expect(span);
  for (const proto::Span &span : spans)
    statistics.add(span);
  if (!spans.empty())
    statistics.addResults(step, spans.back());
  return std::move(statistics.metadata);
}

} // namespace dtf
