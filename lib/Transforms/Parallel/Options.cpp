#include "dtf/Transforms/Parallel/Options.h"

#include "dtf/Support/Cluster.h"
#include "dtf/Support/CompileOptions.h"
#include "dtf/Support/OptionValues.h"

#include "llvm/Support/GlobPattern.h"

namespace dtf::parallel {

static constexpr int64_t kMaxCount = 1024;
/// A smaller variable costs more in messages than its pieces would balance.
static constexpr uint64_t kUsualSplitBytes = 256 << 10;

/// Bounds the alternatives that braces in a glob may stand for.
static constexpr size_t kMaxAlternatives = 64;

std::vector<std::string> scopesOf(std::string_view name) {
  std::vector<std::string> scopes{std::string(name)};
  for (; name.find('/') != std::string_view::npos; scopes.emplace_back(name))
    name = name.substr(0, name.rfind('/'));
  return scopes;
}

bool isNamedBy(const std::vector<std::string> &globs, std::string_view name) {
  return std::ranges::any_of(globs, [&](const std::string &glob) {
    std::optional<llvm::GlobPattern> pattern =
        llvm::expectedToOptional(llvm::GlobPattern::create(glob, kMaxAlternatives));
    return pattern && std::ranges::any_of(scopesOf(name), [&](const std::string &scope) {
             return pattern->match(scope);
           });
  });
}

static Result<int64_t> parseCount(const std::string &text) {
  return parseIntegerIn(text, 1, kMaxCount);
}

static Result<int64_t> parseCountOrAuto(const std::string &text) {
  return text == "auto" ? 0 : parseCount(text);
}

static Result<BatchAxis> parseBatchAxis(const std::string &text) {
  size_t equals = text.rfind('=');
  std::optional<int64_t> axis =
      equals == std::string::npos ? 0 : parseInteger(text.substr(equals + 1));
  if (text.empty() || equals == 0 || axis.value_or(-1) < 0)
    return invalidArgument("expected NAME or NAME=AXIS, but got '", text, "'");
  return BatchAxis{text.substr(0, equals), *axis};
}

static Result<std::string> parseGlob(const std::string &text) {
  if (llvm::errorToBool(llvm::GlobPattern::create(text, kMaxAlternatives).takeError()))
    return invalidArgument("'", text, "' is not a valid glob");
  return text;
}

static Status setSplitting(Options &to, const std::string &text) {
  to.splitAbove.reset();
  to.splitsToFit = text == "fit";
  if (text == "false" || text == "fit")
    return {};
  return store(to.splitAbove, text == "true" ? kUsualSplitBytes : parseByteCount(text));
}

Status Options::set(std::string_view name, const std::string &text) {
  Options &to = *this;
#define DTF_PARALLEL_OPTION(spelling, value, traits, help, ...)                                    \
  if (name == (spelling))                                                                          \
    return __VA_ARGS__;
#include "dtf/Support/CompileOptions.def"
  return noSuchOption(name);
}

Status Options::setAll(std::initializer_list<std::pair<std::string_view, std::string>> given) {
  for (const auto &[name, value] : given)
    DTF_TRY(value.empty() ? Status() : set(name, value).within(name));
  return {};
}

} // namespace dtf::parallel
