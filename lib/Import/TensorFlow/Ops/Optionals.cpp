// An optional is a list of its tensors, which is empty if it has no value.
//
// `cond` wraps what its gradient needs in optionals. Each side fills the same ones with tensors of
// its own, whatever their types, and reads them only on that side.

#include "Items.h"

#include "../GraphImporter.h"
#include "../Protos.h"

using namespace mlir;

namespace dtf::import::tensorflow {

static std::string sideOf(const NodeContext &node) {
  const Guard &guard = node.control.guard;
  if (!node.importer.role.empty() || guard.empty())
    return node.importer.role;
  return guard.back().holds ? "then" : "else";
}

static void convertOptionalFromValue(NodeContext &node) {
  Contents &form = newContents(node, "form");
  form.side = sideOf(node);
  form.fields.resize(node.numInputs());
  Filling filling;
  Expr list = newList(node.builder);
  for (auto [index, field] : llvm::enumerate(form.fields)) {
    field = &newContents(node, std::to_string(index));
    Expr item = putInput(node, *field, index);
    list = appended(list, item);
    const Flow &given = node.flow(index);
    filling.tensors.push_back({.value = item,
                               .sumsTo = given.sumsTo,
                               .contents = given.contents,
                               .fillings = given.fillings});
  }
  node.builder.contents.widen(newContents(node), {.forms = {&form}});
  outputList(node, newContents(node), list);
  node.outputs.back().fillings = {filling};
}

namespace {

/// What an `OptionalGetValue` says of one of its outputs.
struct WantedField {
  Type element;
  /// Null for an unknown rank.
  RankedTensorType type;

  bool isVariant() const { return isa<BoxType>(element); }
  bool admits(const Contents *field) const {
    return field->written && field->written.getElementType() == element &&
           (!type || mayBeEqual(type, field->written));
  }
};

} // namespace

static SmallVector<WantedField> wantedFieldsOf(NodeContext &node) {
  MLIRContext *context = node.builder.getContext();
  const tf::AttrValue *shapes = node.node.attribute("output_shapes");
  SmallVector<WantedField> wanted;
  for (int type : node.attribute("output_types").list().type()) {
    if (type == tf::DT_VARIANT) {
      wanted.push_back({listType(context).getElementType(), listType(context)});
      continue;
    }
    ElementType element = node.orFail(decodeElementType(static_cast<tf::DataType>(type)));
    auto index = static_cast<int>(wanted.size());
    std::optional<Shape> dims = shapes && index < shapes->list().shape_size()
                                    ? decodeShape(shapes->list().shape(index))
                                    : std::nullopt;
    wanted.push_back({fromElementType(context, element),
                      dims ? fromTensorType(context, {element, *dims}) : nullptr});
  }
  return wanted;
}

/// The forms that the node may meet. Where the types that it asks for do not tell them apart, its
/// side does. That choice decides only a type, which the run checks.
static SmallVector<Contents *> formsReadBy(NodeContext &node, ArrayRef<WantedField> wanted) {
  SmallVector<Contents *> fitting =
      llvm::filter_to_vector(contentsOf(node, 0).forms, [&](Contents *form) {
        for (Contents *field : form->fields)
          field->wasRead = true;
        return llvm::equal(wanted, form->fields, std::mem_fn(&WantedField::admits));
      });
  auto hasCommonTypes = [&](Contents *form) {
    return llvm::equal(form->fields, fitting.front()->fields, [](Contents *one, Contents *other) {
      return static_cast<bool>(commonType(one->written, other->written));
    });
  };
  if (llvm::none_of(wanted, std::mem_fn(&WantedField::isVariant)) &&
      llvm::all_of(fitting, hasCommonTypes))
    return fitting;
  SmallVector<Contents *> own =
      llvm::filter_to_vector(fitting, [&](Contents *form) { return form->side == sideOf(node); });
  return own.empty() ? fitting : own;
}

static void convertOptionalGetValue(NodeContext &node) {
  SmallVector<WantedField> wanted = wantedFieldsOf(node);
  // Under the predicate that it was filled under, the list is not needed, and is pruned.
  for (const Filling &filling : node.flow(0).fillings) {
    if (filling.tensors.size() == wanted.size() && node.builder.implies(filling.guard)) {
      node.outputs.assign(filling.tensors.begin(), filling.tensors.end());
      return;
    }
  }

  Contents &optional = contentsOf(node, 0);
  optional.wasRead = true;
  Expr list = node.input(0);
  SmallVector<Contents *> forms = formsReadBy(node, wanted);
  if (forms.empty())
    node.check(node.builder.integer(0, node.builder.getI1Type()),
               "the optional has no value of the types that are asked for");
  for (auto [index, field] : llvm::enumerate(wanted)) {
    Contents held{.declared = field.type, .hasBlanks = optional.hasBlanks};
    for (Contents *form : forms)
      node.builder.contents.widen(held, *form->fields[index]);
    if (field.isVariant() && !held.inner)
      held.inner = &newContents(node, std::to_string(index));
    outputItem(node, held,
               node.builder.typed<ItemOp>(itemTypeOf(node, held), list,
                                          node.builder.integer(static_cast<int64_t>(index)),
                                          Value()));
  }
}

void addOptionalOps(ConverterTable &table) {
  table.add("OptionalNone",
            [](NodeContext &node) { outputList(node, newContents(node), newList(node.builder)); });
  table.add("OptionalFromValue", convertOptionalFromValue);
  table.add("OptionalGetValue", convertOptionalGetValue);
  table.add("OptionalHasValue", [](NodeContext &node) {
    contentsOf(node, 0);
    node.output(node.input(0).dim(0).compare(Comparison::Greater, 0));
  });
}

} // namespace dtf::import::tensorflow
