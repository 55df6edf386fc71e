// Builds the entry: cuts the graph at the feeds, and returns the fetches.

#include "Entry.h"

#include "GraphImporter.h"
#include "NodeOrder.h"

using namespace mlir;

namespace dtf::import::onnx {
namespace {

class EntryImporter {
public:
  EntryImporter(const Model &model, const ImportRequest &request, func::FuncOp entry)
      : graph(model.proto.graph()), request(request), entry(entry), importer(model, entry),
        builder(importer.builder), scope(importer, graph) {
    for (const ox::Tensor &tensor : graph.initializer())
      constants.insert(tensor.name());
    for (const ox::SparseTensor &tensor : graph.sparse_initializer())
      constants.insert(tensor.values().name());
    known = constants;
    for (const ox::ValueInfo &input : graph.input())
      known.insert(input.name());
    for (const ox::Node &node : graph.node())
      known.insert_range(node.output());
  }

  Status run() {
    DTF_ASSIGN(std::vector<std::string> fetches, selectFetches());
    llvm::StringSet<> fed;
    for (const Feed &feed : request.feeds) {
      DTF_TRY(feed.isOptional ? Status() : checkKnown(feed.name, "feed"));
      fed.insert(feed.name);
    }
    auto wanted = llvm::to_vector_of<StringRef>(fetches);
    DTF_ASSIGN(std::vector<const ox::Node *> nodes, nodesNeededFor(graph.node(), wanted, fed));
    SupportSurvey survey(importer.model);
    llvm::StringSet<> used(llvm::from_range, wanted);
    alwaysUsed = used;
    for (const ox::Node *node : nodes) {
      alwaysUsed.insert_range(namesAlwaysUsedBy(*node));
      survey.add(*node);
      used.insert_range(namesUsedBy(*node));
    }
    if (!survey.unsupported.empty()) {
      survey.unsupported.emit(entry.getLoc());
      throw InvalidOp();
    }
    addFeeds(used);
    importer.importNodes(nodes);
    func::ReturnOp::create(
        builder, entry.getLoc(),
        llvm::map_to_vector(wanted, [&](StringRef name) { return fetch(name); }));
    declareEntry(entry, feedNames, fetches);
    for (auto [index, names] : llvm::enumerate(sizeNames))
      if (names)
        entry.setArgAttr(index, kSizesAttr, names);
    return {};
  }

private:
  Status checkKnown(const std::string &name, const char *role) const {
    if (!name.empty() && known.contains(name))
      return {};
    std::vector<std::string> names;
    for (StringRef each : known.keys())
      names.push_back(each.str());
    llvm::sort(names);
    return Status(StatusCode::NotFound, role, " '", name, "': the model has no such tensor",
                  suggestNames(name, names));
  }

  Result<std::vector<std::string>> selectFetches() const {
    std::vector<std::string> fetches = request.fetches;
    for (const std::string &name : fetches)
      DTF_TRY(checkKnown(name, "fetch"));
    for (const ox::ValueInfo &output : graph.output()) {
      auto isCarriedBy = [&](const CarryPattern &pattern) {
        return pattern.inputFor(output.name()).has_value();
      };
      if ((request.fetches.empty() || llvm::any_of(request.carried, isCarriedBy)) &&
          !llvm::is_contained(fetches, output.name()))
        fetches.push_back(output.name());
    }
    if (fetches.empty())
      return invalidArgument("the model has no outputs; name a tensor with --fetch");
    return fetches;
  }

  const Feed *findFeed(StringRef name) const {
    auto found = llvm::find_if(request.feeds, [&](const Feed &feed) { return feed.name == name; });
    return found == request.feeds.end() ? nullptr : &*found;
  }

  /// The whole model takes all its inputs, as it does elsewhere, even if it has no use for some.
  void addFeeds(const llvm::StringSet<> &used) {
    auto isWanted = [&](StringRef name) {
      const Feed *feed = findFeed(name);
      return feed && (!feed->isOptional || used.contains(name));
    };
    for (const ox::ValueInfo &input : graph.input())
      if (isWanted(input.name()) || (!constants.contains(input.name()) &&
                                     (request.fetches.empty() || used.contains(input.name()))))
        addFeed(input);
    for (const auto *infos : {&graph.value_info(), &graph.output()})
      for (const ox::ValueInfo &info : *infos)
        if (isWanted(info.name()))
          addFeed(info);
    for (const Feed &feed : request.feeds)
      if (isWanted(feed.name) && !scope.flows.contains(feed.name))
        builder.fail("'", feed.name, "' cannot be fed, since the model does not record its type; ",
                     "onnx.shape_inference adds that");
  }

  void addFeed(const ox::ValueInfo &info) {
    if (scope.flows.contains(info.name()))
      return;
    builder.location = NameLoc::get(builder.getStringAttr(info.name()));
    const ox::Type::OfTensor *declared = tensorTypeIn(info);
    Result<DataType> element =
        declared ? DataType::decode(declared->elem_type()) : unimplemented("it is not a tensor");
    if (!element.ok())
      builder.fail(element.status().within("it cannot be fed"));
    const Feed *feed = findFeed(info.name());
    if (!declared->has_shape() && !(feed && feed->rank))
      builder.fail("it must be fed, and only a value can tell its rank: pass --feed=", info.name(),
                   "=FILE.npy");
    Shape shape(declared->has_shape() ? 0 : *feed->rank, kOpenDim), fixed;
    SmallVector<Attribute> names;
    for (const ox::Type::Dimension &dimension : declared->shape().dim()) {
      bool isOpen = !dimension.has_dim_value() || dimension.dim_value() < 0;
      shape.push_back(isOpen ? kOpenDim : fixed.emplace_back(dimension.dim_value()));
      names.push_back(builder.getStringAttr(isOpen ? sizeNameIn(dimension) : ""));
    }
    if (!checkedProduct(fixed))
      builder.fail("its shape ", formatShape(shape), " is too large");
    Type type = fromTensorType(builder.getContext(), {element->element, shape});
    Value argument = entry.front().addArgument(type, builder.location);
    scope.flows[info.name()] = {.value = argument, .narrowBits = element->narrowBits};
    feedNames.push_back(info.name());
    // What only the other branch needs is fed a dummy, as a merged decoder's first cache is.
    bool hasNames = alwaysUsed.contains(info.name()) &&
                    llvm::count(names, builder.getStringAttr("")) < std::ssize(names);
    sizeNames.push_back(hasNames ? builder.getArrayAttr(names) : ArrayAttr());
    // The nodes are to know which sizes are equal.
    entry.setType(builder.getFunctionType(entry.front().getArgumentTypes(), {}));
    if (hasNames)
      entry.setArgAttr(feedNames.size() - 1, kSizesAttr, sizeNames.back());
    builder.location = entry.getLoc();
  }

  Value fetch(StringRef name) {
    builder.location = NameLoc::get(builder.getStringAttr(name));
    Flow flow = importer.lookUp(name);
    if (!flow.value || flow.isSequence())
      builder.fail(unimplemented("it cannot be fetched, since it is not a tensor"));
    return flow.value;
  }

  const ox::Graph &graph;
  const ImportRequest &request;
  func::FuncOp entry;
  GraphImporter importer;
  ExprBuilder &builder;
  GraphImporter::Scope scope;
  llvm::StringSet<> constants, known, alwaysUsed;
  std::vector<std::string> feedNames;
  SmallVector<ArrayAttr> sizeNames;
};

} // namespace

Status importEntry(const Model &model, const ImportRequest &request, ModuleOp module) {
  if (!request.targets.empty())
    return invalidArgument("an ONNX model has no target '", request.targets.front(),
                           "', since its nodes have no effects; use --fetch");
  if (!request.signature.empty() && request.signature != "main")
    return Status(StatusCode::NotFound, "an ONNX model has the one entry 'main', and no '",
                  request.signature, "'");
  OpBuilder builder = OpBuilder::atBlockEnd(module.getBody());
  auto entry =
      func::FuncOp::create(builder, module.getLoc(), "main", builder.getFunctionType({}, {}));
  entry.addEntryBlock();
  return EntryImporter(model, request, entry).run();
}

} // namespace dtf::import::onnx
