// Builds a program op by op, without MLIR's headers. It is part of libdtf-compiler.so.
//
// A value goes by the name of what made it: `name` for the first result, and `name:1` for the
// second. Each call checks what it adds, and adds nothing if it fails.

#ifndef DTF_C_GRAPH_H
#define DTF_C_GRAPH_H

#include "dtf-c/Base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// One thread may use it at a time.
typedef struct dtf_graph dtf_graph;

dtf_graph *dtf_graph_create(void);
void dtf_graph_destroy(dtf_graph *graph);
const char *dtf_graph_error(const dtf_graph *graph);

/// Begins another entry, with names of its own. What is added before the first goes to `main`.
int dtf_graph_entry(dtf_graph *graph, const char *name);
/// Adds an input of a type such as "tensor<?x784xf32>".
int dtf_graph_feed(dtf_graph *graph, const char *name, const char *type);
int dtf_graph_constant(dtf_graph *graph, const char *name, const dtf_tensor *value);
/// Adds an op that has no regions, such as "matmul". The last four arguments may be null.
///
/// - `inputs`: "a, b". In an op with several lists of operands, a `;` ends each operand or list.
/// - `attributes`: "reduction = \"sum\", axes = [0]", under their names in the dialect's reference.
/// - `types`: those of its results but for its token, where they do not follow from the rest.
/// - `device`: its request, such as "/job:ps".
int dtf_graph_op(dtf_graph *graph, const char *name, const char *op, const char *inputs,
                 const char *attributes, const char *types, const char *device);
/// Makes the entry return a value: a tensor as a fetch, or a token as a target.
int dtf_graph_fetch(dtf_graph *graph, const char *name);

/// The program as `.mlir`, for `dtf_compile`, or null on failure. It lives until the next call.
/// `size` may be null.
const char *dtf_graph_text(dtf_graph *graph, size_t *size);

#ifdef __cplusplus
}
#endif

#endif // DTF_C_GRAPH_H
