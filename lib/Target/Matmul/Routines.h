// The register tiles and packing routines that dtf/Support/Tiles.h describes.

#ifndef DTF_TARGET_MATMUL_ROUTINES_H
#define DTF_TARGET_MATMUL_ROUTINES_H

#include "dtf/Support/ElementType.h"
#include "dtf/Support/Tiles.h"

#include "mlir/IR/BuiltinOps.h"

namespace dtf::matmul {

/// A function that is to be written at the end of `module`.
struct Routine {
  mlir::ModuleOp module;
  std::string name;
  InstructionSet set;
  ElementType type;
  tiles::Word word;
};

void emitTile(const Routine &routine, int rows, int vectors);
void emitPack(const Routine &routine);
void emitPackTransposed(const Routine &routine);

} // namespace dtf::matmul

#endif // DTF_TARGET_MATMUL_ROUTINES_H
