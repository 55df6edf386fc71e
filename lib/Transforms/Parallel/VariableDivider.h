#ifndef DTF_TRANSFORMS_PARALLEL_VARIABLEDIVIDER_H
#define DTF_TRANSFORMS_PARALLEL_VARIABLEDIVIDER_H

#include "Divider.h"

namespace dtf::parallel {

/// The variables to split, by key.
using SplitVariables = llvm::StringMap<Layout>;

/// What a variable's piece is called, after the whole's name or key.
inline std::string nameOfPiece(llvm::StringRef whole, unsigned piece) {
  return strCat(whole.str(), "/part_", piece);
}

/// Replaces variables by one on each of some devices, and their accesses by those of the pieces.
/// It also splits the constants that have a layout.
class VariableDivider : public Divider {
public:
  VariableDivider(mlir::func::FuncOp entry, Layouts &layouts, const SplitVariables &variables,
                  llvm::ArrayRef<DeviceAttr> devices);

  /// Tells the layouts what reads give and writes want. Fails on any other use of a variable.
  mlir::LogicalResult seedLayouts();

  using Divider::typeOfPiece;
  /// The piece's device, or its task's CPU for what a GPU cannot hold.
  DeviceAttr homeOf(mlir::Type element, unsigned piece) const;

private:
  /// Which of some indices are a piece's, and what they are within it.
  struct Route {
    Expr positions, indices;
  };
  using Routes = llvm::SmallVector<Route, 4>;

  Site siteOf(mlir::Operation *op, unsigned piece) override;
  void visitWhole(mlir::Operation *op) override;

  std::optional<Layout> layoutOfVariable(mlir::Value handle) const;
  mlir::LogicalResult seedUpdate(UpdateOp update, Layout layout);

  void declare(VariableOp op, Layout layout);
  void splitConstant(ConstantOp op, Layout layout);
  void divideAccess(mlir::Operation *op, Layout layout);
  mlir::Operation *buildAccess(mlir::Operation *op, Layout layout, unsigned piece,
                               const Route *route);
  void divideGather(GatherOp op);

  /// These build at the builder's site, which should be the one that has the indices.
  Routes route(mlir::Value indices, mlir::RankedTensorType table, Layout layout);
  /// Puts what the pieces gave for their routes into the order of the indices.
  Expr stitch(const Routes &routes, const Pieces &values, int64_t axis);
  Site siteOfSource(mlir::Value value) const;

  const SplitVariables &variables;
  const llvm::SmallVector<DeviceAttr> devices;
  llvm::DenseMap<mlir::Value, Pieces> handles;
};

} // namespace dtf::parallel

#endif // DTF_TRANSFORMS_PARALLEL_VARIABLEDIVIDER_H
