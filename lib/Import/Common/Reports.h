// What every front end tells the user in the same words.

#ifndef DTF_IMPORT_COMMON_REPORTS_H
#define DTF_IMPORT_COMMON_REPORTS_H

#include "mlir/IR/Location.h"
#include "llvm/ADT/MapVector.h"

namespace dtf::import {

using Lines = std::vector<std::string>;

/// One part of an inspection. A long list is cut.
std::string section(llvm::StringRef title, const Lines &lines);
/// A line that says how many nodes have something in common, such as a device, and names the first.
std::string countNodes(llvm::StringRef common, size_t count, llvm::StringRef first);

/// The ops that a front end cannot convert, so that the user hears of all at once.
class UnsupportedOps {
public:
  /// `function` is empty for a node of the main graph. The texts must outlive this.
  void add(llvm::StringRef op, llvm::StringRef node, llvm::StringRef function = "") {
    users[op].push_back({node, function});
  }
  bool empty() const { return users.empty(); }

  /// Emits one error for each op.
  void emit(mlir::Location location) const;
  /// Their part of an inspection.
  std::string describe() const;

private:
  struct User {
    llvm::StringRef node, function;
  };
  llvm::MapVector<llvm::StringRef, std::vector<User>> users;
};

} // namespace dtf::import

#endif // DTF_IMPORT_COMMON_REPORTS_H
