// A task never runs LLVM in its own process, so that nothing a client sends can crash it there.

#ifndef DTF_DRIVER_RUN_CHILDCOMPILER_H
#define DTF_DRIVER_RUN_CHILDCOMPILER_H

#include "RunFlags.h"

#include <condition_variable>
#include <list>

namespace dtf {

/// Compiles for all the sessions of a task. Threads may share it.
class ChildCompiler {
public:
  explicit ChildCompiler(const RunFlags &flags) : flags(flags) {}

  /// Starts a child, unless the cache has the result, or a child is or was at work on the same.
  Result<CompiledGraph> compile(const GraphRequest &request);

private:
  struct Job;

  Result<CompiledGraph> compileOnce(const GraphRequest &request, const CompilerOptions &options,
                                    Diagnostics &diagnostics);

  // These require the mutex.
  std::shared_ptr<Job> start(const std::string &key, ProgramFile program, CompilerOptions options);
  void forgetOldJobs();

  const RunFlags &flags;
  std::mutex mutex;
  std::condition_variable_any finished;
  /// The latest comes first. A job that goes takes its child with it.
  std::list<std::shared_ptr<Job>> jobs;
};

/// What that child does. `folder` has the request, and gets the bundle or the errors.
Status compileForParent(const std::string &folder);

} // namespace dtf

#endif // DTF_DRIVER_RUN_CHILDCOMPILER_H
