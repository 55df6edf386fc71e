#include "PipelineOptions.h"

#include "NamedOptions.h"

#include "mlir/Pass/PassRegistry.h"

#include <list>

using namespace mlir;

namespace dtf {
namespace {

/// MLIR's options for the rows that have one of some traits.
class TableOptions : public PassPipelineOptions<TableOptions> {
public:
  explicit TableOptions(unsigned traits) {
    for (const OptionInfo &info : allOptions()) {
      if (!info.hasAny(traits))
        continue;
      Option<std::string> &option =
          rows.emplace_back(*this, info.name, llvm::cl::desc(info.help), llvm::cl::ValueOptional);
      option.setCallback(
          [this, &info, &option](const std::string &text) { add(info, option, text); });
    }
  }

  OptionFlags given;

private:
  void add(const OptionInfo &info, llvm::cl::Option &option, const std::string &text) {
    auto set = [&](StringRef value) {
      given.set(info.name, value.str());
      return success();
    };
    // As with a pass, what repeats is a list, and an empty value leaves the default.
    if (info.hasAny(OptionInfo::Repeats) && !StringRef(info.value).contains(','))
      (void)mlir::detail::pass_options::parseCommaSeparatedList(option, info.name, text, set);
    else if (!text.empty() || info.standsAlone())
      (void)set(text.empty() ? "true" : text);
  }

  std::list<Option<std::string>> rows;
};

struct CheckPass : PassWrapper<CheckPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CheckPass)

  void runOnOperation() override {
    markAllAnalysesPreserved();
    if (failed(check(getOperation())))
      signalPassFailure();
  }

  std::function<LogicalResult(ModuleOp)> check;
};

} // namespace

std::unique_ptr<Pass> createCheckPass(std::function<LogicalResult(ModuleOp)> check) {
  auto pass = std::make_unique<CheckPass>();
  pass->check = std::move(check);
  return pass;
}

static Result<CompileOptions> parse(const OptionFlags &given) {
  CompilerOptions texts;
  DTF_TRY(given.appendTo(texts));
  NamedOptions named;
  for (const auto &[name, text] : texts)
    DTF_TRY(named.set(name, text).within(name));
  return named.options;
}

static void remarkOnLaterOptions(OpPassManager &passes, const OptionFlags &given, unsigned own) {
  for (const OptionInfo &info : allOptions())
    if (!info.hasAny(own) && !given.valueOf(info.name).empty())
      passes.addPass(createCheckPass([&info](ModuleOp module) {
        emitRemark(UnknownLoc::get(module.getContext()))
            << "'" << info.name << "' takes effect at a later stage, so also give it to "
            << (info.hasAny(OptionInfo::Lowering) ? "dtf-lowering-pipeline or " : "")
            << "dtf-compile";
        return success();
      }));
}

void registerPipeline(StringRef name, StringRef description, OptionInfo::Traits own, unsigned later,
                      std::function<Status(OpPassManager &, CompileOptions)> build) {
  registerPassPipeline(
      name, description,
      [=](OpPassManager &passes, StringRef text, function_ref<LogicalResult(const Twine &)> fail) {
        TableOptions table(own | later);
        if (failed(table.parseFromString(text)))
          return failure();
        remarkOnLaterOptions(passes, table.given, own);
        Result<CompileOptions> options = parse(table.given);
        Status status = options.ok() ? build(passes, *options) : options.status();
        return status.ok() ? success() : fail(strCat(name.str(), ": ", status.message()));
      },
      [=](function_ref<void(const mlir::detail::PassOptions &)> show) {
        show(TableOptions(own | later));
      });
}

} // namespace dtf
