// A task never runs LLVM in its own process, so that nothing a client sends can crash it there.

#ifndef DTF_DRIVER_RUN_CHILDCOMPILER_H
#define DTF_DRIVER_RUN_CHILDCOMPILER_H

#include "RunFlags.h"

namespace dtf {

/// Starts a child, unless the cache has the result.
Result<proto::Bundle> compileInChild(const RunFlags &flags, const GraphRequest &request);

/// What that child does. `folder` has the request, and gets the bundle or the errors.
Status compileForParent(const std::string &folder);

} // namespace dtf

#endif // DTF_DRIVER_RUN_CHILDCOMPILER_H
