// ONNX's sequences are lists. All items of one have the same rank and element type.

#include "../GraphImporter.h"
#include "../Regions.h"
#include "Formulas.h"

using namespace mlir;

namespace dtf::import::onnx {

static Flow sequenceInput(NodeContext &node, size_t index) {
  if (!node.flow(index).isSequence())
    node.builder.fail("input ", index, " must be a sequence");
  return node.flow(index);
}

static Expr lengthOf(NodeContext &node, const Flow &sequence) {
  return node.builder(sequence.value).dim(0);
}

/// Gathers a list's items from these positions.
static Flow reordered(NodeContext &node, const Flow &sequence, Expr sources) {
  Expr list = node.builder(sequence.value).gather(sources);
  return {node.builder.typed<IdentityOp>(sequence.value.getType(), list, ValueRange()),
          sequence.item};
}

static void convertSequenceInsert(NodeContext &node) {
  Flow before = sequenceInput(node, 0), longer = appended(before, node.input(1));
  if (node.has(2)) {
    Expr length = lengthOf(node, before), place = wrapped(node.scalar(2), length),
         places = upTo(length + 1);
    node.check(isIndexBelow(place, length + 1), "it cannot insert there into a sequence of length",
               length);
    Expr later = places.compare(Comparison::Equal, place).select(length, places - 1);
    longer = reordered(node, longer, places.compare(Comparison::Less, place).select(places, later));
  }
  node.outputs.push_back(longer);
}

static void convertSequenceErase(NodeContext &node) {
  Flow sequence = sequenceInput(node, 0);
  Expr length = lengthOf(node, sequence), places = upTo(apply<MaximumOp>(length - 1, 0));
  Expr place = checkedIndices(node, node.has(1) ? node.scalar(1) : length - 1, length);
  node.outputs.push_back(
      reordered(node, sequence, places + places.compare(Comparison::GreaterEqual, place).wide()));
}

/// `count` sequences of `length` items, which `make` gives for each position.
static Flows collect(Expr length, size_t count, function_ref<Exprs(Expr position)> make) {
  ExprBuilder &builder = length.builder();
  Flows initial(count + 1, emptySequence(builder));
  initial.back() = {builder.integer(0)};
  Flows last = buildLoop(
      builder, initial,
      [&](const Flows &now) { return builder(now.back().value).compare(Comparison::Less, length); },
      [&](const Flows &now) {
        Expr position = builder(now.back().value);
        Flows next;
        for (Expr item : make(position))
          next.push_back(appended(now[next.size()], item));
        next.push_back({position + 1});
        return next;
      });
  last.pop_back();
  return last;
}

static void convertSplitToSequence(NodeContext &node) {
  Expr x = node.input(0);
  int64_t axis = node.axis(node.integer("axis", 0), x.rank());
  bool drops = !node.flag("keepdims", true) && !node.has(1);
  Expr split = node.has(1) ? node.input(1).wide() : node.builder.integer(1), size = x.dim(axis);
  if (split.rank() > 1)
    node.builder.fail("its sizes must be a scalar or a vector, but are ", split.getType());
  Expr starts =
      split.rank() == 1 ? split.scan(Reduction::Sum, 0, /*isExclusive=*/true, false) : Expr();
  Expr count = starts ? split.dim(0) : (size + split - 1) / split;
  node.outputs = collect(count, 1, [&](Expr part) {
    Expr start = starts ? starts.gather(part) : part * split;
    Expr length = starts ? split.gather(part)
                  : splatIntegerOf(apply<RemOp>(size, split)) == 0 || splatIntegerOf(split) == 1
                      ? split
                      : apply<MinimumOp>(split, size - start);
    Expr piece = x.sliceAlong(axis, start, length);
    return Exprs{drops ? piece.squeeze(axis) : piece};
  });
}

static void convertConcatFromSequence(NodeContext &node) {
  ExprBuilder &builder = node.builder;
  Flow sequence = sequenceInput(node, 0);
  Expr first = itemOf(builder, sequence, builder.integer(0));
  bool stacks = node.flag("new_axis");
  int64_t axis = node.axis(node.required("axis").i(), first.rank() + (stacks ? 1 : 0));
  if (stacks || !first.type().isDynamicDim(axis)) {
    Expr all = stacked(builder, sequence).moveAxes(0, 1, axis);
    node.output(stacks ? all : regroup(all, axis, 2, all.count({axis, axis + 1})));
    return;
  }
  node.output(repeat(lengthOf(node, sequence) - 1, {first}, [&](Expr turn, const Exprs &joined) {
                return Exprs{concat({joined.front(), itemOf(builder, sequence, turn + 1)}, axis)};
              }).front());
}

static void convertSequenceMap(NodeContext &node) {
  const ox::Graph &body = node.required("body").g();
  node.outputs =
      collect(lengthOf(node, sequenceInput(node, 0)), body.output_size(), [&](Expr position) {
        Flows arguments;
        for (size_t index = 0; index < node.numInputs(); ++index)
          arguments.push_back({node.flow(index).isSequence()
                                   ? itemOf(node.builder, node.flow(index), position)
                                   : node.input(index)});
        return node.importer.callForTensors(body, arguments);
      });
}

void addSequenceOps(ConverterTable &table) {
  table.add("SequenceEmpty", [](NodeContext &node) {
    node.ignore("dtype");
    node.outputs.push_back(emptySequence(node.builder));
  });
  table.add("SequenceConstruct", [](NodeContext &node) {
    Flow sequence = emptySequence(node.builder);
    for (Expr item : node.inputsFrom(0))
      sequence = appended(sequence, item);
    node.outputs.push_back(sequence);
  });
  table.add("SequenceLength",
            [](NodeContext &node) { node.output(lengthOf(node, sequenceInput(node, 0))); });
  table.add("SequenceAt", [](NodeContext &node) {
    Flow sequence = sequenceInput(node, 0);
    node.output(itemOf(node.builder, sequence, wrapped(node.scalar(1), lengthOf(node, sequence))));
  });
  table.add("SequenceInsert", convertSequenceInsert);
  table.add("SequenceErase", convertSequenceErase);
  table.add("SplitToSequence", convertSplitToSequence);
  table.add("ConcatFromSequence", convertConcatFromSequence);
  table.add("SequenceMap", convertSequenceMap);
}

} // namespace dtf::import::onnx
