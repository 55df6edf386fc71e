#include "Forecast.h"
#include "Outline.h"
#include "Reports.h"

#include "dtf/Dialect/Tensors.h"

#include "llvm/Support/FormatVariadic.h"

#include <iomanip>
#include <set>

using namespace mlir;

namespace dtf {
namespace {

/// A sum of sizes, which is a lower bound once a dimension is open or a loop repeats it.
struct Bytes {
  void add(Type type, bool repeats = false) {
    count += knownBytesOf(type);
    auto variable = dyn_cast<VariableType>(type);
    TensorType tensor = toTensorType(variable ? variable.getHeld() : type);
    mayBeMore |= repeats || !tensor.isStatic() || tensor.element == ElementType::String;
  }

  std::string str() const { return formatBytes(count) + (mayBeMore ? "+" : ""); }

  int64_t count = 0;
  bool mayBeMore = false;
};

/// The most that a block's results take at once, if its ops run in order.
Bytes peakOf(Block &block) {
  Bytes live;
  int64_t peak = 0;
  DenseSet<Value> needed;
  auto need = [&](Value value) {
    bool isTemporary = value.getParentBlock() == &block && isa<RankedTensorType>(value.getType()) &&
                       !isa_and_present<ConstantOp, ReadOp, UpdateOp>(value.getDefiningOp());
    if (isTemporary && needed.insert(value).second)
      live.add(value.getType());
  };
  for (Operation &op : llvm::reverse(block)) {
    llvm::for_each(op.getResults(), need);
    llvm::for_each(inputsOf(&op), need);
    peak = std::max(peak, live.count);
    if (isControlFlow(&op)) {
      for (Region &region : op.getRegions()) {
        Bytes inner = peakOf(region.front());
        peak = std::max(peak, live.count + inner.count);
        live.mayBeMore |= inner.mayBeMore;
      }
    }
    for (Value result : op.getResults())
      if (needed.erase(result))
        live.count -= knownBytesOf(result.getType());
  }
  return {peak, live.mayBeMore};
}

SmallVector<std::string> rowFor(func::FuncOp partition) {
  int64_t ops = 0;
  Bytes variables, constants, received, sent;
  int64_t receives = 0;
  int64_t sends = 0;
  forEachScheduledOp(partition.front(), [&](Operation *op) {
    bool repeats = op->getParentOfType<WhileOp>();
    if (auto recv = dyn_cast<RecvOp>(op)) {
      ++receives;
      if (recv.getValue())
        received.add(recv.getValue().getType(), repeats);
    } else if (auto send = dyn_cast<SendOp>(op)) {
      ++sends;
      if (send.getValue())
        sent.add(send.getValue().getType(), repeats);
    } else if (isa<VariableOp, AccumulatorOp, ConstantOp>(op)) {
      (!isa<ConstantOp>(op) ? variables : constants).add(op->getResult(0).getType());
    } else if (!isEverywhere(op)) {
      ++ops;
    }
  });
  return {deviceOf(partition).getText().str(),
          std::to_string(ops),
          variables.str(),
          constants.str(),
          peakOf(partition.front()).str(),
          strCat(received.str(), " (", receives, ")"),
          strCat(sent.str(), " (", sends, ")")};
}

std::string tabulate(ArrayRef<SmallVector<std::string>> rows) {
  SmallVector<size_t> widths(rows.front().size());
  for (const auto &row : rows)
    for (auto [width, cell] : llvm::zip(widths, row))
      width = std::max(width, cell.size());
  std::string table;
  for (const auto &row : rows) {
    for (auto [column, width, cell] : llvm::enumerate(widths, row)) {
      std::string padding(width - cell.size(), ' ');
      table += column == 0 ? cell + padding : strCat("  ", padding, cell);
    }
    table += '\n';
  }
  return table;
}

std::string taskAndDevice(DeviceAttr device) {
  DeviceName name = device.getName();
  return name.taskId().key() +
         (name.type == "CPU" && name.index == 0
              ? ""
              : strCat("/", name.type.value_or(""), ":", name.index.value_or(0)));
}

void addWeightsOf(Operation *op, SetVector<Value> &constants) {
  for (Value input : inputsOf(op))
    if (auto constant = input.getDefiningOp<ConstantOp>();
        constant ? !constant.getValue().isSplat() : input.getDefiningOp<VariableOp>() != nullptr)
      constants.insert(input);
}

/// Which layers are where, and what each link carries. It is empty unless there are both.
std::string describeLayers(func::FuncOp entry, const Forecast &forecast) {
  Outline outline(entry);
  auto hasScope = [](Operation *op) { return nameIn(op->getLoc()).ltrim('/').contains('/'); };
  if (partitionsOf(entry).size() < 2 || llvm::none_of(outline.ops(), hasScope))
    return "";
  struct Row {
    std::string label;
    int64_t ops = 0;
    SetVector<Value> weights;
  };
  std::map<std::pair<size_t, std::string>, Row> layers;
  std::map<std::tuple<size_t, std::string, std::string>, std::pair<std::string, SmallVector<Value>>>
      links;
  for (Operation *op : outline.ops()) {
    std::string device = taskAndDevice(enclosingDeviceOf(op));
    Row &row = layers[{outline.positionOf(op), device}];
    row.label = outline.labelOf(op);
    ++row.ops;
    addWeightsOf(op, row.weights);
    for (Operation *user : op->getUsers()) {
      if (auto send = dyn_cast<SendOp>(user);
          send && send.getValue() && send.getValue().getDefiningOp() == op) {
        auto &[label, sent] =
            links[{outline.positionOf(op), device, taskAndDevice(send.getDestination())}];
        label = row.label;
        sent.push_back(send.getValue());
      }
    }
  }
  SmallVector<SmallVector<std::string>> placed{{"layer", "on", "ops", "weights"}},
      crossing{{"results of", "from", "to", "transfers", "bytes"}};
  for (const auto &[key, row] : layers) {
    Bytes weights;
    for (Value each : row.weights)
      weights.add(each.getType());
    placed.push_back({row.label, key.second, strCat(row.ops), weights.str()});
  }
  for (const auto &[key, link] : links)
    crossing.push_back({link.first, std::get<1>(key), std::get<2>(key), strCat(link.second.size()),
                        forecast.describeBytes(link.second)});
  return "\n" + tabulate(placed) + (links.empty() ? "" : "\n" + tabulate(crossing));
}

std::string describePath(const Forecast &forecast) {
  constexpr size_t maxSegments = 12;
  std::vector<Forecast::Segment> path = forecast.criticalPath();
  std::string text = path.empty() ? "" : "the critical path:\n";
  for (const Forecast::Segment &segment : ArrayRef(path).take_front(maxSegments))
    text += strCat(std::setw(12), formatSeconds(segment.seconds), "  ", segment.description, "\n");
  if (path.size() > maxSegments)
    text += strCat("and ", path.size() - maxSegments, " more segments\n");
  return text;
}

std::string describe(const Forecast &forecast, func::FuncOp entry) {
  SmallVector<SmallVector<std::string>> rows{{"device", "busy", "peak memory", "cap"}};
  std::set<std::string> listed;
  for (func::FuncOp partition : partitionsOf(entry)) {
    Forecast::Usage usage = forecast.usageOf(deviceOf(partition).getName());
    std::string cap = usage.cap == HUGE_VAL ? "none" : formatEstimate(usage.cap);
    if (usage.peakBytes > usage.cap)
      cap += ", exceeded by " + formatEstimate(usage.peakBytes - usage.cap);
    if (listed.insert(usage.device).second)
      rows.push_back(
          {usage.device, formatSeconds(usage.busySeconds), formatEstimate(usage.peakBytes), cap});
  }
  std::string text =
      strCat("\npredicted: ", forecast.headline(), "\n", tabulate(rows), describePath(forecast));
  for (const std::string &caveat : forecast.caveats())
    text += "note: " + caveat + "\n";
  return text;
}

} // namespace

std::string explain(func::FuncOp entry, const Forecast &forecast, ArrayRef<std::string> nodes,
                    std::vector<std::string> &known) {
  SmallVector<SmallVector<std::string>> rows{{"device", "ops", "variables", "constants",
                                              "temporaries", "in (transfers)", "out (transfers)"}};
  for (func::FuncOp partition : partitionsOf(entry))
    rows.push_back(rowFor(partition));
  std::string table = tabulate(rows);
  std::string text = strCat("entry '", entry.getName().str(), "', for each step:\n", table);
  if (table.find('+') != std::string::npos)
    text += "+ at least: an open dimension counts as 1, and a loop as one turn\n";
  text += describeLayers(entry, forecast) + describe(forecast, entry);
  for (NodeOp node : originOf(entry).getOps<NodeOp>()) {
    known.push_back(node.getNodeName().str());
    if (llvm::is_contained(nodes, known.back()) && deviceOf(node))
      text += strCat("\n'", known.back(), "' (", node.getKind().str(), ") is on ",
                     deviceOf(node).getText().str(), "\n  because ",
                     node.getBecause().value_or("it was placed there by hand").str(), "\n");
  }
  return text + "\n";
}

} // namespace dtf
