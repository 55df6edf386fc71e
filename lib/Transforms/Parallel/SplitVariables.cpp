#include "Batch.h"
#include "Declarations.h"
#include "VariableDivider.h"

#include "dtf/Support/Training.h"
#include "dtf/Transforms/Parallel/Passes.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace dtf::parallel {

#define GEN_PASS_DEF_SPLITVARIABLESPASS
#include "dtf/Transforms/Parallel/Passes.h.inc"

namespace {

/// As `dtf.save` has it.
std::string describePiece(RankedTensorType whole, int64_t axis, int64_t start, int64_t length) {
  std::vector<std::string> ranges(whole.getRank(), "-");
  ranges[axis] = strCat(start, ",", length);
  return strJoin(whole.getShape(), " ") + " " + strJoin(ranges, ":");
}

bool isWeights(Value value) {
  while (isa_and_present<IdentityOp, TransposeOp, CastOp, ReshapeOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return isa_and_present<ReadOp, ConstantOp, WeightsOp>(value.getDefiningOp());
}

/// One list of devices, and what is split over it.
class Split {
public:
  /// With `computes`, the work on a piece goes to it. Otherwise the devices mostly store.
  Split(MLIRContext *context, ArrayRef<DeviceName> names, bool computes) : computes(computes) {
    for (const DeviceName &name : names)
      devices.push_back(DeviceAttr::get(context, name));
  }

  /// With no axis, it goes by rows, or by columns if it has too few.
  void add(const std::string &key, RankedTensorType type, std::optional<int64_t> axis = {}) {
    if (std::optional<Layout> layout = layoutOf(type, axis))
      variables[key] = *layout;
  }

  /// For the next entry.
  void add(ConstantOp constant, std::optional<int64_t> axis = {}) {
    if (std::optional<Layout> layout = layoutOf(constant.getType(), axis))
      constants.emplace_back(constant, *layout);
  }

  bool empty() const { return variables.empty() && constants.empty(); }

  LogicalResult apply(func::FuncOp entry, const Options &options,
                      const Declarations &declarations) {
    Layouts layouts;
    for (auto [constant, layout] : std::exchange(constants, {}))
      layouts.set(constant, layout);
    VariableDivider divider(entry, layouts, variables, devices);
    if (failed(divider.seedLayouts()))
      return failure();
    if (computes && failed(seedProducts(entry, options, layouts)))
      return failure();
    replaceNodes(entry, divider, declarations);
    bool isTraining = trains(entry);
    layouts.propagate(entry.front(),
                      [&](Operation *op, const Factor &factor, Layouts::Cause cause) {
                        return computes ? suitsWorkers(op, factor, layouts, cause)
                                        : suitsServers(op, factor, layouts, cause, isTraining);
                      });
    divider.run();
    return success();
  }

  SmallVector<DeviceAttr> devices;
  SplitVariables variables;
  std::vector<std::pair<ConstantOp, Layout>> constants;

private:
  std::optional<Layout> layoutOf(RankedTensorType type, std::optional<int64_t> wanted) const {
    int64_t count = std::ssize(devices);
    int64_t axis = wanted.value_or(type.getDimSize(0) < count ? type.getRank() - 1 : 0);
    if (count < 2 || type.getDimSize(axis) < count)
      return std::nullopt;
    return Layout::along(axis, type.getDimSize(axis), count);
  }

  /// The operands that would have to be cut and sent.
  static SmallVector<Value> wholeOperandsOn(Operation *op, const Factor &factor,
                                            const Layouts &layouts) {
    SmallVector<Value> whole;
    for (auto [operand, axis] : llvm::zip(op->getOperands(), factor.operands))
      if (SplatElementsAttr splat; axis != Factor::kNone && !layouts.of(operand) &&
                                   !matchPattern(operand, m_Constant(&splat)))
        whole.push_back(operand);
    return whole;
  }

  /// Activations go to the weights, and not the other way.
  static bool suitsWorkers(Operation *op, const Factor &factor, const Layouts &layouts,
                           Layouts::Cause cause) {
    // Cutting a result anew is cheaper than cutting a table or a layer anew.
    if ((cause == Layouts::Cause::Users || isa<GatherOp>(op)) && layouts.crosses(op, factor))
      return false;
    return !isa<MatmulOp, GatherOp>(op) ||
           llvm::none_of(wholeOperandsOn(op, factor, layouts), isWeights);
  }

  /// A server does only what is cheap, and makes no more bytes travel.
  static bool suitsServers(Operation *op, const Factor &factor, const Layouts &layouts,
                           Layouts::Cause cause, bool isTraining) {
    SmallVector<Value> whole = wholeOperandsOn(op, factor, layouts);
    bool isCheap = op->hasTrait<Elementwise>() || isa<IdentityOp>(op);
    if (cause == Layouts::Cause::Operand)
      return whole.empty() && (isCheap || isa<ReduceOp>(op)) &&
             (!isTraining || isa<IdentityOp>(op) || factor.reduces() || op->hasOneUse());
    auto sourceOf = [](Value value) {
      return value.getDefiningOp() ? deviceOf(value.getDefiningOp()) : DeviceAttr();
    };
    if (isTraining && whole.size() > 1 && llvm::all_equal(llvm::map_to_vector(whole, sourceOf)))
      return false;
    return isCheap || isa<RandomOpInterface>(op) ||
           isa<BroadcastOp, IotaOp, ReshapeOp, TransposeOp, ExpandDimsOp, SqueezeOp>(op);
  }

  LogicalResult seedProducts(func::FuncOp entry, const Options &options, Layouts &layouts) const {
    WalkResult walk = entry.walk([&](MatmulOp op) -> WalkResult {
      RankedTensorType type = op.getType();
      // One with split weights follows those.
      if (llvm::any_of(op->getOperands(), [&](Value x) { return layouts.of(x).has_value(); }))
        return WalkResult::advance();
      StringRef name = nameIn(op.getLoc());
      auto names = [&](const std::string &glob) { return glob == name; };
      bool byRows = llvm::any_of(options.splitRows, names);
      if (!byRows && llvm::none_of(options.splitColumns, names))
        return WalkResult::advance();
      int64_t axis = type.getRank() - (byRows ? 2 : 1);
      int64_t count = std::ssize(devices);
      int64_t size = type.isDynamicDim(axis) ? count : type.getDimSize(axis);
      if (size >= count && layouts.divideAlong(op, Layout::along(axis, size, count)))
        return WalkResult::advance();
      return emitError(op.getLoc())
             << "cannot split the " << size << (byRows ? " rows" : " columns") << " of '" << name
             << "' over " << count << " devices";
    });
    return failure(walk.wasInterrupted());
  }

  /// Checkpoints hold each piece as a part of the whole, under the whole's name.
  void replaceNodes(func::FuncOp entry, const VariableDivider &divider,
                    const Declarations &declarations) const {
    std::map<std::string, bool> isUsed;
    llvm::StringSet<> replaced;
    entry.walk([&](VariableOp variable) {
      if (variables.contains(resourceKey(variable)))
        isUsed[resourceKey(variable)] = true;
    });
    entry.walk([&](NodeOp node) {
      if (!variables.contains(node.getSharedAs().value_or("")))
        return;
      isUsed.try_emplace(node.getSharedAs()->str());
      replaced.insert(node.getNodeName());
      node.erase();
    });
    if (isUsed.empty())
      return;
    release(entry, replaced);
    OpBuilder builder = OpBuilder::atBlockEnd(originOf(entry).getBody());
    for (const auto &[key, used] : isUsed) {
      const Declaration &whole = declarations.at(key);
      Layout layout = variables.at(key);
      int64_t start = 0;
      for (unsigned piece : llvm::seq(divider.count)) {
        RankedTensorType type = divider.typeOfPiece(whole.type, layout, piece);
        int64_t length = type.getDimSize(layout.axis);
        NodeOp::Properties fields;
        fields.node_name = fields.shared_as = builder.getStringAttr(nameOfPiece(key, piece));
        fields.kind = builder.getStringAttr(VariableOp::getOperationName());
        fields.resource = builder.getI64IntegerAttr(knownBytesOf(type));
        fields.declares = TypeAttr::get(builder.getType<VariableType>(type));
        fields.saved_as = whole.savedAs ? whole.savedAs : builder.getStringAttr(key);
        fields.saved_part = builder.getStringAttr(
            describePiece(whole.type, layout.axis, std::exchange(start, start + length), length));
        auto node = NodeOp::create(builder, NameLoc::get(fields.node_name), TypeRange(),
                                   ValueRange(), fields);
        node.setUnused(!used);
        setDevice(node, divider.homeOf(type.getElementType(), piece));
        if (entry->hasAttr(kCallerAttr))
          node.setBecause("it is a part of a split variable");
      }
    }
  }

  /// What was colocated with a whole variable has no reason to be on its device any more.
  static void release(func::FuncOp entry, const llvm::StringSet<> &variableNodes) {
    auto caller = entry->getAttrOfType<DeviceAttr>(kCallerAttr);
    llvm::StringSet<> released;
    for (NodeOp node : originOf(entry).getOps<NodeOp>()) {
      auto isVariable = [&](Attribute name) {
        return variableNodes.contains(cast<StringAttr>(name));
      };
      if (node.getResource() || node.getFollows() || !node.getColocated() ||
          llvm::none_of(*node.getColocated(), isVariable))
        continue;
      node.removeColocatedAttr();
      setDevice(node, caller);
      released.insert(node.getNodeName());
    }
    forEachScheduledOp(entry.front(), [&](Operation *op) {
      if (caller && deviceOf(op) && released.contains(nameIn(op->getLoc())) &&
          llvm::none_of(op->getOperandTypes(), isResource))
        setDevice(op, caller);
    });
  }

  bool computes;
};

struct SplitVariablesPass : impl::SplitVariablesPassBase<SplitVariablesPass> {
  using Base::Base;

  Status parse() {
    Options &into = parsed.emplace();
    DTF_TRY(into.setAll({{"split-variables", above}}));
    for (const std::string &glob : rows)
      DTF_TRY(into.setAll({{"split-rows", glob}}));
    for (const std::string &glob : columns)
      DTF_TRY(into.setAll({{"split-columns", glob}}));
    if (!clusterFile.empty()) {
      DTF_ASSIGN(given, Cluster::read(clusterFile));
    }
    return {};
  }

  void runInOrder() override {
    if (Status status = parsed ? Status() : parse(); !status.ok()) {
      emitError(UnknownLoc::get(&getContext())) << status.message();
      return signalPassFailure();
    }
    try {
      if (failed(split(getOperation(), *parsed)))
        signalPassFailure();
    } catch (const InvalidOp &) {
      signalPassFailure();
    }
  }

  LogicalResult split(ModuleOp module, const Options &options) {
    auto written = module->getAttrOfType<ClusterAttr>(kClusterAttr);
    Cluster cluster = given ? *given : written ? written.getCluster() : Cluster::local();
    std::vector<DeviceName> workers = workersDevices(cluster, assumedGpus), servers;
    for (const TaskId &task : cluster.tasksOf("ps"))
      servers.push_back(DeviceName::of(task, "CPU", 0));
    Split computed(&getContext(), workers, /*computes=*/true);
    Split stored(&getContext(), servers.empty() ? workers : servers, /*computes=*/false);
    bool hasNames = !options.splitRows.empty() || !options.splitColumns.empty();
    if (hasNames && workers.size() < 2)
      return emitError(module.getLoc())
             << "splitting rows or columns needs a cluster whose workers have several devices";

    Declarations declarations = findDeclarations(module, !servers.empty());
    Room room = options.splitsToFit == true ? Room(cluster, declarations, module) : Room();
    Split crowded(&getContext(), room.devices, /*computes=*/true);
    for (const auto &[key, each] : declarations) {
      if (!each.type.hasStaticShape() || each.type.getRank() == 0 || each.isPart)
        continue;
      if (isNamedBy(options.splitRows, key))
        computed.add(key, each.type, 0);
      else if (isNamedBy(options.splitColumns, key))
        computed.add(key, each.type, each.type.getRank() - 1);
      else if (!each.isLocal && options.splitAbove && knownBytesOf(each.type) > *options.splitAbove)
        stored.add(key, each.type);
      else if (!each.isPinned && !options.settled.contains(key) && room.isCrowdedBy(each))
        crowded.add(key, each.type);
    }
    remarkOnIdleNames(module, options, declarations);
    for (func::FuncOp entry : entriesOf(module)) {
      addConstants(entry, options, room, computed, crowded);
      if (!options.splits() && crowded.empty())
        continue;
      if (deviceOf(entry))
        return emitError(entry.getLoc()) << "variables are split before dtf-partition";
      if ((!stored.empty() && failed(stored.apply(entry, options, declarations))) ||
          (!crowded.empty() && failed(fit(entry, crowded, declarations))) ||
          (hasNames && failed(computed.apply(entry, options, declarations))))
        return failure();
      eraseUnneeded(entry);
    }
    return success();
  }

  static std::vector<std::string> namesOfProducts(Operation *root) {
    std::vector<std::string> products;
    root->walk([&](MatmulOp op) { products.push_back(nameIn(op.getLoc()).str()); });
    return products;
  }

  /// Unlike variables, constants belong to one entry.
  static void addConstants(func::FuncOp entry, const Options &options, const Room &room,
                           Split &computed, Split &crowded) {
    // TensorFlow puts an operand in its op's scope, so a product's name means only the product.
    std::vector<std::string> rows = options.splitRows, columns = options.splitColumns;
    for (const std::string &product : namesOfProducts(entry)) {
      std::erase(rows, product);
      std::erase(columns, product);
    }
    for (ConstantOp constant : findConstantWeights(entry)) {
      StringRef name = nameIn(constant.getLoc());
      if (isNamedBy(rows, name))
        computed.add(constant, 0);
      else if (isNamedBy(columns, name))
        computed.add(constant, constant.getType().getRank() - 1);
      else if (!isHelperEntry(entry.getName()) && room.isCrowdedBy(constant))
        crowded.add(constant);
    }
  }

  static LogicalResult fit(func::FuncOp entry, Split &crowded, const Declarations &declarations) {
    if (!isHelperEntry(entry.getName())) {
      std::vector<std::string> names;
      for (StringRef key : crowded.variables.keys())
        names.push_back(strCat("'", key.str(), "'"));
      for (ConstantOp constant : llvm::make_first_range(crowded.constants))
        names.push_back(describe(constant.getLoc()));
      llvm::sort(names);
      emitRemark(entry.getLoc()) << "to fit the tasks' memory, these "
                                 << (crowded.constants.empty() ? "variables" : "weights")
                                 << " are split over " << crowded.devices.size()
                                 << " tasks: " << strJoin(names, ", ", 4)
                                 << "; --split-variables=false keeps them whole";
    }
    return crowded.apply(entry, Options(), declarations);
  }

  /// An entry without products, such as an initializer, is not expected to have the named ones.
  static void remarkOnIdleNames(ModuleOp module, const Options &options,
                                const Declarations &declarations) {
    std::vector<std::string> products = namesOfProducts(module);
    std::vector<std::string> weights;
    llvm::append_range(weights, llvm::make_first_range(declarations));
    for (func::FuncOp entry : entriesOf(module))
      for (ConstantOp constant : findConstantWeights(entry))
        weights.push_back(nameIn(constant.getLoc()).str());
    std::vector<std::string> all = products;
    llvm::append_range(all, weights);
    for (const std::string &glob :
         llvm::concat<const std::string>(options.splitRows, options.splitColumns))
      if (!products.empty() && !llvm::is_contained(products, glob) &&
          llvm::none_of(weights, [&](const std::string &name) { return isNamedBy({glob}, name); }))
        emitRemark(module.getLoc()) << "no variable, constant or matmul is called '" << glob
                                    << "', so it splits nothing" << suggestNames(glob, all);
  }

  std::optional<Options> parsed;
  std::optional<Cluster> given;
  int assumedGpus = 0;
};

} // namespace

std::unique_ptr<Pass> createSplitVariablesPass(Options options, std::optional<Cluster> cluster,
                                               int assumedGpus) {
  auto pass = std::make_unique<SplitVariablesPass>();
  pass->parsed = std::move(options);
  pass->given = std::move(cluster);
  pass->assumedGpus = assumedGpus;
  return pass;
}

} // namespace dtf::parallel
