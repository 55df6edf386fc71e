#include "Strings.h"

#include <re2/re2.h>

#include <mutex>

namespace dtf {
namespace {

using Regex = std::shared_ptr<const RE2>;

/// Keeps the last pattern compiled, since it is nearly always a constant.
class RegexKernel : public Kernel {
public:
  explicit RegexKernel(std::function<Status(const Call &, const RE2 &)> apply)
      : apply(std::move(apply)) {}

  void start(const Call &call) const override {
    Result<Regex> regex = compile(strings::textInput(call, 1));
    call.finish(regex.ok() ? apply(call, **regex) : regex.status());
  }

  int64_t cost(const Call &call) const override {
    constexpr int64_t perString = 1000;
    return call.input(0).size() * perString;
  }

private:
  Result<Regex> compile(std::string_view pattern) const {
    std::scoped_lock lock(mutex);
    if (!last || last->pattern() != pattern)
      last = std::make_shared<RE2>(std::string(pattern), RE2::Quiet);
    if (!last->ok())
      return invalidArgument("'", pattern, "' is not a regular expression: ", last->error());
    return last;
  }

  std::function<Status(const Call &, const RE2 &)> apply;
  mutable std::mutex mutex;
  mutable Regex last;
};

Status matchEach(const Call &call, const RE2 &regex) {
  return strings::mapEach<bool>(call, [&](std::string_view text) {
    return RE2::FullMatch({text.data(), text.size()}, regex);
  });
}

Status replaceInEach(const Call &call, const RE2 &regex, bool onlyFirst) {
  std::string replacement(strings::textInput(call, 2));
  // RE2 builds its result in memory that is not counted, so the worst case is checked first.
  constexpr size_t harmlessBytes = 1 << 24;
  for (const TensorString &text : call.input(0).values<TensorString>())
    if (size_t most = (text.size() + 1) * replacement.size(); most > harmlessBytes)
      DTF_TRY(checkMemoryFor(most));
  std::string changed;
  return strings::mapEach<TensorString>(call, [&](std::string_view text) {
    changed = text;
    if (onlyFirst)
      RE2::Replace(&changed, regex, replacement);
    else
      RE2::GlobalReplace(&changed, regex, replacement);
    return TensorString(changed);
  });
}

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &, const instr::RegexMatch &) {
  return KernelPointer(std::make_shared<RegexKernel>(matchEach));
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::RegexReplace &attributes) {
  return KernelPointer(
      std::make_shared<RegexKernel>([first = attributes.first](const Call &call, const RE2 &regex) {
        return replaceInEach(call, regex, first);
      }));
}

} // namespace dtf
