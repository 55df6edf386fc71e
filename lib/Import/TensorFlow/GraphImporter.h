#ifndef DTF_IMPORT_TENSORFLOW_GRAPHIMPORTER_H
#define DTF_IMPORT_TENSORFLOW_GRAPHIMPORTER_H

#include "../Common/Names.h"
#include "Converter.h"
#include "Frames.h"
#include "Models/Model.h"

namespace dtf::import::tensorflow {

/// What the import of a graph shares with those of the functions that it calls.
class ImportState {
public:
  ImportState(const Model &model, mlir::func::FuncOp entry);

  /// Fails if there is no such function.
  const Graph &function(const std::string &name);
  bool hasFunction(const std::string &name) const { return library.contains(name); }
  /// Those that the library has, once for each time that the node names them.
  std::vector<std::string> functionsCalledBy(const Node &node) const;

  const Model &model;
  GuardedBuilder builder;
  NodeTable nodes;
  /// The version of TensorFlow's graph format that wrote the file.
  const int producer;
  int callDepth = 0;
  /// For the tensors of unknown rank that an op has taken at some rank: that, and whether it
  /// padded.
  llvm::StringMap<std::pair<int64_t, bool>> assumedRanks;
  /// The rank of the tensors that any node of the graph, needed or not, puts into the queue or the
  /// accumulator of this key, as its input number `input`.
  std::function<std::optional<int64_t>(llvm::StringRef key, size_t input)> rankPutInto;
  /// The type of any tensor of the graph, needed or not. Null if it cannot be imported.
  std::function<mlir::RankedTensorType(const Edge &edge)> typeOfEdge;
  /// Imports an edge of the graph that the run may not need, shows its flow if that succeeds, and
  /// throws the ops away.
  std::function<void(const Edge &, llvm::function_ref<void(const Flow &)> show)> importApart;
  /// A job runs the entry, and saves its state.
  bool isSupervised = false;

private:
  Library library;
  llvm::StringMap<std::unique_ptr<Graph>> functions;
};

/// The results of a function, and a control flow for all that it did.
struct CallResult {
  Flows results;
  Flow done;
};

/// Imports one graph, or one call of a function, into the builder's block.
class GraphImporter {
public:
  /// Names get `prefix`, and devices are taken inside `device`.
  GraphImporter(ImportState &state, const Graph &graph, std::string prefix = "",
                DeviceName device = {})
      : state(state), graph(graph), prefix(std::move(prefix)), device(std::move(device)),
        imported(graph.nodes().size()) {}

  /// Cuts the graph at `edge`, which has `flow` instead.
  void feed(const Edge &edge, const Flow &flow) { fed[edge] = flow; }
  bool isFed(const Edge &edge) const;
  /// Imports `nodes`, which come after `start`.
  void importNodes(llvm::ArrayRef<const Node *> nodes, const Flow &start);
  Flow flowOf(const Edge &edge);
  llvm::ArrayRef<Flow> outputsOf(const Node &node) const {
    return imported[node.number] ? imported[node.number]->outputs : llvm::ArrayRef<Flow>();
  }

  /// Imports a call of `function` by `caller`, in place. `role` tells apart the caller's functions.
  CallResult call(const Node &caller, llvm::StringRef role, const std::string &function,
                  llvm::ArrayRef<Flow> arguments, const Flow &start);
  /// Makes `node` the one that new ops and errors belong to, and lists it.
  NodeOp focusOn(const Node &node);
  std::string nameOf(const Node &node) const { return prefix + node.name(); }

  GuardedBuilder &builder() const { return state.builder; }
  ImportState &state;
  /// For a function, what it is to its caller, such as `then` or `body`.
  std::string role;

private:
  struct Imported {
    Flows outputs;
    Flow control;
  };

  DeviceName deviceOf(const Node &node);
  void importUnits(const Frame &frame, const Flow &start);
  void importNode(const Node &node, const Flow &start);
  void importMerge(const Node &node);
  void importSwitch(NodeContext &context);
  void importLoop(const Frame &frame, const Flow &start);
  /// The node's first input, after its control inputs too.
  Flow passThrough(const Node &node);

  const Graph &graph;
  const std::string prefix;
  const DeviceName device;
  std::map<Edge, Flow> fed;
  std::vector<std::optional<Imported>> imported;
  /// Once all is imported, the nodes whose values the outside cannot see.
  llvm::DenseSet<const Node *> insideLoops;
};

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_GRAPHIMPORTER_H
