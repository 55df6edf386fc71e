#include "Reports.h"

#include "dtf/Dialect/Diagnostics.h"

#include "dtf/Support/Text.h"

#include "mlir/IR/Diagnostics.h"

namespace dtf::import {

std::string section(llvm::StringRef title, const Lines &lines) {
  constexpr size_t maxLines = 200;
  return strCat(title.str(), ":",
                lines.empty() ? " none" : "\n  " + strJoin(lines, "\n  ", maxLines), "\n");
}

std::string countNodes(llvm::StringRef common, size_t count, llvm::StringRef first) {
  return strCat(common.str(), "  ", count, count == 1 ? " node: " : " nodes, such as ",
                first.str());
}

void UnsupportedOps::emit(mlir::Location location) const {
  for (const auto &[op, all] : users) {
    Lines names;
    for (const auto &[node, function] : all)
      names.push_back(
          ("'" + node + (function.empty() ? "" : "' in function '") + function + "'").str());
    emitStatus(location, unimplemented("the op ", std::string(op), " is not supported"))
        << "; it is used by " << all.size() << (all.size() == 1 ? " node: " : " nodes: ")
        << strJoin(names, ", ", 3);
  }
}

std::string UnsupportedOps::describe() const {
  Lines lines;
  for (const auto &[op, all] : users) {
    const auto &[node, function] = all.front();
    lines.push_back(
        countNodes(op, all.size(), (node + (function.empty() ? "" : " in ") + function).str()));
  }
  llvm::sort(lines);
  return section("Unsupported ops, which matter only to a run that needs them", lines);
}

} // namespace dtf::import
