// The custom directives of the ops of input pipelines.

#ifndef DTF_DIALECT_DATASETSYNTAX_H
#define DTF_DIALECT_DATASETSYNTAX_H

#include "dtf/Dialect/Dialect.h"

namespace dtf {

/// A stage's settings, as `Dtf_StageOp` explains `names`. One that is an operand is `kDynamic` in
/// `settings`.
mlir::ParseResult
parseSettings(mlir::OpAsmParser &parser,
              llvm::SmallVectorImpl<mlir::OpAsmParser::UnresolvedOperand> &dynamic,
              mlir::DenseI64ArrayAttr &settings, llvm::StringRef names);
void printSettings(mlir::OpAsmPrinter &printer, mlir::Operation *, mlir::OperandRange dynamic,
                   mlir::DenseI64ArrayAttr settings, llvm::StringRef names);

/// The keyword, as a directive, since only then can `NextTypes` refer to it.
mlir::ParseResult parseOrNone(mlir::OpAsmParser &parser, mlir::UnitAttr &orNone);
void printOrNone(mlir::OpAsmPrinter &printer, mlir::Operation *, mlir::UnitAttr orNone);

/// An iterator's type, and then those of the values if they do not follow from it.
mlir::ParseResult parseNextTypes(mlir::OpAsmParser &parser, mlir::UnitAttr orNone,
                                 mlir::Type &iterator, llvm::SmallVectorImpl<mlir::Type> &values);
void printNextTypes(mlir::OpAsmPrinter &printer, mlir::Operation *, mlir::UnitAttr orNone,
                    mlir::Type iterator, mlir::TypeRange values);

/// What `dtf.data.next` gives.
llvm::SmallVector<mlir::Type> nextTypesOf(mlir::Type iterator, bool orNone);

} // namespace dtf

#endif // DTF_DIALECT_DATASETSYNTAX_H
