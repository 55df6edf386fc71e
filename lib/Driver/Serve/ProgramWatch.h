#ifndef DTF_DRIVER_SERVE_PROGRAMWATCH_H
#define DTF_DRIVER_SERVE_PROGRAMWATCH_H

#include <string>

namespace dtf {

/// Notices when a program or its checkpoint has been written again. It looks at no contents.
class ProgramWatch {
public:
  /// `restore` may be empty. What is there now counts as seen.
  ProgramWatch(std::string program, std::string restore);

  /// Whether there is something new, and the program has been left alone since the last call.
  bool look();
  /// Whether the program is still as `look` found it. If not, a reader may have got half of each.
  bool isProgramUnchanged() const { return stampOfProgram() == latest.program; }
  /// What `look` found is no longer new.
  void markSeen() { seen = latest; }

private:
  struct Stamps {
    std::string program, checkpoint;
    bool operator==(const Stamps &) const = default;
  };

  std::string stampOfProgram() const;
  std::string stampOfCheckpoint() const;

  const std::string program, restore;
  Stamps latest, seen;
};

} // namespace dtf

#endif // DTF_DRIVER_SERVE_PROGRAMWATCH_H
