#ifndef DTF_IMPORT_COMMON_LARGECONSTANTS_H
#define DTF_IMPORT_COMMON_LARGECONSTANTS_H

#include "dtf/Dialect/Dialect.h"
#include "dtf/Support/SourceFile.h"

namespace dtf::import {

/// Makes the values of constants whose numbers a file holds as they are in memory.
class LargeConstants {
public:
  /// `source` must outlive it.
  explicit LargeConstants(const SourceFile &source) : source(source) {}

  /// A parameter, unless the source is in memory or the numbers are all alike. They must be within
  /// the file, and are read once however often a loop or a call asks for them.
  Result<mlir::ElementsAttr> at(uint64_t offset, mlir::RankedTensorType type);

private:
  Result<mlir::ElementsAttr> read(uint64_t offset, mlir::RankedTensorType type) const;

  const SourceFile &source;
  llvm::DenseMap<std::pair<uint64_t, mlir::Type>, mlir::ElementsAttr> known;
};

} // namespace dtf::import

#endif // DTF_IMPORT_COMMON_LARGECONSTANTS_H
