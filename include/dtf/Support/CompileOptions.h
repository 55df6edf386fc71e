// The compiler's options, as far as a tool without the compiler needs to know them.

#ifndef DTF_SUPPORT_COMPILEOPTIONS_H
#define DTF_SUPPORT_COMPILEOPTIONS_H

#include "dtf/Support/Flags.h"

#include <span>

namespace dtf {

/// A row of CompileOptions.def, without the part that only the compiler knows.
struct OptionInfo {
  /// The libraries take every option. The first five say who else does.
  enum Traits : uint8_t {
    None = 0,
    /// It is a flag of `dtf-run`, of `dtf-compile`, or of both.
    Run = 1 << 0,
    Compile = 1 << 1,
    Tools = Run | Compile,
    /// It takes effect in `dtf-partition-pipeline`, or in `dtf-lowering-pipeline`.
    Partition = 1 << 2,
    Lowering = 1 << 3,

    Repeats = 1 << 4,
    /// One flag may give several values.
    Commas = 1 << 5,
    /// The libraries take the text of the file that a flag or a pipeline's option names.
    File = 1 << 6,
    /// It is for dtf's own tools, and the manual leaves it out.
    Internal = 1 << 7,
  };

  std::string_view name;
  /// As `Flags` takes it, after the name. It is empty for a switch.
  std::string_view value;
  unsigned traits;
  std::string_view help;

  bool hasAny(unsigned wanted) const { return (traits & wanted) != 0; }
  /// Whether its name alone stands for the value `true`.
  bool standsAlone() const { return !value.starts_with('='); }
};

std::span<const OptionInfo> allOptions();
/// The failure for a name that is not in the table.
Status noSuchOption(std::string_view name);

/// Names and values for the compiler's C interface, in order. The cache's key hashes them all.
using CompilerOptions = std::vector<std::pair<std::string, std::string>>;

/// The options that a user has typed, as flags or for a pipeline.
class OptionFlags {
public:
  /// Adds the flags of the rows that have this trait. `flags` must not outlive this.
  void addTo(Flags &flags, OptionInfo::Traits tool);

  /// `name` must be in the table. The value replaces an earlier one, unless the option repeats.
  void set(std::string_view name, const std::string &value);
  void erase(std::string_view name);
  /// The last one; empty if there is none.
  std::string valueOf(std::string_view name) const;
  /// The paths that the options name.
  std::vector<std::string> files() const;

  /// Reads those files.
  Status appendTo(CompilerOptions &all) const;

private:
  std::vector<std::pair<const OptionInfo *, std::string>> typed;
};

} // namespace dtf

#endif // DTF_SUPPORT_COMPILEOPTIONS_H
