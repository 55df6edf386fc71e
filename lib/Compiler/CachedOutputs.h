// The cache, as the compiler's library uses it.

#ifndef DTF_COMPILER_CACHEDOUTPUTS_H
#define DTF_COMPILER_CACHEDOUTPUTS_H

#include "dtf/Compiler/Compiler.h"
#include "dtf/Support/CompileOptions.h"

#include <map>

namespace dtf {

/// Those of `dtf_compilation_output`, by name.
using Outputs = std::map<std::string, std::string, std::less<>>;

/// What `work` gives, now or in an earlier call of any process. The source's listener hears the
/// same either way.
Result<Outputs> findOrCompile(const Source &source, const CompilerOptions &options,
                              const std::stop_token &stop,
                              llvm::function_ref<Result<Outputs>(const Source &)> work);

} // namespace dtf

#endif // DTF_COMPILER_CACHEDOUTPUTS_H
