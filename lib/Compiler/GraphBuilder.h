#ifndef DTF_COMPILER_GRAPHBUILDER_H
#define DTF_COMPILER_GRAPHBUILDER_H

#include "dtf/Support/Tensor.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"

namespace dtf {

/// Builds a module from names and pieces of text. dtf-c/Graph.h says what each call takes.
class GraphBuilder {
public:
  struct Op {
    llvm::StringRef kind, inputs, attributes, types, device;
  };

  GraphBuilder();

  Status beginEntry(llvm::StringRef name);
  Status addFeed(llvm::StringRef name, llvm::StringRef type);
  Status addConstant(llvm::StringRef name, const Tensor &value);
  Status addOp(llvm::StringRef name, const Op &given);
  Status addFetch(llvm::StringRef name);
  std::string text();

private:
  /// Once for all feeds and fetches, since each change copies the whole signature.
  void writeSignature();
  /// Fails unless the name is free in the entry, which it begins if there is none.
  Result<mlir::Location> locationFor(llvm::StringRef name);
  Result<mlir::Value> find(llvm::StringRef name) const;
  Result<llvm::SmallVector<mlir::Type>> parseTypes(llvm::StringRef text);
  Status setOperands(mlir::OperationState &state, llvm::StringRef inputs);
  Status setAttributes(mlir::OperationState &state, const Op &given);
  Status inferResult(mlir::OperationState &state);
  Status insert(llvm::StringRef name, const mlir::OperationState &state);
  /// What MLIR has just complained of.
  Status complaint() { return invalidArgument(std::exchange(said, "")); }

  mlir::MLIRContext context;
  std::string said;
  mlir::ScopedDiagnosticHandler handler;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  mlir::func::FuncOp entry;
  llvm::StringMap<llvm::SmallVector<mlir::Value, 2>> values;
  llvm::SmallVector<mlir::DictionaryAttr> feedNames, fetchNames;
};

} // namespace dtf

#endif // DTF_COMPILER_GRAPHBUILDER_H
