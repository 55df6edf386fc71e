#ifndef DTF_DRIVER_RUN_LOADEDPROGRAM_H
#define DTF_DRIVER_RUN_LOADEDPROGRAM_H

#include "DeviceSurvey.h"

#include "dtf/Support/LargeFiles.h"

#include <deque>

namespace dtf {

/// A program file, compiled for a session as far as the run needs it.
class LoadedProgram {
public:
  /// One entry, which is sent to the session when it first runs.
  class Runnable {
  public:
    const proto::Entry &entry() const { return *compiled; }
    /// One thread at a time may run it.
    Result<Values> run(const Values &feeds, const RunOptions &options);

    /// The bundle that has the entry. A source was compiled for the caller's CPU alone.
    const proto::Bundle &forCallersCpu() const { return *bundle; }
    Result<proto::Bundle> forAllCpus() const;
    /// Prints the compiler's remarks, and the placement if the flags ask for it.
    void announce() const;

  private:
    friend class LoadedProgram;
    Status load(const proto::Bundle &code, const RunOptions &options);

    LoadedProgram *program = nullptr;
    const proto::Bundle *bundle = nullptr;
    const proto::Entry *compiled = nullptr;
    CompilerOptions compiledWith;
    std::optional<Session::EntryHandle> handle;
  };

  LoadedProgram(ProgramFile file, Session &session, const RunFlags &flags)
      : file(std::move(file)), session(session), flags(flags), survey(session, flags) {}

  bool isCompiledAhead() const;
  /// Compiles the entry that the flags select, with its helpers; `init` is one only `withInit`.
  Result<Runnable> selectMain(const std::vector<FeedSource> &feeds, bool withInit);
  Result<Runnable> selectInitializer(const std::string &name);
  /// The entries that came with `main` for its caller, itself among them.
  std::vector<Runnable> companionsOf(const Runnable &main);

private:
  Result<Runnable> select(const SelectionFlags &selection, CompilerOptions options);
  Result<proto::Bundle> openBundle();
  /// Compiles until the devices of all tasks that the result needs are known, and adds those to
  /// `options`.
  Result<proto::Bundle> compileForDevices(CompilerOptions &options);

  ProgramFile file;
  /// Has the weights of a bundle that came through a pipe.
  std::shared_ptr<InputFile> copyOfBundle;
  Session &session;
  const RunFlags &flags;
  DeviceSurvey survey;
  std::deque<proto::Bundle> bundles;
};

} // namespace dtf

#endif // DTF_DRIVER_RUN_LOADEDPROGRAM_H
