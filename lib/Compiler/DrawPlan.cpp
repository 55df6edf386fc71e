#include "Forecast.h"
#include "Outline.h"
#include "Reports.h"

#include "dtf/Dialect/Tensors.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

#include <map>
#include <set>

using namespace mlir;

namespace dtf {
namespace {

std::string quoted(StringRef text) {
  std::string result = "\"";
  for (char c : text)
    result += c == '\n' ? "\\n" : c == '"' || c == '\\' ? strCat("\\", c) : std::string(1, c);
  return result + "\"";
}

class Drawing {
public:
  Drawing(func::FuncOp entry, const Forecast &forecast)
      : forecast(forecast), partitions(partitionsOf(entry)) {
    for (func::FuncOp partition : partitions)
      partition.walk([&](SendOp send) { sends[send.getChannel()] = send; });
    Outline outline(entry);
    for (Operation *op : outline.ops())
      addToBox(op, outline.labelOf(op));
    for (Operation *op : outline.ops())
      connectInputsOf(op);
  }

  std::string dot() const {
    std::string text = "digraph plan {\n  ranksep=0.35; newrank=true; nodesep=0.2; "
                       "fontname=Helvetica; labeljust=l;\n"
                       "  node [shape=box, style=\"rounded,filled\", fillcolor=white, "
                       "fontname=Helvetica, fontsize=11];\n"
                       "  edge [color=gray60, arrowsize=0.6, fontname=Helvetica, fontsize=10];\n";
    text += strCat(
        "  labelloc=t; label=",
        quoted("predicted: " + forecast.headline() + "\nbold boxes are on the critical path"),
        ";\n");
    std::map<TaskId, std::string> tasks;
    for (auto [number, partition] : llvm::enumerate(partitions)) {
      DeviceName device = deviceOf(partition).getName();
      std::string &inner = tasks[device.taskId()];
      Forecast::Usage usage = forecast.usageOf(device);
      inner += strCat("    subgraph cluster_device", number, " {\n      label=",
                      quoted(strCat(device.type.value_or(""), ":", device.index.value_or(0),
                                    "\nbusy ", formatSeconds(usage.busySeconds), ", peak ",
                                    formatEstimate(usage.peakBytes))),
                      "; fillcolor=\"#dbe7f5\";\n");
      for (const auto &[key, box] : boxes)
        if (key.first == device.str())
          inner +=
              strCat("      n", box.number, " [label=",
                     quoted(box.ops > 1 ? strCat(key.second, "\n", box.ops, " ops") : key.second),
                     box.holdsState ? ", fillcolor=\"#fff2c2\"" : "",
                     box.isCritical ? ", penwidth=2.5" : "", "];\n");
      inner += "    }\n";
    }
    for (auto [number, task] : llvm::enumerate(tasks))
      text += strCat(
          "  subgraph cluster_task", number,
          " {\n    label=", quoted(strCat("/job:", task.first.job, "/task:", task.first.index)),
          "; style=\"rounded,filled\"; color=gray70; fillcolor=gray96;\n", task.second, "  }\n");
    for (const auto &[ends, channels] : edges)
      text += strCat("  n", ends.first, " -> n", ends.second, styleOf(channels), ";\n");
    return text + "}\n";
  }

private:
  struct Box {
    size_t number = 0;
    int64_t ops = 0;
    bool holdsState = false, isCritical = false;
  };

  void addToBox(Operation *op, const std::string &label) {
    Box &box = boxes.try_emplace({enclosingDeviceOf(op).getText().str(), label}, Box{boxes.size()})
                   .first->second;
    ++box.ops;
    box.holdsState |= isa<ResourceOpInterface, CarriedOp>(op);
    box.isCritical |= forecast.isCritical(op);
    boxOf[op] = box.number;
  }

  void connectInputsOf(Operation *op) {
    // Each value goes with the channel that it came over, or -1.
    SetVector<std::pair<Value, int64_t>> pending;
    for (Value input : inputsOf(op))
      pending.insert({input, -1});
    for (size_t i = 0; i < pending.size(); ++i) {
      auto [value, channel] = pending[i];
      Operation *source = value.getDefiningOp();
      if (auto box = boxOf.find(source); box != boxOf.end()) {
        // A transfer is drawn once, to its first user.
        bool isDrawn = channel >= 0 ? drawnChannels.insert(channel).second : !isToken(value);
        if (box->second != boxOf[op] && isDrawn)
          edges[{box->second, boxOf[op]}].insert(channel);
      } else if (auto recv = dyn_cast_if_present<RecvOp>(source)) {
        for (Value sent : sends[recv.getChannel()]->getOperands())
          pending.insert({sent, static_cast<int64_t>(recv.getChannel())});
      } else {
        // It only passes values on.
        for (Value earlier :
             source && !isControlFlow(source) ? inputsOf(source) : incomingValuesOf(value))
          pending.insert({earlier, channel});
      }
    }
  }

  std::string styleOf(const std::set<int64_t> &channels) const {
    if (*channels.rbegin() < 0)
      return "";
    SmallVector<Value> sent;
    for (int64_t channel : channels)
      if (Value value = channel < 0 ? Value() : sends.lookup(channel).getValue())
        sent.push_back(value);
    return strCat(" [color=\"#c0392b\", fontcolor=\"#c0392b\", ",
                  sent.empty() ? "style=dashed"
                               : "penwidth=1.6, label=" + quoted(forecast.describeBytes(sent)),
                  "]");
  }

  const Forecast &forecast;
  SmallVector<func::FuncOp> partitions;
  DenseMap<uint64_t, SendOp> sends;
  DenseSet<int64_t> drawnChannels;
  /// By device and label.
  std::map<std::pair<std::string, std::string>, Box> boxes;
  DenseMap<Operation *, size_t> boxOf;
  std::map<std::pair<size_t, size_t>, std::set<int64_t>> edges;
};

} // namespace

std::string drawPlan(func::FuncOp entry, const Forecast &forecast) {
  return Drawing(entry, forecast).dot();
}

} // namespace dtf
