// From a model to text.

#include "dtf/Compiler/Compiler.h"

#include "Diagnostics.h"

#include "dtf/Compiler/Threads.h"
#include "dtf/Dialect/Parameters.h"
#include "dtf/Formats/Weights.h"
#include "dtf/Import/Import.h"

using namespace mlir;

namespace dtf {

/// A constant with more elements than this says nothing to a reader.
static constexpr int64_t kMaxElementsInText = 256;

/// Parameters go into the text or the archive too, unless the translation may depend on their file.
static Result<WeightArchive> moveWeightsOut(ModuleOp module, const std::string &file,
                                            bool keepsParameters) {
  WeightArchive archive;
  Status status;
  module.walk([&](ConstantOp constant) {
    ElementsAttr value = constant.getValue();
    bool staysInText = file.empty() || value.isSplat() || value.size() <= kMaxElementsInText ||
                       !isPlain(toElementType(value.getElementType())) ||
                       isa<UpdateOp>(constant->getParentOp());
    if (isa<ParameterAttr>(value) ? keepsParameters : staysInText)
      return;
    Result<Tensor> tensor = readElements(value);
    if (!tensor.ok()) {
      status = tensor.status();
      return;
    }
    if (staysInText)
      return constant.setValueAttr(fromTensor(module.getContext(), *tensor));
    DictionaryAttr annotations = constant->getDiscardableAttrDictionary();
    IRRewriter(constant)
        .replaceOpWithNewOp<WeightsOp>(constant, value.getType(), archive.add(*tensor), file)
        ->setDiscardableAttrs(annotations);
  });
  DTF_TRY(status);
  return archive;
}

Result<Translation> translate(const Source &source, const ImportRequest &request,
                              const std::string &weightsFile, bool keepsParameters) {
  CompilerThreads threads;
  MLIRContext context;
  threads.serve(context);
  DiagnosticLog log(context, source);
  ImportRequest whole = request;
  whole.keepsSetups = true;
  OwningOpRef<ModuleOp> module = importModel(context, source, whole);
  if (!module)
    return log.failure();
  Translation translation;
  DTF_ASSIGN(WeightArchive archive, moveWeightsOut(*module, weightsFile, keepsParameters));
  if (!archive.empty()) {
    DTF_ASSIGN(translation.weights, archive.encode());
  }
  llvm::raw_string_ostream stream(translation.text);
  module->print(stream, OpPrintingFlags().enableDebugInfo().useLocalScope().printNameLocAsPrefix());
  stream << "\n";
  return translation;
}

Result<std::string> inspect(const Source &source) {
  return inspectModel(source).within(source.path, ": error");
}

} // namespace dtf
