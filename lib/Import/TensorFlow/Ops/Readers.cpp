// The readers from before tf.data, and what their queue runners need.

#include "../Converter.h"
#include "../Resources.h"

using namespace mlir;

namespace dtf::import::tensorflow {

template <RecordKind kind>
static void convertReader(NodeContext &node) {
  node.output(node.builder.emit<RecordReaderOp>(
      node.builder.getType<ReaderType>(), sharedNameOf(node.node), node.text("container"),
      isPrivate(node.node), kind,
      node.text(kind == RecordKind::FixedLength ? "encoding" : "compression_type"),
      node.integer(kind == RecordKind::Lines ? "skip_header_lines" : "header_bytes"),
      node.integer("record_bytes"), node.integer("footer_bytes"), node.integer("hop_bytes")));
}

static void convertReaderRead(NodeContext &node) {
  Value reader = node.resource<ReaderType>(0);
  auto queue = node.resource<QueueType>(1);
  // A queue without shapes has two tensors for each component.
  if (queue.getType().getComponents().size() != (node.flow(1).contents ? 2 : 1))
    node.builder.fail("its queue must have one component, which is a file name");
  Value count = node.numInputs() > 2 ? node.input(2).wide() : Value();
  Type type = RankedTensorType::get(SmallVector<int64_t>(count ? 1 : 0, ShapedType::kDynamic),
                                    node.builder.getType<StringType>());
  auto op = node.builder.emit<ReaderReadOp>(type, type, node.builder.getType<TokenType>(), reader,
                                            queue, count, node.after());
  node.happened(op.getDone());
  node.output(op.getKeys());
  node.output(op.getValues());
}

template <unsigned result>
static void convertReaderProgress(NodeContext &node) {
  auto op = node.builder.emit<ReaderProgressOp>(node.resource<ReaderType>(0), node.after());
  node.happened(op.getDone());
  node.output(op.getResult(result));
}

static void convertQueueIsClosed(NodeContext &node) {
  auto op = node.builder.emit<IsClosedOp>(node.resource<QueueType>(0), node.after());
  node.happened(op.getDone());
  node.output(op.getResult());
}

static void convertCountUpTo(NodeContext &node) {
  Value variable = node.variable(0);
  auto op = node.builder.emit<CountUpToOp>(variable, node.integer("limit"), node.after());
  node.happened(op.getDone(), variable);
  node.output(op.getResult());
}

void addReaderOps(ConverterTable &table) {
  table.add("TextLineReader TextLineReaderV2", convertReader<RecordKind::Lines>);
  table.add("FixedLengthRecordReader FixedLengthRecordReaderV2",
            convertReader<RecordKind::FixedLength>);
  table.add("TFRecordReader TFRecordReaderV2", convertReader<RecordKind::TfRecords>);
  table.add("WholeFileReader WholeFileReaderV2", convertReader<RecordKind::WholeFiles>);
  table.add("IdentityReader IdentityReaderV2", convertReader<RecordKind::Names>);
  table.add("ReaderRead ReaderReadV2 ReaderReadUpTo ReaderReadUpToV2", convertReaderRead);
  table.add("ReaderNumRecordsProduced ReaderNumRecordsProducedV2", convertReaderProgress<0>);
  table.add("ReaderNumWorkUnitsCompleted ReaderNumWorkUnitsCompletedV2", convertReaderProgress<1>);
  table.add("ReaderReset ReaderResetV2", [](NodeContext &node) {
    node.happened(node.builder.emit<ClearOp>(node.resource<ReaderType>(0), node.after()));
  });
  table.add("QueueIsClosed QueueIsClosedV2", convertQueueIsClosed);
  table.add("CountUpTo ResourceCountUpTo", convertCountUpTo);
}

} // namespace dtf::import::tensorflow
