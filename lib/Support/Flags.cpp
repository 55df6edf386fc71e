#include "dtf/Support/Flags.h"

#include "dtf/Support/OptionValues.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <iomanip>
#include <iostream>

namespace dtf {

std::string_view version() { return DTF_VERSION; }

static std::string normalName(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of('-'), text.size()));
  std::string name(text.substr(0, text.find_first_of("[= ")));
  std::ranges::replace(name, '_', '-');
  return name;
}

std::string Flags::Flag::name() const { return normalName(syntax); }

void Flags::add(std::string syntax, std::string help, Handler handler) {
  flags.push_back({std::move(syntax), std::move(help), std::move(handler)});
}

void Flags::add(std::string syntax, std::string help, bool &target) {
  add(std::move(syntax), std::move(help), [&target](const std::string &value) {
    target = value == "true";
    return Status();
  });
}

void Flags::add(std::string syntax, std::string help, std::string &target) {
  add(std::move(syntax), std::move(help), [&target](const std::string &value) {
    target = value;
    return Status();
  });
}

void Flags::add(std::string syntax, std::string help, std::vector<std::string> &target) {
  add(std::move(syntax), std::move(help), [&target](const std::string &value) {
    target.push_back(value);
    return Status();
  });
}

void Flags::addInteger(std::string syntax, std::string help, int64_t least, int64_t most,
                       std::function<void(int64_t)> store) {
  add(std::move(syntax), std::move(help), [=](const std::string &text) {
    DTF_ASSIGN(int64_t value, parseIntegerIn(text, least, most));
    store(value);
    return Status();
  });
}

void Flags::addSeconds(std::string syntax, std::string help, double &target) {
  add(std::move(syntax), std::move(help), [&target](const std::string &text) {
    double seconds = 0;
    auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seconds);
    if (error != std::errc() || *end || !std::isfinite(seconds) || seconds <= 0)
      return invalidArgument("expected a positive number of seconds, not '", text, "'");
    target = seconds;
    return Status();
  });
}

Status Flags::Flag::apply(const std::string &value) const {
  if (takesValue())
    return handler(value);
  DTF_ASSIGN(bool isOn, parseSwitch(value));
  return handler(isOn ? "true" : "false");
}

std::vector<std::string> Flags::names(std::string_view prefix) const {
  std::vector<std::string> all;
  for (const Flag &flag : flags)
    all.push_back(strCat(prefix, flag.name()));
  return all;
}

Status Flags::set(std::string_view name, const std::string &value) const {
  auto flag = std::ranges::find(flags, name, &Flag::name);
  if (flag == flags.end())
    return invalidArgument(name, ": there is no such option", suggestNames(name, names("")));
  return flag->apply(value).within(name);
}

void Flags::printHelp(bool showsAll) const {
  std::vector<Flag> shown = flags;
  std::erase_if(shown, [](const Flag &flag) { return flag.help.empty(); });
  size_t hidden = std::erase_if(shown, [&](const Flag &flag) {
    return !showsAll && !featured.empty() && std::ranges::count(featured, flag.name()) == 0;
  });
  if (hidden > 0)
    shown.push_back({"--help=all", strCat("Also lists the other ", hidden, " flags.")});

  size_t width = 0;
  for (const Flag &flag : shown)
    width = std::max(width, flag.syntax.size());
  std::cout << usage << "\n\n";
  for (const Flag &flag : shown)
    std::cout << "  " << flag.syntax << std::string(width - flag.syntax.size() + 2, ' ')
              << flag.help << "\n";
  std::cout << "\nExamples:\n" << examples << "\n";
}

std::optional<int> Flags::parse(int argc, const char *const *argv, std::string &operand) const {
  for (int i = 1; i < argc; ++i) {
    std::string argument = argv[i];
    if (!argument.starts_with('-') || argument == "-") {
      if (!operand.empty())
        return reject(strCat("expected one program, but got '", operand, "' and '", argument, "'"));
      operand = argument;
      continue;
    }
    std::string name = normalName(argument);
    if (name == "help" || name == "h") {
      printHelp(argument.ends_with("=all"));
      return 0;
    }
    if (name == "version") {
      std::cout << tool << " " << version() << "\n";
      return 0;
    }
    auto flag = std::ranges::find(flags, name, &Flag::name);
    if (flag == flags.end())
      return reject(strCat("unknown flag '", argument.substr(0, argument.find('=')), "'",
                           suggestNames("--" + name, names("--"))));
    size_t equals = argument.find('=');
    std::string value = equals == std::string::npos ? "true" : argument.substr(equals + 1);
    if (flag->takesValue() && equals == std::string::npos &&
        flag->syntax.find("[=") == std::string::npos) {
      if (++i == argc)
        return reject(strCat("a value is missing; write ", flag->syntax));
      value = argv[i];
    }
    if (Status status = flag->apply(value); !status.ok())
      return reject(status.within("--", name).message());
  }
  return std::nullopt;
}

int Flags::reject(std::string_view problem) const {
  std::cerr << tool << ": " << problem << "\nSee " << tool << " --help.\n";
  return 2;
}

int Flags::finish(const Status &status) const {
  if (status.ok())
    return 0;
  std::cerr << tool << ": error: " << status.message() << "\n";
  return 1;
}

} // namespace dtf
