#include "dtf/Transforms/Parallel/Options.h"

#include "dtf/Support/Cluster.h"

#include "llvm/Support/GlobPattern.h"

#include <map>

namespace dtf::parallel {

static constexpr int64_t kMaxCount = 1024;
/// A smaller variable costs more in messages than its pieces would balance.
static constexpr int64_t kUsualSplitBytes = 256 << 10;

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

static Result<unsigned> parseCount(const std::string &text) {
  std::optional<int64_t> count = parseInteger(text);
  if (!count || *count < 1 || *count > kMaxCount)
    return invalidArgument("expected a number from 1 to ", kMaxCount, ", but got '", text, "'");
  return static_cast<unsigned>(*count);
}

static Result<unsigned> parseCountOrAuto(const std::string &text) {
  return text == "auto" ? 0U : parseCount(text);
}

/// `words` are in the order of the enumerators.
template <typename Enum>
static Result<Enum> parseChoice(const std::string &text, const std::vector<std::string> &words) {
  auto found = std::ranges::find(words, text);
  if (found == words.end())
    return invalidArgument("expected one of ", strJoin(words), ", but got '", text, "'");
  return static_cast<Enum>(found - words.begin());
}

static Result<int64_t> parseBytes(const std::string &text) {
  DTF_ASSIGN(uint64_t bytes, parseByteCount(text));
  return static_cast<int64_t>(bytes);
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

template <typename Target, typename T>
static Status store(Target &target, const Result<T> &value) {
  if (value.ok())
    target = *value;
  return value.status();
}

template <typename T>
static Status append(std::vector<T> &list, const Result<T> &value) {
  if (value.ok())
    list.push_back(*value);
  return value.status();
}

using Setter = Status (*)(Options &, const std::string &);

static const std::map<std::string_view, Setter> &setters() {
  using Text = const std::string &;
  static const std::map<std::string_view, Setter> all{
      {"steps-in-flight",
       [](Options &to, Text text) { return store(to.stepsInFlight, parseCountOrAuto(text)); }},
      {"replicas", [](Options &to, Text text) { return store(to.replicas, parseCount(text)); }},
      {"micro-batches",
       [](Options &to, Text text) { return store(to.microBatches, parseCountOrAuto(text)); }},
      {"batch-axis",
       [](Options &to, Text text) { return append(to.batchAxes, parseBatchAxis(text)); }},
      {"batch-statistics",
       [](Options &to, Text text) {
         return store(to.statistics,
                      parseChoice<BatchStatistics>(text, {"refuse", "per-replica", "shared"}));
       }},
      {"gradient-exchange",
       [](Options &to, Text text) {
         return store(to.exchange, parseChoice<Exchange>(text, {"auto", "ps", "all-reduce"}));
       }},
      {"bucket-size",
       [](Options &to, Text text) { return store(to.bucketBytes, parseBytes(text)); }},
      {"split-variables",
       [](Options &to, Text text) {
         to.splitAbove.reset();
         to.splitsToFit = text == "fit";
         if (text == "false" || text == "fit")
           return Status();
         return store(to.splitAbove, text == "true" ? kUsualSplitBytes : parseBytes(text));
       }},
      {"split-rows", [](Options &to, Text text) { return append(to.splitRows, parseGlob(text)); }},
      {"split-columns",
       [](Options &to, Text text) { return append(to.splitColumns, parseGlob(text)); }},
  };
  return all;
}

bool Options::has(std::string_view name) { return setters().contains(name); }

Status Options::set(std::string_view name, const std::string &value) {
  return has(name) ? setters().at(name)(*this, value) : invalidArgument("there is no such option");
}

Status Options::setAll(std::initializer_list<std::pair<std::string_view, std::string>> given) {
  for (const auto &[name, value] : given)
    DTF_TRY(value.empty() ? Status() : set(name, value).within(name));
  return {};
}

} // namespace dtf::parallel
