#include "OpHelpers.h"
#include "Syntax.h"

#include "dtf/Support/FeatureForm.h"

using namespace mlir;

namespace dtf {

ParseResult parseFeatures(OpAsmParser &parser, ArrayAttr &forms, ArrayAttr &keys,
                          SmallVectorImpl<OpAsmParser::UnresolvedOperand> &defaults,
                          DenseI64ArrayAttr &defaulted) {
  Builder &builder = parser.getBuilder();
  SmallVector<Attribute> formList, keyList;
  SmallVector<int64_t> indices;
  auto parseOne = [&]() -> ParseResult {
    StringRef form;
    std::string key;
    if (parser.parseKeyword(&form) || parser.parseString(&key))
      return failure();
    formList.push_back(builder.getStringAttr(form));
    keyList.push_back(builder.getStringAttr(key));
    if (failed(parser.parseOptionalKeyword("else")))
      return success();
    indices.push_back(std::ssize(keyList) - 1);
    return parser.parseOperand(defaults.emplace_back());
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseOne))
    return failure();
  forms = builder.getArrayAttr(formList);
  keys = builder.getArrayAttr(keyList);
  defaulted = builder.getDenseI64ArrayAttr(indices);
  return success();
}

void printFeatures(OpAsmPrinter &printer, Operation *, ArrayAttr forms, ArrayAttr keys,
                   ValueRange defaults, DenseI64ArrayAttr defaulted) {
  ArrayRef<int64_t> indices = defaulted ? defaulted.asArrayRef() : ArrayRef<int64_t>();
  printer << '[';
  llvm::interleaveComma(llvm::seq<int64_t>(std::ssize(keys)), printer, [&](int64_t f) {
    printer << cast<StringAttr>(forms[f]).getValue() << ' ' << keys[f];
    if (const int64_t *found = llvm::find(indices, f); found != indices.end())
      printer << " else " << defaults[found - indices.begin()];
  });
  printer << ']';
}

/// The most general types of a feature's results. The shape of an item is taken from `values`.
static SmallVector<Type> resultTypesOf(const FeatureForm &form, ArrayRef<int64_t> batch,
                                       RankedTensorType values) {
  using enum FeatureForm::Layout;
  constexpr int64_t open = ShapedType::kDynamic;
  auto integers = [&](ArrayRef<int64_t> shape) -> Type {
    return RankedTensorType::get(shape, IntegerType::get(values.getContext(), 64));
  };
  if (form.layout == Sparse) {
    int64_t rank = std::ssize(batch) + (form.isList ? 2 : 1);
    return {integers({open, rank}), values.clone(open), integers(rank)};
  }
  SmallVector<Type> types(form.numResults, integers(form.layout == Ragged ? open : batch));
  SmallVector<int64_t> shape(form.layout == Ragged ? ArrayRef<int64_t>() : batch);
  if (form.isList || form.layout != Dense)
    shape.push_back(open);
  if (form.layout != Ragged && values.getRank() > std::ssize(shape))
    llvm::append_range(shape, values.getShape().drop_front(shape.size()));
  types.front() = values.clone(shape);
  return types;
}

static LogicalResult verifyFeature(ParseExampleOp op, const FeatureForm &form, Attribute key,
                                   TypeRange types, Value fallback) {
  auto error = [&] { return op.emitOpError() << "feature " << key << " "; };
  if (form.isList && !op.getSequences())
    return error() << "is a list, which only `sequences` have";
  ArrayRef<int64_t> batch = typeOf(op.getRecords()).getShape();
  auto values = cast<RankedTensorType>(types[form.valuesIndex()]);
  for (auto [actual, wanted] : llvm::zip(types, resultTypesOf(form, batch, values)))
    if (!mayBeEqual(actual, wanted))
      return error() << "gives " << wanted << ", but its result is " << actual;
  bool hasLength = form.isList || form.layout != FeatureForm::Layout::Dense;
  if (form.layout <= FeatureForm::Layout::Padded &&
      ShapedType::isDynamicShape(values.getShape().drop_front(batch.size() + (hasLength ? 1 : 0))))
    return error() << "needs a static shape for its items, but its result is " << values;
  if (fallback && !form.takesDefault())
    return error() << "is " << form.name << ", and so cannot have a default";
  if (fallback && getElementTypeOrSelf(fallback) != values.getElementType())
    return error() << "holds " << values.getElementType() << ", but its default is "
                   << fallback.getType();
  return success();
}

LogicalResult ParseExampleOp::verify() {
  ArrayRef<int64_t> defaulted = getDefaulted();
  if (getForms().size() != getKeys().size() || defaulted.size() != getDefaults().size() ||
      llvm::any_of(defaulted, [&](uint64_t f) { return f >= getKeys().size(); }))
    return emitOpError() << "needs a form for each key, and a key for each default";
  SmallVector<const FeatureForm *> forms;
  size_t numResults = 0;
  for (StringRef name : getForms().getAsValueRange<StringAttr>()) {
    if (!forms.emplace_back(FeatureForm::named(name)))
      return emitOpError() << "has no form '" << name << "'; the forms are "
                           << strJoin(llvm::map_to_vector(
                                  kFeatureForms, [](const auto &form) { return form.name; }));
    numResults += forms.back()->numResults;
  }
  if (numResults != getNumResults())
    return emitOpError() << "has " << getNumResults() << " results, but its features give "
                         << numResults;
  ValueRange rest = getValues();
  for (auto [f, form] : llvm::enumerate(forms)) {
    const int64_t *found = llvm::find(defaulted, static_cast<int64_t>(f));
    Value fallback = found == defaulted.end() ? Value() : getDefaults()[found - defaulted.begin()];
    if (failed(
            verifyFeature(*this, *form, getKeys()[f], rest.take_front(form->numResults), fallback)))
      return failure();
    rest = rest.drop_front(form->numResults);
  }
  return success();
}

SizeRule ParseExampleOp::getSizeRule(unsigned result, int64_t axis) {
  if (axis >= typeOf(getRecords()).getRank())
    return SizeRule::opaque();
  for (StringRef name : getForms().getAsValueRange<StringAttr>()) {
    const FeatureForm &form = *FeatureForm::named(name);
    if (result < form.numResults)
      return form.layout <= FeatureForm::Layout::Padded ? SizeRule::of(getRecords(), axis)
                                                        : SizeRule::opaque();
    result -= form.numResults;
  }
  return SizeRule::opaque();
}

LogicalResult ParseCsvOp::verify() {
  if (getDelimiter().size() != 1)
    return emitOpError() << "needs a delimiter of one byte, but has '" << getDelimiter() << "'";
  if (!getDefaults().empty() && getDefaults().size() != getNumResults())
    return emitOpError() << "has " << getDefaults().size() << " defaults for " << getNumResults()
                         << " results";
  ArrayRef<int64_t> columns = getColumns();
  if (!columns.empty() &&
      (columns.size() != getNumResults() || columns.front() < 0 ||
       std::ranges::adjacent_find(columns, std::greater_equal()) != columns.end()))
    return emitOpError() << "needs one column for each of its " << getNumResults()
                         << " results, in rising order, but has [" << columns << "]";
  for (auto [index, result] : llvm::enumerate(getValues())) {
    Type element = getElementTypeOrSelf(getDefaults().empty() ? result : getDefaults()[index]);
    if (Type wanted = typeOf(getRows()).clone(element); !mayBeEqual(result.getType(), wanted))
      return emitOpError() << "gives " << wanted << " as result " << index << ", not "
                           << result.getType();
  }
  return success();
}

LogicalResult DecodeRawOp::verify() {
  SmallVector<int64_t> shape(typeOf(getInput()).getShape());
  shape.push_back(ShapedType::kDynamic);
  if (Type wanted = getType().clone(shape); !mayBeEqual(getType(), wanted))
    return emitOpError() << "gives " << wanted << ", not " << getType();
  return success();
}

LogicalResult DecodeImageOp::verify() {
  if (getChannels() > 4 || getChannels() == 2)
    return emitOpError() << "gives 1, 3 or 4 channels, not " << getChannelsAttr().getInt();
  if (!llvm::is_contained({1, 2, 4, 8}, getRatio()))
    return emitOpError() << "shrinks by a ratio of 1, 2, 4 or 8, not " << getRatioAttr().getInt();
  return success();
}

} // namespace dtf
