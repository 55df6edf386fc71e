// TensorFlow's six parsers of examples. They differ in where they keep the keys, and all become one
// `dtf.parse_example`.

#include "../Converter.h"

using namespace mlir;

namespace dtf::import::tensorflow {
namespace {

using Keys = SmallVector<StringRef>;

/// Collects the features in groups of one kind. TensorFlow's outputs go group by group, and within
/// a group, each feature's first result comes before any second one.
class FeatureGroups {
public:
  FeatureGroups(NodeContext &node, bool readsSequences)
      : node(node), records(node.input(0)), readsSequences(readsSequences) {
    if (records.rank() > 1)
      node.builder.fail("its records must be a scalar or a vector, but are ", records.getType());
  }

  void addSparse(const Keys &given, const std::string &typesName, bool isList = false) {
    beginGroup(3);
    int64_t rank = records.rank() + (isList ? 2 : 1);
    for (auto [key, element] : llvm::zip(given, elementsOf(typesName, given)))
      add(key, isList ? "sparse_list" : "sparse",
          {integers({kOpen, rank}), RankedTensorType::get(kOpen, element), integers(rank)});
  }

  void addRagged(const Keys &given, const std::string &prefix, bool isList = false) {
    beginGroup(isList ? 3 : 2);
    groups.back().splitTypes = elementsOf(prefix + "ragged_split_types", given);
    for (auto [key, element] : llvm::zip(given, elementsOf(prefix + "ragged_value_types", given))) {
      SmallVector<Type> own(groups.back().numResults, integers(kOpen));
      own.front() = RankedTensorType::get(kOpen, element);
      add(key, isList ? "ragged_list" : "ragged", own);
    }
  }

  /// The defaults are the node's inputs from `firstDefault` on.
  void addDense(const Keys &given, const std::string &shapesName, size_t firstDefault) {
    beginGroup(1);
    for (auto [index, key] : llvm::enumerate(given)) {
      Expr fallback = node.input(firstDefault + index);
      SmallVector<int64_t> shape = shapeOf(shapesName, index);
      bool isPadded = !shape.empty() && shape.front() == kOpen;
      if (isPadded || !fallback.type().hasStaticShape() || fallback.type().getNumElements() > 0) {
        defaulted.push_back(std::ssize(keys));
        defaults.push_back(fallback);
      }
      add(key, isPadded ? "padded" : "dense", batched(shape, fallback.element()));
    }
  }

  void addDenseLists(const Keys &given, const Keys &optional, bool givesLengths) {
    beginGroup(2);
    groups.back().numOutputs = givesLengths ? 2 : 1;
    for (auto [index, key, element] :
         llvm::enumerate(given, elementsOf("feature_list_dense_types", given))) {
      SmallVector<int64_t> shape = shapeOf("feature_list_dense_shapes", index);
      shape.insert(shape.begin(), kOpen);
      add(key, llvm::is_contained(optional, key) ? "padded_list" : "dense_list",
          {batched(shape, element), batched({}, node.builder.getI64Type())});
    }
  }

  void emit() {
    ExprBuilder &builder = node.builder;
    auto op =
        builder.emit<ParseExampleOp>(types, records, defaults, builder.getStrArrayAttr(keys),
                                     builder.getStrArrayAttr(forms), defaulted, readsSequences);
    for (const Group &group : groups) {
      for (size_t part = 0; part < group.numOutputs; ++part) {
        for (size_t f = 0; f < group.numFeatures; ++f) {
          Expr result = builder(op.getResult(group.firstResult + (f * group.numResults) + part));
          node.output(part > 0 && !group.splitTypes.empty() ? result.to(group.splitTypes[f])
                                                            : result);
        }
      }
    }
  }

private:
  static constexpr int64_t kOpen = ShapedType::kDynamic;

  struct Group {
    size_t firstResult, numResults, numOutputs, numFeatures = 0;
    SmallVector<Type> splitTypes;
  };

  void beginGroup(size_t numResults) { groups.push_back({types.size(), numResults, numResults}); }

  void add(StringRef key, StringRef form, ArrayRef<Type> own) {
    keys.push_back(key);
    forms.push_back(form);
    llvm::append_range(types, own);
    ++groups.back().numFeatures;
  }

  Type integers(ArrayRef<int64_t> shape) const {
    return RankedTensorType::get(shape, node.builder.getI64Type());
  }

  Type batched(SmallVector<int64_t> shape, Type element) const {
    ArrayRef<int64_t> batch = records.type().getShape();
    shape.insert(shape.begin(), batch.begin(), batch.end());
    return RankedTensorType::get(shape, element);
  }

  SmallVector<Type> elementsOf(const std::string &name, const Keys &given) const {
    SmallVector<Type> elements;
    if (const tf::AttrValue *listed = node.node.attribute(name))
      for (int type : listed->list().type())
        elements.push_back(
            fromElementType(node.builder.getContext(),
                            node.orFail(decodeElementType(static_cast<tf::DataType>(type)))));
    if (elements.size() != given.size())
      node.builder.fail("it has ", given.size(), " keys, but '", name, "' has ", elements.size());
    return elements;
  }

  SmallVector<int64_t> shapeOf(const std::string &name, size_t index) const {
    const auto &shapes = node.attribute(name).list().shape();
    std::optional<Shape> dims = std::cmp_less(index, shapes.size())
                                    ? decodeShape(shapes[static_cast<int>(index)])
                                    : std::nullopt;
    if (!dims)
      node.builder.fail("'", name, "' gives no shape for feature ", index);
    return llvm::to_vector(
        fromTensorType(node.builder.getContext(), {ElementType::I64, *dims}).getShape());
  }

  NodeContext &node;
  const Expr records;
  const bool readsSequences;
  Keys keys, forms;
  SmallVector<Type> types;
  SmallVector<Value> defaults;
  SmallVector<int64_t> defaulted;
  SmallVector<Group> groups;
};

Keys keysInAttribute(NodeContext &node, const std::string &name) {
  const tf::AttrValue *listed = node.node.attribute(name);
  return listed ? Keys(listed->list().s().begin(), listed->list().s().end()) : Keys();
}

/// Takes as many inputs from `next` on as the attribute `count` says, each of which is one key.
Keys keysInInputs(NodeContext &node, size_t &next, const std::string &count) {
  Keys keys;
  for (int64_t i = 0; i < node.integer(count); ++i)
    llvm::append_range(keys, node.constantTexts(next++));
  return keys;
}

void convertParseExampleV1(NodeContext &node) {
  FeatureGroups features(node, /*readsSequences=*/false);
  size_t next = 2;
  features.addSparse(keysInInputs(node, next, "Nsparse"), "sparse_types");
  Keys dense = keysInInputs(node, next, "Ndense");
  features.addDense(dense, "dense_shapes", next);
  features.emit();
}

void convertParseExampleV2(NodeContext &node) {
  FeatureGroups features(node, /*readsSequences=*/false);
  features.addSparse(node.constantTexts(2), "sparse_types");
  features.addDense(node.constantTexts(3), "dense_shapes", 5);
  features.addRagged(node.constantTexts(4), "");
  features.emit();
}

void convertParseSingleExample(NodeContext &node) {
  FeatureGroups features(node, /*readsSequences=*/false);
  features.addSparse(keysInAttribute(node, "sparse_keys"), "sparse_types");
  features.addDense(keysInAttribute(node, "dense_keys"), "dense_shapes", 1);
  features.emit();
}

void convertParseSequenceExample(NodeContext &node) {
  FeatureGroups features(node, /*readsSequences=*/true);
  features.addSparse(keysInAttribute(node, "context_sparse_keys"), "context_sparse_types");
  features.addDense(keysInAttribute(node, "context_dense_keys"), "context_dense_shapes", 2);
  features.addSparse(keysInAttribute(node, "feature_list_sparse_keys"), "feature_list_sparse_types",
                     /*isList=*/true);
  features.addDenseLists(keysInAttribute(node, "feature_list_dense_keys"),
                         keysInAttribute(node, "feature_list_dense_missing_assumed_empty"),
                         /*givesLengths=*/true);
  features.emit();
}

void convertParseSequenceExampleV2(NodeContext &node) {
  FeatureGroups features(node, /*readsSequences=*/true);
  features.addSparse(node.constantTexts(2), "context_sparse_types");
  features.addDense(node.constantTexts(3), "context_dense_shapes", 9);
  features.addRagged(node.constantTexts(4), "context_");
  features.addSparse(node.constantTexts(5), "feature_list_sparse_types", /*isList=*/true);
  Keys lists = node.constantTexts(6), optional;
  for (auto [key, mayBeAbsent] : llvm::zip(lists, node.constants(8)))
    if (mayBeAbsent != 0)
      optional.push_back(key);
  features.addDenseLists(lists, optional, /*givesLengths=*/true);
  features.addRagged(node.constantTexts(7), "feature_list_", /*isList=*/true);
  features.emit();
}

void convertParseSingleSequenceExample(NodeContext &node) {
  FeatureGroups features(node, /*readsSequences=*/true);
  size_t next = 2;
  features.addSparse(keysInInputs(node, next, "Ncontext_sparse"), "context_sparse_types");
  Keys dense = keysInInputs(node, next, "Ncontext_dense");
  Keys sparseLists = keysInInputs(node, next, "Nfeature_list_sparse");
  Keys denseLists = keysInInputs(node, next, "Nfeature_list_dense");
  features.addDense(dense, "context_dense_shapes", next);
  features.addSparse(sparseLists, "feature_list_sparse_types", /*isList=*/true);
  features.addDenseLists(denseLists, node.constantTexts(1), /*givesLengths=*/false);
  features.emit();
}

} // namespace

void addExampleOps(ConverterTable &table) {
  table.add("ParseExample", convertParseExampleV1);
  table.add("ParseExampleV2", convertParseExampleV2);
  table.add("ParseSingleExample", convertParseSingleExample);
  table.add("ParseSequenceExample", convertParseSequenceExample);
  table.add("ParseSequenceExampleV2", convertParseSequenceExampleV2);
  table.add("ParseSingleSequenceExample", convertParseSingleSequenceExample);
}

} // namespace dtf::import::tensorflow
