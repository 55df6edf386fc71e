// The custom directives of the dialect's assembly formats.

#ifndef DTF_DIALECT_SYNTAX_H
#define DTF_DIALECT_SYNTAX_H

#include "dtf/Dialect/Dialect.h"

namespace dtf {

/// A device name in quotes.
mlir::ParseResult parseDevice(mlir::AsmParser &parser, DeviceAttr &device);
void printDevice(mlir::AsmPrinter &printer, DeviceAttr device);
inline void printDevice(mlir::AsmPrinter &printer, mlir::Operation *, DeviceAttr device) {
  printDevice(printer, device);
}

/// `on "device" with "group" {other attributes}`, each part optional.
mlir::ParseResult parsePlacement(mlir::OpAsmParser &parser, mlir::NamedAttrList &attributes);
void printPlacement(mlir::OpAsmPrinter &printer, mlir::Operation *op, mlir::DictionaryAttr);

/// One type if the operands and the result all have it, and a function type if not.
mlir::ParseResult parseSignatureOf(mlir::OpAsmParser &parser, llvm::ArrayRef<mlir::Type *> types);
void printSignatureOf(mlir::OpAsmPrinter &printer, llvm::ArrayRef<mlir::Type> types);

template <typename... Types>
mlir::ParseResult parseSignature(mlir::OpAsmParser &parser, Types &...types) {
  return parseSignatureOf(parser, {&types...});
}

template <typename... Types>
void printSignature(mlir::OpAsmPrinter &printer, mlir::Operation *, Types... types) {
  printSignatureOf(printer, {types...});
}

/// The parts of a window that differ from their defaults.
mlir::ParseResult parseWindow(mlir::AsmParser &parser, WindowAttr &window);
void printWindow(mlir::AsmPrinter &printer, mlir::Operation *, WindowAttr window);

/// `times %scale plus %bias onto %residual`, where only the bias is required.
mlir::ParseResult parseTerms(mlir::OpAsmParser &parser, mlir::OpAsmParser::UnresolvedOperand &bias,
                             llvm::SmallVectorImpl<mlir::OpAsmParser::UnresolvedOperand> &terms,
                             mlir::UnitAttr &hasResidual);
void printTerms(mlir::OpAsmPrinter &printer, mlir::Operation *, mlir::Value bias,
                mlir::ValueRange terms, mlir::UnitAttr hasResidual);

/// `part(%start, %whole) key %key`, each half optional.
mlir::ParseResult
parsePosition(mlir::OpAsmParser &parser,
              llvm::SmallVectorImpl<mlir::OpAsmParser::UnresolvedOperand> &position,
              llvm::SmallVectorImpl<mlir::Type> &types);
void printPosition(mlir::OpAsmPrinter &printer, mlir::Operation *op, mlir::ValueRange,
                   mlir::TypeRange);

/// A list's type, and then its item's if that does not follow.
mlir::ParseResult parseListAndItem(mlir::OpAsmParser &parser, mlir::Type &list, mlir::Type &item);
void printListAndItem(mlir::OpAsmPrinter &printer, mlir::Operation *, mlir::Type list,
                      mlir::Type item);

/// The features of a `dtf.parse_example`, as in `[dense "label" else %zero, sparse "ids"]`.
mlir::ParseResult
parseFeatures(mlir::OpAsmParser &parser, mlir::ArrayAttr &forms, mlir::ArrayAttr &keys,
              llvm::SmallVectorImpl<mlir::OpAsmParser::UnresolvedOperand> &defaults,
              mlir::DenseI64ArrayAttr &defaulted);
void printFeatures(mlir::OpAsmPrinter &printer, mlir::Operation *, mlir::ArrayAttr forms,
                   mlir::ArrayAttr keys, mlir::ValueRange defaults,
                   mlir::DenseI64ArrayAttr defaulted);

/// Any number of types, in parentheses.
mlir::ParseResult parseTypeList(mlir::OpAsmParser &parser,
                                llvm::SmallVectorImpl<mlir::Type> &types);
void printTypeList(mlir::OpAsmPrinter &printer, mlir::Operation *, mlir::TypeRange types);

/// A variable's type, written as the type that it holds.
mlir::ParseResult parseHeld(mlir::OpAsmParser &parser, mlir::Type &variable);
void printHeld(mlir::OpAsmPrinter &printer, mlir::Operation *, VariableType variable);

/// The held type, and then the value's if it differs.
mlir::ParseResult parseHeldAndValue(mlir::OpAsmParser &parser, mlir::Type &variable,
                                    mlir::Type &value);
void printHeldAndValue(mlir::OpAsmPrinter &printer, mlir::Operation *, VariableType variable,
                       mlir::Type value);

/// The held types of several variables, from which follow those of the parts that are updated.
mlir::ParseResult parseAllHeld(mlir::OpAsmParser &parser,
                               llvm::SmallVectorImpl<mlir::Type> &variables,
                               llvm::SmallVectorImpl<mlir::Type> &parts, mlir::Type rows);
void printAllHeld(mlir::OpAsmPrinter &printer, mlir::Operation *, mlir::TypeRange variables,
                  mlir::TypeRange, mlir::Type);

} // namespace dtf

#endif // DTF_DIALECT_SYNTAX_H
