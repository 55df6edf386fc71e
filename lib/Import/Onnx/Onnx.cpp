#include "Onnx.h"

#include "Entry.h"
#include "Inspect.h"

namespace dtf::import::onnx {
namespace {

class OnnxFrontEnd : public FrontEnd {
public:
  bool recognizes(const SourceFile &source) const override { return Model::isMeantBy(source); }

  Result<std::string> inspect(const SourceFile &source) const override {
    DTF_ASSIGN(std::unique_ptr<Model> model, Model::parse(source));
    return describeModel(*model);
  }

  Status importInto(mlir::ModuleOp module, const SourceFile &source,
                    const ImportRequest &request) const override {
    DTF_ASSIGN(std::unique_ptr<Model> model, Model::parse(source));
    DTF_TRY(model->checkOpsets());
    return importEntry(*model, request, module);
  }
};

} // namespace

const FrontEnd &frontEnd() {
  static const OnnxFrontEnd instance;
  return instance;
}

} // namespace dtf::import::onnx
