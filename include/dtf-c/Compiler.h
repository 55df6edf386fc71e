// The compiler behind a C interface: libdtf-compiler.so. docs/options.md lists the options.

#ifndef DTF_C_COMPILER_H
#define DTF_C_COMPILER_H

#include "dtf-c/Base.h"

#ifdef __cplusplus
extern "C" {
#endif

#define DTF_COMPILER_API_MAJOR 1
#define DTF_COMPILER_API_MINOR 3

/// Those of the library.
int dtf_compiler_api_major(void);
int dtf_compiler_api_minor(void);
/// The release, as in "0.2.0".
const char *dtf_compiler_version(void);

/// Options, and the outputs of one run of the compiler. One thread may use it at a time.
typedef struct dtf_compilation dtf_compilation;

dtf_compilation *dtf_compilation_create(void);
void dtf_compilation_destroy(dtf_compilation *compilation);
const char *dtf_compilation_error(const dtf_compilation *compilation);

/// A node, or the one that leads a colocation group, as a placement callback sees it.
typedef struct dtf_node {
  /// Of a resource in `.mlir`, the name under which it is shared.
  const char *name;
  /// TensorFlow's name for the op, or the dialect's.
  const char *kind;
  /// The device that it asks for, with any part left open.
  const char *request;
  int32_t is_resource;
} dtf_node;

enum dtf_severity { DTF_NOTE = 0, DTF_WARNING = 1, DTF_ERROR = 2, DTF_REMARK = 3 };

/// What is not known is empty, or zero. A note belongs to what came before it.
typedef struct dtf_diagnostic {
  const char *message;
  const char *node;
  const char *file;
  int32_t line;
  int32_t column;
  /// A `dtf_severity`.
  int32_t severity;
} dtf_diagnostic;

/// Both callbacks run on the thread that compiles, and must not use the compilation. What they get
/// lives only until they return, and may gain fields at its end. Null turns one off.

/// `callback` returns a device that fills what the request leaves open, or null. The text is copied
/// at once. It is asked again for each entry, and must give a resource the same home each time.
void dtf_compilation_on_place(dtf_compilation *compilation,
                              const char *(*callback)(void *user, const dtf_node *node),
                              void *user);
/// `callback` hears all that the compiler says of a program: at least one error, if it fails.
void dtf_compilation_on_diagnostic(dtf_compilation *compilation,
                                   void (*callback)(void *user, const dtf_diagnostic *diagnostic),
                                   void *user);

/// Sets an option, or adds to one that repeats.
int dtf_compilation_set(dtf_compilation *compilation, const char *option, const char *value);
/// Since 1.3. Unless `uses` is 0, `dtf_compile` looks in dtf's cache first, and stores its outputs
/// there. The diagnostics are the same either way. With a placement callback, it always compiles.
void dtf_compilation_use_cache(dtf_compilation *compilation, int uses);
/// Compiles a program, whose `path` is used in messages and to find files beside it. Its outputs
/// are "bundle", and "explanation" and "plan" if they were asked for. Since 1.1, "inputs" lists the
/// other files that the bundle depends on: for each, its SHA-256 in hexadecimal, or nothing if it
/// was absent, and then a space, its path and a NUL.
///
/// Since 1.2, `program` may be null, here and in the next two calls. The compiler then reads the
/// file at `path` itself, and leaves the large constants of a binary model there.
int dtf_compile(dtf_compilation *compilation, const void *program, size_t size, const char *path);
/// Imports a TensorFlow graph. Its outputs are "mlir", "inputs" as above, and "weights" if the text
/// needs that file.
int dtf_translate(dtf_compilation *compilation, const void *program, size_t size, const char *path);
/// Describes a TensorFlow file. Its output is "report".
int dtf_inspect(dtf_compilation *compilation, const void *program, size_t size, const char *path);

/// Since 1.1. Makes the call of those three that is under way, and all later ones, end with
/// `DTF_CANCELLED`, once the compiler has finished its present stage. Any thread may call it.
void dtf_compilation_cancel(dtf_compilation *compilation);

/// Returns an output, with a NUL after it, or null if there is none of that name. It lives until
/// the next call that takes the compilation without `const`. `size` may be null. Even after a
/// failure, there is an output "misses-gpu" if an op asks for a GPU that the cluster lacks.
const char *dtf_compilation_output(const dtf_compilation *compilation, const char *name,
                                   size_t *size);

#ifdef __cplusplus
}
#endif

#endif // DTF_C_COMPILER_H
