// How one TensorFlow op becomes dtf ops. To support another, add a line or a few to its family's
// file under Ops/.

#ifndef DTF_IMPORT_TENSORFLOW_CONVERTER_H
#define DTF_IMPORT_TENSORFLOW_CONVERTER_H

#include "../Common/ShapeArithmetic.h"
#include "Flow.h"
#include "Graph.h"

namespace dtf::import::tensorflow {

class GraphImporter;

/// One node while it is converted. Whatever is missing or malformed throws `InvalidOp`.
class NodeContext {
public:
  NodeContext(GraphImporter &importer, const Node &node, Flows inputs, Flow control);

  size_t numInputs() const { return inputs.size(); }
  const Flow &flow(size_t index) const;
  /// An input as a tensor. A reference to a variable is read.
  Expr input(size_t index);
  /// An input for its shape alone. A variable of static shape need not be read, or even
  /// initialized.
  Expr shapeSource(size_t index);
  llvm::SmallVector<mlir::Value> inputRange(size_t first, size_t count);
  /// An input that is a resource of this type. The node will run where that is.
  template <typename Type>
  mlir::TypedValue<Type> resource(size_t index) {
    if (!flow(index).value || !llvm::isa<Type>(flow(index).value.getType()))
      builder.fail("input ", index, " must be a ", Type::getMnemonic());
    follow(flow(index).value);
    return llvm::cast<mlir::TypedValue<Type>>(flow(index).value);
  }
  mlir::Value variable(size_t index) { return resource<VariableType>(index); }
  void follow(mlir::Value handle);
  /// The elements of a short input, such as a shape.
  llvm::SmallVector<Expr> scalars(size_t index);
  /// The elements of an input that must be known before the run.
  llvm::SmallVector<int64_t> constants(size_t index);
  int64_t constant(size_t index);
  llvm::SmallVector<llvm::StringRef> constantTexts(size_t index);
  /// Counts a negative axis from the end.
  int64_t axis(int64_t given, int64_t rank) const;

  const tf::AttrValue &attribute(const std::string &name) const;
  int64_t integer(const std::string &name, int64_t fallback = 0) const;
  double real(const std::string &name, double fallback) const;
  bool flag(const std::string &name, bool fallback = false) const;
  std::string text(const std::string &name) const;
  llvm::SmallVector<int64_t> integers(const std::string &name) const;
  mlir::Type element(const std::string &name, tf::DataType fallback = tf::DT_INVALID) const;

  /// Each of these adds the next output.
  Flow &output(mlir::Value value);
  Flow &forward(size_t input);

  /// What an op with effects must wait for.
  mlir::ValueRange after() const {
    return control.token ? mlir::ValueRange(control.token) : mlir::ValueRange();
  }
  /// Records an op that waits for `after()`, and the variables that it writes.
  void happened(mlir::Value token, mlir::ValueRange written = {});
  Expr read(mlir::Value variable);
  /// Fails the step unless `condition` holds throughout.
  void check(Expr condition, llvm::StringRef message, mlir::ValueRange shown = {});
  /// Fails the step, and shows an offender, unless all `indices` are in [0, limit).
  void checkIndices(Expr indices, Expr limit, llvm::StringRef what);

  template <typename T>
  T orFail(Result<T> result) const {
    if (!result.ok())
      builder.fail(result.status());
    return std::move(*result);
  }

  GraphImporter &importer;
  GuardedBuilder &builder;
  const Node &node;
  Flows inputs;
  /// The guard and the history that the node has, and that its outputs get.
  Flow control;
  Flows outputs;
  /// The resource that the node runs beside.
  mlir::StringAttr follows;
};

using Converter = std::function<void(NodeContext &)>;

class ConverterTable {
public:
  /// `ops` are apart by spaces.
  void add(llvm::StringRef ops, const Converter &convert);
  /// For an op whose one output is a formula of its first inputs.
  void add(llvm::StringRef ops, Expr (*formula)(Expr));
  void add(llvm::StringRef ops, Expr (*formula)(Expr, Expr));

  llvm::StringMap<Converter> converters;
};

void addArrayOps(ConverterTable &table);
void addBoxOps(ConverterTable &table);
void addCellOps(ConverterTable &table);
void addColorOps(ConverterTable &table);
void addComplexOps(ConverterTable &table);
void addControlOps(ConverterTable &table);
void addDataOps(ConverterTable &table);
void addDiagonalOps(ConverterTable &table);
void addDrawOps(ConverterTable &table);
void addExampleOps(ConverterTable &table);
void addFeatureOps(ConverterTable &table);
void addFourierOps(ConverterTable &table);
void addImageOps(ConverterTable &table);
void addIndexingOps(ConverterTable &table);
void addListOps(ConverterTable &table);
void addMathOps(ConverterTable &table);
void addMatrixOps(ConverterTable &table);
void addNeuralOps(ConverterTable &table);
void addNormalizationOps(ConverterTable &table);
void addOptimizerOps(ConverterTable &table);
void addOptionalOps(ConverterTable &table);
void addParserOps(ConverterTable &table);
void addPythonOps(ConverterTable &table);
void addQuantizationOps(ConverterTable &table);
void addRaggedOps(ConverterTable &table);
void addReaderOps(ConverterTable &table);
void addReductionOps(ConverterTable &table);
void addResizeOps(ConverterTable &table);
void addSamplingOps(ConverterTable &table);
void addSegmentOps(ConverterTable &table);
void addSerializationOps(ConverterTable &table);
void addSetOps(ConverterTable &table);
void addSharedOps(ConverterTable &table);
void addSlicingOps(ConverterTable &table);
void addSparseLayoutOps(ConverterTable &table);
void addSparseMathOps(ConverterTable &table);
void addSpecialOps(ConverterTable &table);
void addStagingOps(ConverterTable &table);
void addStateOps(ConverterTable &table);
void addStorageOps(ConverterTable &table);
void addStringOps(ConverterTable &table);
void addTensorArrayOps(ConverterTable &table);
void addVolumeOps(ConverterTable &table);
void addWindowOps(ConverterTable &table);

const ConverterTable &converters();
/// Null for an op that is not supported.
const Converter *findConverter(llvm::StringRef op);

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_CONVERTER_H
