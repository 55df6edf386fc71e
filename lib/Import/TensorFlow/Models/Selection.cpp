#include "Selection.h"

#include "../Outputs.h"
#include "../Protos.h"
#include "../Resources.h"

#include "dtf/Support/Training.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SetVector.h"

namespace dtf::import::tensorflow {
namespace {

using Ports = google::protobuf::Map<std::string, tf::TensorInfo>;
using NodeSet = llvm::DenseSet<const Node *>;

std::map<std::string, const tf::TensorInfo *> inOrder(const Ports &ports) {
  std::map<std::string, const tf::TensorInfo *> ordered;
  for (const auto &[key, info] : ports)
    ordered[key] = &info;
  return ordered;
}

/// Null if the request is better served by the graph's own names.
Result<const tf::SignatureDef *> chooseSignature(const Model &model, const ImportRequest &request,
                                                 std::string &name) {
  std::map<std::string, const tf::SignatureDef *> all = signaturesOf(model);
  std::vector<std::string> names(llvm::make_first_range(all).begin(),
                                 llvm::make_first_range(all).end());
  if (all.contains(request.signature))
    return all[name = request.signature];
  if (!request.signature.empty() && request.signature != name)
    return Status(StatusCode::NotFound, "there is no signature '", request.signature, "'; ",
                  names.empty() ? "the graph has none, so pass --fetch or --target"
                                : "there are " + strJoin(names));

  bool asksForNothing = request.fetches.empty() && request.targets.empty();
  llvm::erase_if(names, [&](const std::string &each) {
    return !asksForNothing && llvm::none_of(request.fetches, [&](const std::string &key) {
      return all[each]->outputs().contains(key);
    });
  });
  if (names.size() == 1 || llvm::is_contained(names, "serving_default"))
    return all[name = names.size() == 1 ? names.front() : "serving_default"];
  if (names.size() > 1)
    return invalidArgument("there is no signature 'serving_default'; pass --entry with one of ",
                           strJoin(names));
  if (asksForNothing)
    return invalidArgument("a TensorFlow graph needs a --fetch or a --target; dtf-translate "
                           "--inspect shows the likely ones");
  // Its inputs' names are still of use.
  return all.contains("serving_default") ? all["serving_default"] : nullptr;
}

Result<std::string> tensorOf(const Model &model, const Ports &ports, const std::string &name,
                             llvm::StringRef role) {
  auto found = ports.find(name);
  if (found != ports.end() && found->second.name().empty())
    return Status(StatusCode::Unimplemented, role.str(), " '", name,
                  "' is a sparse or a ragged tensor; name its parts instead");
  if (found != ports.end())
    return found->second.name();
  if (!ports.empty() && !model.graph->resolve(name).ok())
    return Status(StatusCode::NotFound, role.str(), " '", name,
                  "' is neither a node nor in the signature, which has ",
                  strJoin(llvm::make_first_range(inOrder(ports))));
  return name;
}

std::vector<Edge> edgesOf(const Model &model, llvm::ArrayRef<std::string> names) {
  std::vector<Edge> edges;
  for (const std::string &name : names)
    if (Result<Edge> edge = model.graph->resolve(name); edge.ok())
      edges.push_back(*edge);
  return edges;
}

std::set<Edge> edgesOf(const Model &model, llvm::ArrayRef<Selection::Port> ports) {
  std::set<Edge> edges;
  for (const Selection::Port &port : ports)
    if (Result<Edge> edge = model.graph->resolve(port.tensor); edge.ok())
      edges.insert(*edge);
  return edges;
}

NodeSet nodesBehind(const Model &model, llvm::ArrayRef<std::string> roots,
                    llvm::ArrayRef<Selection::Port> feeds) {
  std::set<Edge> cuts = edgesOf(model, feeds);
  std::vector<const Node *> nodes =
      nodesNeededBy(edgesOf(model, roots), [&](const Edge &edge) { return cuts.contains(edge); });
  return {nodes.begin(), nodes.end()};
}

std::vector<std::string> rootsOf(const Selection &selection) {
  std::vector<std::string> roots = selection.targets;
  for (const Selection::Port &fetch : selection.fetches)
    roots.push_back(fetch.tensor);
  return roots;
}

/// The graph is cut at the signature's inputs even if nothing is fed yet, as when it is compiled
/// ahead.
void addUnnamedInputs(const Model &model, const tf::SignatureDef &signature, Selection &selection) {
  std::map<Edge, bool> isReached;
  for (const auto &[key, info] : signature.inputs())
    if (Result<Edge> edge = model.graph->resolve(info.name()); edge.ok())
      isReached[*edge] = false;
  std::set<Edge> cuts = edgesOf(model, selection.feeds);
  nodesNeededBy(edgesOf(model, rootsOf(selection)), [&](const Edge &edge) {
    Edge tensor{edge.node, std::max(edge.index, 0)};
    auto input = isReached.find(tensor);
    if (cuts.contains(tensor) || input == isReached.end())
      return cuts.contains(tensor);
    return input->second = true;
  });
  for (const auto &[key, info] : inOrder(signature.inputs()))
    if (Result<Edge> edge = model.graph->resolve(info->name());
        edge.ok() && std::exchange(isReached[*edge], false))
      selection.feeds.push_back({key, info->name(), decodeShape(info->tensor_shape())});
}

Result<std::vector<Feed>> withoutSpareFeeds(const Model &model, const tf::SignatureDef &signature,
                                            const Selection &selection,
                                            const std::vector<Feed> &all) {
  if (llvm::none_of(all, [](const Feed &feed) { return feed.isOptional; }))
    return all;
  NodeSet needed = nodesBehind(model, rootsOf(selection), {}), unfed = needed;
  std::vector<Feed> kept;
  std::vector<std::string> unknown;
  for (const Feed &feed : all) {
    auto input = signature.inputs().find(feed.name);
    Result<Edge> edge =
        model.graph->resolve(input == signature.inputs().end() ? feed.name : input->second.name());
    if (edge.ok())
      unfed.erase(edge->node);
    if (!feed.isOptional || (edge.ok() && needed.contains(edge->node)))
      kept.push_back(feed);
    else if (!edge.ok())
      unknown.push_back(feed.name);
  }
  // Any other input that a slip of the pen leaves without a value is an error later.
  std::vector<std::string> defaulted;
  for (const Node *node : unfed)
    if (node->op() == "PlaceholderWithDefault")
      defaulted.push_back(node->name());
  for (const std::string &name : unknown)
    if (std::string hint = suggestNames(name, defaulted); !hint.empty())
      return Status(StatusCode::NotFound, "feed '", name,
                    "' is no node, and an input of a like name would keep its default", hint);
  return kept;
}

Result<Selection> selectMain(const Model &model, const ImportRequest &request) {
  Selection selection{"main", {}, {}, request.targets};
  DTF_ASSIGN(const tf::SignatureDef *chosen, chooseSignature(model, request, selection.name));
  const tf::SignatureDef &signature = chosen ? *chosen : tf::SignatureDef::default_instance();
  std::vector<std::string> fetches = request.fetches;
  if (fetches.empty() && request.targets.empty())
    llvm::append_range(fetches, llvm::make_first_range(inOrder(signature.outputs())));
  for (const std::string &name : fetches) {
    DTF_ASSIGN(std::string tensor, tensorOf(model, signature.outputs(), name, "fetch"));
    selection.fetches.push_back({name, tensor});
  }
  DTF_ASSIGN(std::vector<Feed> feeds,
             withoutSpareFeeds(model, signature, selection, request.feeds));
  for (const Feed &feed : feeds) {
    DTF_ASSIGN(std::string tensor, tensorOf(model, signature.inputs(), feed.name, "feed"));
    Selection::Port &port = selection.feeds.emplace_back(Selection::Port{feed.name, tensor});
    if (feed.rank)
      port.shape = Shape(*feed.rank, kOpenDim);
    else if (auto info = signature.inputs().find(feed.name); info != signature.inputs().end())
      port.shape = decodeShape(info->second.tensor_shape());
  }
  addUnnamedInputs(model, signature, selection);
  return selection;
}

/// Takes groups apart, and keeps the work that touches the state among `needed`.
std::vector<std::string> workFor(const Model &model, llvm::ArrayRef<std::string> roots,
                                 const NodeSet &needed) {
  llvm::SetVector<const Node *> nodes;
  for (const std::string &root : roots)
    if (Result<Edge> edge = model.graph->resolve(root); edge.ok())
      nodes.insert(edge->node);
  std::vector<std::string> kept;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Node &node = *nodes[i];
    if (node.op() == "NoOp")
      nodes.insert_range(node.controls);
    else if (llvm::any_of(nodesBehind(model, node.name(), {}), [&](const Node *each) {
               return needed.contains(each) && sharedKeyOf(*each);
             }))
      kept.push_back(node.name());
  }
  return kept;
}

std::vector<std::string> initializersIn(const Model &model, const std::string &collection) {
  std::vector<std::string> names;
  for (const tf::VariableDef &variable : model.messagesIn<tf::VariableDef>(collection))
    names.push_back(variable.initializer_name());
  return names;
}

std::vector<std::string> sharedInitializersOf(const Model &model) {
  std::vector<std::string> names = model.nodesIn("init_op");
  if (names.empty())
    names = initializersIn(model, "variables");
  if (names.empty() && model.graph->find("init"))
    names = {"init"};
  return names;
}

std::vector<std::string> localInitializersOf(const Model &model) {
  std::vector<std::string> names;
  if (model.container != Model::Container::SavedModel) {
    names = model.nodesIn("local_init_op");
    if (names.empty()) {
      names = initializersIn(model, "local_variables");
      llvm::append_range(names, model.nodesIn("table_initializer"));
    }
    return names;
  }
  if (auto found = model.meta.signature_def().find("__saved_model_init_op");
      found != model.meta.signature_def().end())
    for (const auto &[key, info] : found->second.outputs())
      names.push_back(info.name());
  for (const char *collection : {"saved_model_main_op", "legacy_init_op"})
    if (names.empty())
      names = model.nodesIn(collection);
  return names;
}

/// Adds the runners that fill the queues among `needed`, and to that what they need themselves.
void addQueueRunners(const Model &model, NodeSet &needed, std::vector<Selection> &entries) {
  std::vector<tf::QueueRunnerDef> left = model.messagesIn<tf::QueueRunnerDef>("queue_runners");
  auto isNeeded = [&](const tf::QueueRunnerDef &runner) {
    return !workFor(model, runner.close_op_name(), needed).empty();
  };
  for (auto next = llvm::find_if(left, isNeeded); next != left.end();
       next = llvm::find_if(left, isNeeded)) {
    for (const std::string &enqueue : next->enqueue_op_name()) {
      std::string name = strCat(kBackgroundPrefix, entries.size() / 2);
      entries.push_back({name, {}, {}, {enqueue}});
      entries.push_back({strCat(kAfterPrefix, name), {}, {}, {next->close_op_name()}});
      needed.insert_range(nodesBehind(model, enqueue, {}));
    }
    left.erase(next);
  }
}

/// A SyncReplicasOptimizer's step waits for a token. Those come from a thread that the chief's hook
/// starts, which a MetaGraphDef does not record.
Status checkTokensCome(const NodeSet &needed) {
  auto usesTokens = [&](llvm::StringRef op) {
    return llvm::find_if(needed, [&](const Node *node) {
      const tf::AttrValue *queue =
          node->inputs.empty() ? nullptr : node->inputs.front().node->attribute("shared_name");
      return llvm::StringRef(node->op()).starts_with(op) && queue && queue->s() == "sync_token_q";
    });
  };
  auto taker = usesTokens("QueueDequeue");
  if (taker == needed.end() || usesTokens("QueueEnqueue") != needed.end())
    return {};
  return Status(StatusCode::Unimplemented, "node '", (*taker)->name(),
                "' waits for the tokens of a SyncReplicasOptimizer, but the graph has no queue ",
                "runner that gives them; run the script itself with 'python -m dtf'");
}

bool holdsState(const NodeSet &nodes) {
  return llvm::any_of(nodes, [](const Node *node) { return sharedKeyOf(*node).has_value(); });
}

/// Whether it is part of feeding, training or a saver, and so of no initializer.
bool isForeignToSetup(const Node *node) {
  llvm::StringRef op = node->op();
  return isPlaceholder(*node) || op.starts_with("Save") || op.starts_with("Restore") ||
         op.contains("IteratorGetNext") || (op.contains("Apply") && !op.contains("Accumulator"));
}

/// Adds the groups and the effects, outside all name scopes, that work on state without any input.
void addSetups(const Model &model, const NodeSet &needed, std::vector<Selection> &entries) {
  // A graph with more of them than this has no few that stand out.
  constexpr size_t maxCandidates = 32;
  NodeSet used;
  for (const Node &node : model.graph->nodes()) {
    used.insert_range(node.controls);
    for (const Edge &edge : node.inputs)
      used.insert(edge.node);
  }
  std::vector<const Node *> candidates;
  for (const Node &node : model.graph->nodes()) {
    bool isGroup = node.op() == "NoOp" || node.op() == "MakeIterator";
    bool isLastEffect = !used.contains(&node) && !outputTypeOf({&node, 0});
    if ((isGroup || isLastEffect) && !needed.contains(&node) &&
        !llvm::StringRef(node.name()).contains('/'))
      candidates.push_back(&node);
  }
  if (candidates.size() > maxCandidates)
    return;
  for (const Node *node : candidates)
    if (NodeSet behind = nodesBehind(model, node->name(), {});
        holdsState(behind) && llvm::none_of(behind, isForeignToSetup))
      entries.push_back({kSetupPrefix + node->name(), {}, {}, {node->name()}});
}

} // namespace

std::map<std::string, const tf::SignatureDef *> signaturesOf(const Model &model) {
  std::map<std::string, const tf::SignatureDef *> signatures;
  for (const auto &[name, signature] : model.meta.signature_def())
    if (!name.starts_with("__saved_model"))
      signatures[name] = &signature;
  return signatures;
}

Result<std::vector<Selection>> selectEntries(const Model &model, const ImportRequest &request) {
  DTF_ASSIGN(Selection main, selectMain(model, request));
  std::vector<Selection> entries{main};
  bool isSaved = model.container == Model::Container::SavedModel;
  bool hasHelpers = isSaved || request.isSupervised;
  if (!hasHelpers && (!request.keepsSetups || main.name != "main"))
    return entries;

  NodeSet needed = nodesBehind(model, rootsOf(main), main.feeds);
  if (!hasHelpers) {
    if (holdsState(needed))
      addSetups(model, needed, entries);
    return entries;
  }
  if (request.isSupervised) {
    addQueueRunners(model, needed, entries);
    DTF_TRY(checkTokensCome(needed));
  }
  if (std::vector<std::string> shared = sharedInitializersOf(model); !isSaved && !shared.empty())
    entries.push_back({std::string(kInitEntry), {}, {}, shared});
  if (std::vector<std::string> local = workFor(model, localInitializersOf(model), needed);
      !local.empty())
    entries.push_back({std::string(kLocalInitEntry), {}, {}, local});
  for (Selection &entry : entries)
    entry.isSupervised = request.isSupervised;
  return entries;
}

} // namespace dtf::import::tensorflow
