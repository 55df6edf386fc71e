#include "Graph.h"

#include "dtf/Formats/Instructions.h"
#include "dtf/Support/Text.h"

#include <map>

namespace dtf {
namespace {

class GraphBuilder {
public:
  logs::Graph build(const proto::Entry &entry) {
    std::vector<std::string> feeds;
    for (const proto::Port &feed : entry.feeds())
      feeds.push_back(addNode(feed.name(), "feed", "").name());
    for (const proto::TaskProgram &task : entry.tasks())
      for (const proto::Partition &partition : task.partitions())
        addBlock(partition.body(), "", partition.device(), std::exchange(feeds, {}));
    for (auto [channel, receiver] : receivers)
      receiver->add_inputs(senders[channel]);
    return std::move(graph);
  }

private:
  logs::Graph::Node &addNode(std::string name, const std::string &op, const std::string &device) {
    // A colon would mean an output, and a bracket is TensorBoard's own.
    for (char &c : name)
      if (!std::isalnum(static_cast<unsigned char>(c)) && c != '/' && c != '.' && c != '-')
        c = '_';
    std::string unique = name;
    while (!uses.try_emplace(unique, 0).second)
      unique = strCat(name, "_", ++uses[name]);
    logs::Graph::Node &node = *graph.add_nodes();
    node.set_name(unique);
    node.set_op(op);
    node.set_device(device);
    return node;
  }

  /// An instruction's node is its name in quotes, a position in a file, or both.
  static std::string nameOf(const proto::Instruction &instruction) {
    const std::string &node = instruction.node();
    return node.starts_with('\'') ? node.substr(1, node.find('\'', 1) - 1) : instruction.op();
  }

  /// `slots` are the tensors that the block has so far, as far as they are known.
  void addBlock(const proto::Block &block, const std::string &scope, const std::string &device,
                std::vector<std::string> slots) {
    slots.resize(block.num_arguments());
    for (const proto::Instruction &instruction : block.instructions()) {
      logs::Graph::Node &node = addNode(scope + nameOf(instruction), instruction.op(), device);
      for (uint32_t slot : instruction.inputs())
        if (slot < slots.size() && !slots[slot].empty())
          node.add_inputs(slots[slot]);
      for (int output = 0; output < instruction.outputs_size(); ++output)
        slots.push_back(output == 0 ? node.name() : strCat(node.name(), ":", output));

      const std::string &op = instruction.op();
      if (instr::Send send; (op == instr::Send::kName || op == instr::GpuSend::kName) &&
                            instr::read(instruction, send).ok())
        senders[send.channel] = node.name();
      if (instr::Recv recv; op == instr::Recv::kName && instr::read(instruction, recv).ok())
        receivers[recv.channel] = &node;
      for (const proto::Block &nested : instruction.blocks())
        addBlock(nested, node.name() + "/", device, {});
    }
  }

  logs::Graph graph;
  std::map<std::string, int> uses;
  std::map<int64_t, std::string> senders;
  std::map<int64_t, logs::Graph::Node *> receivers;
};

} // namespace

logs::Graph graphOf(const proto::Entry &entry) { return GraphBuilder().build(entry); }

} // namespace dtf
