// What the converters of lists, tensor arrays, stacks and optionals share.

#ifndef DTF_IMPORT_TENSORFLOW_OPS_ITEMS_H
#define DTF_IMPORT_TENSORFLOW_OPS_ITEMS_H

#include "../Converter.h"

namespace dtf::import::tensorflow {

/// The contents of the list or the array that the node makes, or of one of its parts.
Contents &newContents(NodeContext &node, llvm::StringRef part = "");
Contents &contentsOf(NodeContext &node, size_t input);
/// Notes input `index` as an item, and returns it.
Expr putInput(NodeContext &node, Contents &contents, size_t index);
/// The type of an item; `fallback`, which may be null, serves if nothing was put in.
mlir::RankedTensorType itemTypeOf(NodeContext &node, Contents &contents,
                                  mlir::RankedTensorType fallback = {});
/// Outputs an item, with all that is known of it.
void outputItem(NodeContext &node, Contents &contents, Expr item);
void outputList(NodeContext &node, Contents &contents, Expr list);

/// Null `length` is 0.
Expr newList(ExprBuilder &builder, Expr length = {});
Expr appended(Expr list, Expr item);
/// An unset item is zeros of the type, and of `shape` where that is not null.
Expr itemOrZeros(Expr list, Expr index, mlir::RankedTensorType type, Expr shape = {});
Expr stacked(Expr list, mlir::RankedTensorType item, Expr shape = {});
/// A shape for those two with which the zeros are like the items that are set. If there are none,
/// or if they differ, the step fails.
Expr shapeOfOthers(ExprBuilder &builder, mlir::RankedTensorType item);
/// One item, or all of them stacked. An unset one fails the step.
Expr writtenItem(Expr list, Expr index, mlir::RankedTensorType type);
Expr writtenItems(Expr list, mlir::RankedTensorType item);
/// A list of a tensor's rows, which are noted as items.
Expr unstacked(NodeContext &node, Contents &contents, Expr rows);
/// Outputs the items joined along their first axis, and their sizes along it.
/// `partAt` gives the item of an index.
void outputJoined(NodeContext &node, Expr list, mlir::RankedTensorType item,
                  llvm::function_ref<Expr(Expr)> partAt);
/// A list of consecutive parts of `rows`, which are noted as items.
Expr splitRows(NodeContext &node, Contents &contents, Expr rows, Expr lengths);

/// `AddN` and `ZerosLike`, for lists and optionals.
void addLists(NodeContext &node);
void zeroList(NodeContext &node);

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_OPS_ITEMS_H
