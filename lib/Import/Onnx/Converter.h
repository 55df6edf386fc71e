// How one ONNX op becomes dtf ops. To support another, add a line or a few to its family's file
// under Ops/.

#ifndef DTF_IMPORT_ONNX_CONVERTER_H
#define DTF_IMPORT_ONNX_CONVERTER_H

#include "../Common/ShapeArithmetic.h"
#include "../Common/Sizes.h"
#include "Tensors.h"

namespace dtf::import::onnx {

class GraphImporter;
struct Quantized;

/// What one of a graph's names stands for.
struct Flow {
  bool isSequence() const { return value && llvm::isa<BoxType>(getElementTypeOrSelf(value)); }

  /// A tensor, or for a sequence, a list. Null for an optional that has nothing.
  mlir::Value value;
  /// What a sequence's items have in common. Null while it has had none.
  mlir::RankedTensorType item;
  /// As in `DataType`.
  int narrowBits = 0;
  /// The integers that the tensor was dequantized from, which a user may read in its place.
  std::shared_ptr<const Quantized> quantized;
  /// A faster way to what a cast of the tensor to f32 gives.
  mlir::Value asFloat;
};
using Flows = llvm::SmallVector<Flow, 2>;
using Integers = llvm::SmallVector<int64_t>;

/// One node while it is converted. Whatever is missing or malformed throws `InvalidOp`.
class NodeContext {
public:
  NodeContext(GraphImporter &importer, const ox::Node &node, Flows inputs);

  size_t numInputs() const { return inputs.size(); }
  /// Whether an optional input is there.
  bool has(size_t index) const { return index < inputs.size() && inputs[index].value; }
  /// It has no value if the input is absent.
  Flow flow(size_t index);
  Expr input(size_t index);
  Expr input(size_t index, int64_t rank);
  /// Null if it is absent.
  Expr optional(size_t index) { return has(index) ? input(index) : Expr(); }
  Exprs inputsFrom(size_t first);
  /// An input of one element, whatever its rank.
  Expr scalar(size_t index);
  /// The elements of a short input, such as a shape, as i64.
  Exprs sizes(size_t index);
  /// The elements of an input that must be known before the run.
  Integers constants(size_t index);
  int64_t constant(size_t index);
  /// What later opsets have moved from an attribute to an input. Nothing if neither is there.
  std::optional<Integers> constantsOrAttribute(size_t index, llvm::StringRef name);

  /// They count a negative axis from the end.
  int64_t axis(int64_t given, int64_t rank) const;
  Integers axes(llvm::ArrayRef<int64_t> given, int64_t rank) const;
  /// A size that the op needs to know before the run.
  int64_t staticSize(Expr tensor, int64_t axis) const;

  /// Null if it is absent.
  const ox::Attribute *attribute(llvm::StringRef name);
  const ox::Attribute &required(llvm::StringRef name);
  int64_t integer(llvm::StringRef name, int64_t fallback);
  /// One that must be from 1 to `kLargestCount`. Without a fallback, it is required.
  int64_t count(llvm::StringRef name, std::optional<int64_t> fallback = {});
  bool flag(llvm::StringRef name, bool fallback = false) { return integer(name, fallback) != 0; }
  double real(llvm::StringRef name, double fallback);
  /// Empty if it is absent.
  Integers integers(llvm::StringRef name);
  /// One of `choices`, of which the first is the default.
  llvm::StringRef choice(llvm::StringRef name, llvm::ArrayRef<llvm::StringRef> choices);
  /// An attribute that is a data type. Without it, or if it is zero, this gives `fallback`.
  mlir::Type element(llvm::StringRef name, mlir::Type fallback);
  /// For attributes that change no result. They are apart by spaces.
  void ignore(llvm::StringRef names);

  /// Adds the next output.
  Flow &output(mlir::Value value);
  bool wants(int index) const { return index < node.output_size() && !node.output(index).empty(); }

  /// Fails the step unless `condition` holds throughout.
  void check(Expr condition, llvm::StringRef message, mlir::ValueRange shown = {});
  /// For a form of the op that is valid, but that dtf lacks.
  template <typename... Parts>
  [[noreturn]] void refuse(const Parts &...parts) const {
    builder.fail(unimplemented(parts..., " is not supported"));
  }
  /// Refuses any attribute or input that the converter has not looked at, since that may change the
  /// result.
  void checkAllUsed();

  static constexpr int64_t kLargestCount = 1 << 24;

  GraphImporter &importer;
  ExprBuilder &builder;
  const ox::Node &node;
  /// That of the standard's ops, where the node is.
  const int64_t opset;
  Flows outputs;

private:
  Flows inputs;
  llvm::SmallVector<bool> isInputUsed, isAttributeUsed;
};

using Converter = std::function<void(NodeContext &)>;

class ConverterTable {
public:
  /// `ops` are apart by spaces. One that begins with `ms.` is of the domain `com.microsoft`.
  void add(llvm::StringRef ops, const Converter &convert);
  /// For an op whose one output is a formula of its inputs.
  void add(llvm::StringRef ops, Expr (*formula)(Expr));
  void add(llvm::StringRef ops, Expr (*formula)(Expr, Expr));

  llvm::StringMap<Converter> converters;
};

void addActivationOps(ConverterTable &table);
void addAttentionOps(ConverterTable &table);
void addControlOps(ConverterTable &table);
void addConvolutionOps(ConverterTable &table);
void addElementwiseOps(ConverterTable &table);
void addIndexingOps(ConverterTable &table);
void addLossOps(ConverterTable &table);
void addNormalizationOps(ConverterTable &table);
void addPoolOps(ConverterTable &table);
void addProductOps(ConverterTable &table);
void addQuantizationOps(ConverterTable &table);
void addQuantizedOps(ConverterTable &table);
void addRandomOps(ConverterTable &table);
void addRecurrentOps(ConverterTable &table);
void addReductionOps(ConverterTable &table);
void addResizeOps(ConverterTable &table);
void addRuntimeAttentionOps(ConverterTable &table);
void addSamplingOps(ConverterTable &table);
void addSequenceOps(ConverterTable &table);
void addShapeOps(ConverterTable &table);
void addSignalOps(ConverterTable &table);
void addSlicingOps(ConverterTable &table);

const ConverterTable &converters();
/// Null for an op that is not supported.
const Converter *findConverter(const ox::Node &node);

} // namespace dtf::import::onnx

#endif // DTF_IMPORT_ONNX_CONVERTER_H
