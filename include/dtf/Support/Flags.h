#ifndef DTF_SUPPORT_FLAGS_H
#define DTF_SUPPORT_FLAGS_H

#include "dtf/Support/Status.h"

#include <functional>
#include <vector>

namespace dtf {

/// Parses a tool's command line. Names take `-` or `_`, and values follow `=` or a space.
class Flags {
public:
  using Handler = std::function<Status(const std::string &value)>;

  /// `usage` opens the help, and `examples` closes it.
  Flags(std::string tool, std::string usage, std::string examples)
      : tool(std::move(tool)), usage(std::move(usage)), examples(std::move(examples)) {}

  /// `syntax` is the flag as the help shows it: `--steps=N`, or `--serve` for a switch, whose
  /// handler gets "true" or "false". A flag with no `help` is left out of the help.
  void add(std::string syntax, std::string help, Handler handler);
  void add(std::string syntax, std::string help, bool &target);
  void add(std::string syntax, std::string help, std::string &target);
  void add(std::string syntax, std::string help, std::vector<std::string> &target);
  void addInteger(std::string syntax, std::string help, int64_t least, int64_t most,
                  std::function<void(int64_t)> store);
  void addSeconds(std::string syntax, std::string help, double &target);

  /// `--help` shows only these, so that it fits a screen. `--help=all` has the rest.
  void feature(std::vector<std::string> names) { featured = std::move(names); }

  /// Gives one flag a value, as a library's option does.
  Status set(std::string_view name, const std::string &value) const;

  /// Returns the exit status if the tool has nothing more to do: after `--help` or `--version`, or
  /// wrong usage. The one argument that is not a flag goes to `operand`.
  std::optional<int> parse(int argc, const char *const *argv, std::string &operand) const;

  /// Reports wrong usage, and returns its exit status.
  int reject(std::string_view problem) const;
  /// Reports a failure, if it is one, and returns the exit status.
  int finish(const Status &status) const;

private:
  struct Flag {
    std::string syntax, help;
    Handler handler;
    std::string name() const;
    bool takesValue() const { return syntax.find_first_of("= ") != std::string::npos; }
    Status apply(const std::string &value) const;
  };
  std::vector<std::string> names(std::string_view prefix) const;
  void printHelp(bool showsAll) const;

  std::string tool, usage, examples;
  std::vector<Flag> flags;
  std::vector<std::string> featured;
};

/// The release, as in "0.2.0".
std::string_view version();

} // namespace dtf

#endif // DTF_SUPPORT_FLAGS_H
