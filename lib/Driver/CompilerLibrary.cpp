#include "CompilerLibrary.h"

#include "Process.h"
#include "dtf-c/Compiler.h"
#include "dtf/Support/CacheSlot.h"

#include <dlfcn.h>

#include <filesystem>
#include <iostream>

namespace dtf {

namespace fs = std::filesystem;

static fs::path libraryPath() {
  return fs::path(ownExecutable()).parent_path().parent_path() / "lib/libdtf-compiler.so";
}

std::string compilerIdentity() { return identityOfLibrary(libraryPath()); }

Result<CompilerOutputs> invokeCompiler(const char *action, const ProgramFile &program,
                                       const CompilerOptions &options, Diagnostics *diagnostics) {
  // It stays loaded, since LLVM does not expect to be unloaded.
  void *library = dlopen(libraryPath().c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (!library)
    return Status(StatusCode::FailedPrecondition, program.path,
                  " is not a bundle, and the compiler cannot be loaded: ", dlerror());
#define DTF_FUNCTION(name) reinterpret_cast<decltype(&(name))>(dlsym(library, #name))
  auto major = DTF_FUNCTION(dtf_compiler_api_major);
  auto minor = DTF_FUNCTION(dtf_compiler_api_minor);
  if (!major || !minor || major() != DTF_COMPILER_API_MAJOR || minor() < DTF_COMPILER_API_MINOR)
    return Status(StatusCode::FailedPrecondition, libraryPath(),
                  " belongs to another release of dtf");
  std::unique_ptr<dtf_compilation, void (*)(dtf_compilation *)> compilation(
      DTF_FUNCTION(dtf_compilation_create)(), DTF_FUNCTION(dtf_compilation_destroy));
  auto set = DTF_FUNCTION(dtf_compilation_set);
  auto error = DTF_FUNCTION(dtf_compilation_error);
  auto output = DTF_FUNCTION(dtf_compilation_output);
#undef DTF_FUNCTION

  for (const auto &[name, value] : options)
    if (set(compilation.get(), name.c_str(), value.c_str()) != 0)
      return invalidArgument("--", error(compilation.get()));
  // The tools take the weights from their files themselves, a little at a time.
  if (std::string_view(action) == "dtf_compile")
    set(compilation.get(), "reference-weights", "true");
  auto run = reinterpret_cast<decltype(&dtf_compile)>(dlsym(library, action));
  if (int code = run(compilation.get(), program.stored ? nullptr : program.contents.data(),
                     program.size(), program.path.c_str())) {
    std::string text = strCat(error(compilation.get()), '\n');
    if (diagnostics)
      *diagnostics = {text, output(compilation.get(), "misses-gpu", nullptr) != nullptr};
    else
      std::cerr << text;
    return Status(static_cast<StatusCode>(code), "cannot compile ", program.path);
  }
  // The compiler has opened the file again, and the cache takes it for the same.
  DTF_TRY(program.checkUnchanged());
  CompilerOutputs outputs;
  size_t size = 0;
  for (const char *name : {"bundle", "inputs", "explanation", "plan", "mlir", "weights", "report"})
    if (const char *bytes = output(compilation.get(), name, &size))
      outputs[name].assign(bytes, size);
  return outputs;
}

} // namespace dtf
