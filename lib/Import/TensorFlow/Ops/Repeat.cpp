#include "Repeat.h"

#include "../Structure.h"

using namespace mlir;

namespace dtf::import::tensorflow {

Exprs repeat(NodeContext &node, Expr count, const Exprs &values,
             function_ref<Exprs(Expr number, const Exprs &values)> turn) {
  GuardedBuilder &builder = node.builder;
  Flows initial{Flow{builder.integer(0)}};
  for (Expr value : values)
    initial.push_back({value});
  Flow start{.guard = node.control.guard};
  Flows exits = buildLoop(builder, start, initial, [&](ArrayRef<Flow> carried) {
    Exprs now = llvm::map_to_vector(carried, [&](const Flow &each) { return builder(each.value); });
    builder.guard = {};
    LoopTurn written{now.front().compare(Comparison::Less, count)};
    builder.guard = {Literal::ofLoop(true)};
    Exprs next = turn(now.front(), Exprs(llvm::drop_begin(now)));
    next.insert(next.begin(), now.front() + 1);
    for (auto [before, after] : llvm::zip(now, next)) {
      written.exits.push_back({before});
      written.next.push_back({.value = after, .guard = builder.guard});
    }
    return written;
  });
  builder.guard = node.control.guard;
  return llvm::map_to_vector(llvm::drop_begin(exits),
                             [&](const Flow &each) { return builder(each.value); });
}

} // namespace dtf::import::tensorflow
