// Python functions, which run in the script that started their task.

#include "../FeedTypes.h"
#include "../GraphImporter.h"
#include "../UnknownRanks.h"

#include "dtf/Dialect/Tensors.h"

using namespace mlir;

namespace dtf::import::tensorflow {

/// A stateless function is an effect too, since it waits and may raise an exception.
static void convertPyFunc(NodeContext &node) {
  MLIRContext *context = node.builder.getContext();
  SmallVector<Type> elements, types;
  for (int given : node.attribute("Tout").list().type()) {
    ElementType element = node.orFail(decodeElementType(static_cast<tf::DataType>(given)));
    std::optional<Shape> shape =
        declaredShapeOf({&node.node, static_cast<int>(types.size())}, node.importer.state.producer);
    elements.push_back(fromElementType(context, element));
    types.push_back(shape ? fromTensorType(context, {element, *shape}) : unknownRankType(context));
  }
  SmallVector<Value> arguments = node.inputRange(0, node.numInputs());
  auto op = node.builder.emit<CallbackOp>(types, node.builder.getType<TokenType>(),
                                          node.text("token"), arguments, node.after());
  node.happened(op.getDone());
  for (auto [value, element] : llvm::zip(op.getValues(), elements))
    node.output(typeOf(value).getElementType() == element
                    ? Value(value)
                    : checkElementsOf(node.builder, value, element));
}

void addPythonOps(ConverterTable &table) {
  table.add("PyFunc PyFuncStateless EagerPyFunc", convertPyFunc);
}

} // namespace dtf::import::tensorflow
