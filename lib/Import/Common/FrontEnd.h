#ifndef DTF_IMPORT_COMMON_FRONTEND_H
#define DTF_IMPORT_COMMON_FRONTEND_H

#include "dtf/Import/Import.h"

namespace dtf::import {

/// Reads one framework's files. Import.cpp lists all of them.
class FrontEnd {
public:
  virtual ~FrontEnd() = default;

  /// Whether the file is meant for it, even if it is damaged. It looks only at the first bytes.
  virtual bool recognizes(const SourceFile &source) const = 0;
  virtual Result<std::string> inspect(const SourceFile &source) const = 0;
  /// Adds the entries to `module`. It returns what is wrong with the file or the request. What is
  /// wrong with a node it emits there, and then throws `InvalidOp`.
  virtual Status importInto(mlir::ModuleOp module, const SourceFile &source,
                            const ImportRequest &request) const = 0;
};

} // namespace dtf::import

#endif // DTF_IMPORT_COMMON_FRONTEND_H
