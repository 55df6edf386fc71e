#include "dtf/Compiler/SourceNames.h"

#include "dtf/Dialect/Annotations.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace dtf {

/// The name in `%name`; empty for a number.
static StringRef nameAtStartOf(StringRef text) {
  if (!text.consume_front("%") || text.empty() || llvm::isDigit(text.front()))
    return "";
  return text.take_while([](char c) { return llvm::isAlnum(c) || StringRef("_.$-").contains(c); });
}

void attachSourceNames(ModuleOp module, StringRef source) {
  SmallVector<StringRef> lines;
  source.split(lines, '\n');
  // The parser keeps no names, but an op's location is just after its results, and an argument's
  // is at its name.
  auto named = [&](Location location, bool isArgument) -> Location {
    auto position = dyn_cast<FileLineColLoc>(location);
    if (!position || position.getLine() == 0 || position.getLine() > lines.size() ||
        position.getColumn() == 0)
      return location;
    StringRef line = lines[position.getLine() - 1];
    StringRef name = nameAtStartOf(isArgument ? line.substr(position.getColumn() - 1)
                                              : line.take_front(position.getColumn() - 1).ltrim());
    return name.empty() ? location
                        : NameLoc::get(StringAttr::get(module.getContext(), name), location);
  };
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isExternal() || !function.getOps<OriginOp>().empty() || deviceOf(function))
      continue;
    for (BlockArgument argument : function.getArguments())
      argument.setLoc(named(argument.getLoc(), /*isArgument=*/true));
    function.walk([&](Operation *op) {
      if (op->getNumResults() > 0)
        op->setLoc(named(op->getLoc(), /*isArgument=*/false));
    });
    auto end = dyn_cast<func::ReturnOp>(function.front().back());
    if (!function.isPublic() || !end)
      continue;
    // Setting them one by one would copy all the others each time.
    auto withName = [&](DictionaryAttr given, const std::string &name) {
      NamedAttrList attributes(given);
      if (!name.empty() && !attributes.get(kNameAttr))
        attributes.set(kNameAttr, StringAttr::get(module.getContext(), name));
      return attributes.getDictionary(module.getContext());
    };
    function.setAllArgAttrs(
        llvm::map_to_vector(llvm::seq(function.getNumArguments()), [&](unsigned index) {
          return withName(function.getArgAttrDict(index), feedName(function, index));
        }));
    function.setAllResultAttrs(
        llvm::map_to_vector(llvm::seq(end.getNumOperands()), [&](unsigned index) {
          auto member = dyn_cast<OpResult>(end.getOperand(index));
          std::string name = nameIn(end.getOperand(index).getLoc()).str();
          if (!name.empty() && member && member.getResultNumber() > 0)
            name += strCat(":", member.getResultNumber());
          return withName(function.getResultAttrDict(index), name);
        }));
  }
}

} // namespace dtf
