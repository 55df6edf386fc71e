#include "dtf/Dialect/Diagnostics.h"
#include "dtf/Dialect/Parameters.h"
#include "dtf/Formats/Weights.h"
#include "dtf/Support/FileLog.h"
#include "dtf/Transforms/Passes.h"

#include <filesystem>

using namespace mlir;

namespace dtf {

#define GEN_PASS_DEF_LOADWEIGHTSPASS
#include "dtf/Transforms/Passes.h.inc"

namespace {

struct LoadWeightsPass : impl::LoadWeightsPassBase<LoadWeightsPass> {
  using Base::Base;

  void runOnOperation() override {
    std::map<std::string, NpzFile> archives;
    WalkResult walk = getOperation().walk([&](WeightsOp op) -> WalkResult {
      Result<ElementsAttr> value = load(op, archives);
      if (!value.ok())
        return emitStatus(op.getLoc(), value.status());
      DictionaryAttr annotations = op->getDiscardableAttrDictionary();
      IRRewriter(op).replaceOpWithNewOp<ConstantOp>(op, *value)->setDiscardableAttrs(annotations);
      return WalkResult::advance();
    });
    if (walk.wasInterrupted())
      signalPassFailure();
  }

  Result<ElementsAttr> load(WeightsOp op, std::map<std::string, NpzFile> &archives) const {
    std::filesystem::path path = op.getFile().str();
    std::filesystem::path beside = folder.getValue() / path.filename();
    if (std::error_code ignored; !exists(path, ignored) && exists(beside, ignored))
      path = beside;
    if (!archives.contains(path)) {
      DTF_ASSIGN(archives[path], NpzFile::open(path));
      FileLog::noteUse(std::filesystem::absolute(path));
    }
    DTF_ASSIGN(NpzFile::Array array,
               readWeights(archives[path], op.getDigest().str(), toTensorType(op.getType()))
                   .within(path.string()));
    // A large array stays in the archive, unless that has it in another form.
    std::string_view bytes = array.value.bytes();
    if (bytes.size() >= kMinParameterBytes && bytes.size() <= array.end &&
        array.value.type() != ElementType::Bool) {
      DTF_ASSIGN(InputFile file, InputFile::open(path));
      DTF_ASSIGN(ParameterAttr parameter,
                 parameterIn(file, array.end - bytes.size(), op.getType()));
      if (parameter.getHash() == ContentHash::of(bytes))
        return ElementsAttr(parameter);
    }
    return ElementsAttr(fromTensor(op.getContext(), array.value));
  }
};

} // namespace
} // namespace dtf
