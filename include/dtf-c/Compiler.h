// The compiler behind a C interface: libdtf-compiler.so. Within one major version, it only gains
// functions and option names. docs/embedding.md lists the options.

#ifndef DTF_C_COMPILER_H
#define DTF_C_COMPILER_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define DTF_COMPILER_API_MAJOR 1

/// Options, and the outputs of one run of the compiler. One thread may use it at a time.
typedef struct dtf_compilation dtf_compilation;

/// The library's `DTF_COMPILER_API_MAJOR`.
int dtf_compiler_api_major(void);

dtf_compilation *dtf_compilation_create(void);
void dtf_compilation_destroy(dtf_compilation *compilation);

/// The next four return 0 on success. On failure, the output "error" says why.

/// Sets an option, or adds to one that repeats.
int dtf_compilation_set(dtf_compilation *compilation, const char *option, const char *value);
/// Compiles a program, whose `path` is used in messages and to find files beside it. Its outputs
/// are "bundle", and "explanation" and "plan" if they were asked for.
int dtf_compile(dtf_compilation *compilation, const void *program, size_t size, const char *path);
/// Imports a TensorFlow graph. Its outputs are "mlir", and "weights" if the text needs that file.
int dtf_translate(dtf_compilation *compilation, const void *program, size_t size, const char *path);
/// Describes a TensorFlow file. Its output is "report".
int dtf_inspect(dtf_compilation *compilation, const void *program, size_t size, const char *path);

/// Returns an output, with a NUL after it, or null if there is none of that name. It lives until
/// the next call that takes the compilation without `const`. `size` may be null.
const char *dtf_compilation_output(const dtf_compilation *compilation, const char *name,
                                   size_t *size);

#ifdef __cplusplus
}
#endif

#endif // DTF_C_COMPILER_H
