#ifndef DTF_IMPORT_ONNX_GRAPHIMPORTER_H
#define DTF_IMPORT_ONNX_GRAPHIMPORTER_H

#include "../Common/Names.h"
#include "../Common/Reports.h"
#include "Converter.h"

#include "llvm/Support/StringSaver.h"

namespace dtf::import::onnx {

/// Imports a graph's nodes into one entry, with the graphs and the functions that they call.
class GraphImporter {
public:
  GraphImporter(const Model &model, mlir::func::FuncOp entry);

  /// The names of one graph or function. It is the importer's innermost for as long as it lives.
  class Scope {
  public:
    Scope(GraphImporter &importer, const ox::Graph &graph);
    Scope(GraphImporter &importer, const ox::Function &function, NodeContext &call);
    Scope(const Scope &) = delete;
    ~Scope() { importer.scope = before; }

    llvm::StringMap<Flow> flows;

  private:
    friend class GraphImporter;
    explicit Scope(GraphImporter &importer);

    GraphImporter &importer;
    /// The one that was innermost, and the one whose names this also sees.
    Scope *before, *outer = nullptr;
    int depth;
    int64_t opset = 0;
    /// Null for a function.
    const ox::Graph *graph = nullptr;
    /// They are read when a node first needs them.
    llvm::StringMap<const ox::Tensor *> initializers;
    llvm::StringMap<const ox::SparseTensor *> sparseInitializers;
    /// Within a function: the attributes of its call, and what its nodes' names begin with.
    llvm::StringMap<const ox::Attribute *> attributes;
    std::string prefix;
  };

  /// Into the innermost scope.
  void importNodes(llvm::ArrayRef<const ox::Node *> nodes);
  Flow lookUp(llvm::StringRef name);
  /// Imports a graph that is a node's attribute, at the builder's place, and gives its outputs.
  Flows call(const ox::Graph &graph, llvm::ArrayRef<Flow> arguments);
  /// Likewise, for a graph whose outputs must be tensors.
  Exprs callForTensors(const ox::Graph &graph, llvm::ArrayRef<Flow> arguments);

  int64_t opset() const { return scope->opset; }
  /// Follows a reference to an attribute of a function's call. Null if that has none.
  const ox::Attribute *resolve(const ox::Attribute &attribute) const;
  /// The rank that the innermost graph declares for a name, if any.
  std::optional<int64_t> declaredRankOf(llvm::StringRef name) const;

  const Model &model;
  ExprBuilder builder;
  TensorReader tensors;

private:
  void importNode(const ox::Node &node);
  Flows importBody(const Nodes &nodes, llvm::ArrayRef<llvm::StringRef> outputs);
  Flows callFunction(const ox::Function &function, NodeContext &call);

  mlir::func::FuncOp entry;
  NodeTable nodeTable;
  Scope *scope = nullptr;
  int64_t numImported = 0;
};

/// Collects the ops that have no converter, in nodes and in all that those call.
class SupportSurvey {
public:
  explicit SupportSurvey(const Model &model) : model(model), texts(arena) {}

  void add(const ox::Node &node);

  UnsupportedOps unsupported;

private:
  void visit(const ox::Node &node, llvm::StringRef function);

  const Model &model;
  llvm::SetVector<const ox::Function *> functions;
  llvm::BumpPtrAllocator arena;
  llvm::StringSaver texts;
};

} // namespace dtf::import::onnx

#endif // DTF_IMPORT_ONNX_GRAPHIMPORTER_H
