#include "Trainers.h"

#include "dtf/Dialect/Annotations.h"
#include "dtf/Support/Training.h"

#include <set>

using namespace mlir;

namespace dtf {
namespace {

/// What an entry does with variables, in itself and in all that it calls.
struct Conduct {
  Conduct(func::FuncOp entry, SymbolTable &symbols) {
    SetVector<Operation *> functions;
    functions.insert(entry);
    for (size_t i = 0; i < functions.size(); ++i) {
      functions[i]->walk([&](Operation *op) {
        if (auto call = dyn_cast<func::CallOp>(op))
          functions.insert(symbols.lookup(call.getCallee()));
        learns |= isa<MinimizeOp, GradientsOp>(op);
        draws |= isa<RandomOpInterface>(op);
        if (auto variable = dyn_cast<VariableOp>(op); variable && !variable->use_empty())
          note(variable);
      });
    }
  }

  void note(VariableOp variable) {
    named.insert(resourceKey(variable));
    if (llvm::any_of(variable->getUsers(),
                     [](Operation *user) { return hasEffect<MemoryEffects::Write>(user); }))
      written.insert(resourceKey(variable));
  }

  std::set<std::string> named, written;
  bool learns = false, draws = false;
};

} // namespace

std::map<std::string, std::string> findTrainers(ModuleOp module) {
  SymbolTable symbols(module);
  std::map<std::string, Conduct> entries;
  bool startsAtRandom = false;
  for (func::FuncOp entry : entriesOf(module)) {
    if (entry.getName() == StringRef(kInitEntry))
      startsAtRandom = Conduct(entry, symbols).draws;
    if (!isHelperEntry(entry.getName()))
      entries.try_emplace(entry.getName().str(), entry, symbols);
  }

  std::map<std::string, std::string> trainers;
  for (const auto &[name, user] : entries) {
    for (const auto &[otherName, other] : entries) {
      auto isTrained = [&](const std::string &key) {
        return !user.written.contains(key) &&
               (other.learns ? other.named.contains(key)
                             : startsAtRandom && other.written.contains(key));
      };
      if (!user.learns && llvm::any_of(user.named, isTrained))
        trainers.try_emplace(name, otherName);
    }
  }
  return trainers;
}

} // namespace dtf
