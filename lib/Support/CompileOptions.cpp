#include "dtf/Support/CompileOptions.h"

#include "dtf/Support/Document.h"
#include "dtf/Support/Files.h"

#include <algorithm>

namespace dtf {

std::span<const OptionInfo> allOptions() {
  using enum OptionInfo::Traits;
  static constexpr OptionInfo all[] = {
#define DTF_OPTION(name, value, traits, help, ...) {name, value, traits, help},
#include "dtf/Support/CompileOptions.def"
  };
  return all;
}

Status noSuchOption(std::string_view name) {
  std::vector<std::string> names;
  for (const OptionInfo &option : allOptions())
    if (!option.hasAny(OptionInfo::Internal))
      names.emplace_back(option.name);
  return invalidArgument("there is no such option", suggestNames(name, names));
}

void OptionFlags::addTo(Flags &flags, OptionInfo::Traits tool) {
  for (const OptionInfo &option : allOptions())
    if (option.hasAny(tool))
      flags.add(strCat("--", option.name, option.value),
                strCat(option.help, option.hasAny(OptionInfo::Repeats) ? " Repeats." : ""),
                [this, name = option.name](const std::string &value) {
                  set(name, value);
                  return Status();
                });
  if (const char *toolkit = std::getenv("CUDA_HOME"); toolkit && *toolkit)
    set("cuda-home", toolkit);
}

void OptionFlags::set(std::string_view name, const std::string &value) {
  const OptionInfo &option = *std::ranges::find(allOptions(), name, &OptionInfo::name);
  if (!option.hasAny(OptionInfo::Repeats))
    erase(name);
  if (option.hasAny(OptionInfo::Commas)) {
    for (const std::string &each : strSplit(value, ','))
      typed.emplace_back(&option, each);
  } else if (!value.empty() || !option.hasAny(OptionInfo::File)) {
    typed.emplace_back(&option, value);
  }
}

void OptionFlags::erase(std::string_view name) {
  std::erase_if(typed, [&](const auto &each) { return each.first->name == name; });
}

std::string OptionFlags::valueOf(std::string_view name) const {
  std::string last;
  for (const auto &[option, value] : typed)
    if (option->name == name)
      last = value;
  return last;
}

std::vector<std::string> OptionFlags::files() const {
  std::vector<std::string> paths;
  for (const auto &[option, value] : typed)
    if (option->hasAny(OptionInfo::File))
      paths.push_back(value);
  return paths;
}

Status OptionFlags::appendTo(CompilerOptions &all) const {
  // This comes first, so that a number that was typed replaces it.
  if (!valueOf("gpu-arch").empty())
    all.emplace_back("gpus", "1");
  for (const auto &[option, value] : typed) {
    all.emplace_back(option->name, value);
    if (option->hasAny(OptionInfo::File)) {
      // A value ends at its first NUL, so UTF-16 cannot be left for the compiler to decode.
      DTF_ASSIGN(std::string bytes, readFile(value));
      DTF_ASSIGN(all.back().second, decodeText(bytes).within(value));
    }
  }
  return {};
}

} // namespace dtf
