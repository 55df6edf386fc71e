// What the two C libraries share. docs/embedding.md is their manual.
//
// A function that can fail returns a `dtf_code`, as an int. Its handle's `error` then says why, and
// is empty after a success; that text lives until the handle's next such call. A `create` returns
// null only if memory has run out, and a `destroy` accepts null. No other pointer may be null
// unless it says so. Whatever the caller passes in is copied before the call returns, and the
// caller frees nothing but handles.
//
// Each library's interface has a major and a minor version. A program works with a library of the
// major version that it was built for, and that minor version or a later one. A minor version may
// add functions, options, outputs and enumerators, and fields at the end of a struct that only the
// library allocates. The structs in this file never change.

#ifndef DTF_C_BASE_H
#define DTF_C_BASE_H

#include <stddef.h>
#include <stdint.h>

/// The numbers are gRPC's.
enum dtf_code {
  DTF_OK = 0,
  DTF_CANCELLED = 1,
  DTF_UNKNOWN = 2,
  DTF_INVALID_ARGUMENT = 3,
  DTF_DEADLINE_EXCEEDED = 4,
  DTF_NOT_FOUND = 5,
  DTF_RESOURCE_EXHAUSTED = 8,
  DTF_FAILED_PRECONDITION = 9,
  DTF_ABORTED = 10,
  DTF_OUT_OF_RANGE = 11,
  DTF_UNIMPLEMENTED = 12,
  DTF_INTERNAL = 13,
  DTF_UNAVAILABLE = 14,
  DTF_DATA_LOSS = 15
};

enum dtf_element {
  DTF_F16 = 1,
  DTF_BF16 = 2,
  DTF_F32 = 3,
  DTF_F64 = 4,
  DTF_I8 = 5,
  DTF_I16 = 6,
  DTF_I32 = 7,
  DTF_I64 = 8,
  DTF_U8 = 9,
  DTF_U16 = 10,
  DTF_U32 = 11,
  DTF_U64 = 12,
  /// One byte.
  DTF_BOOL = 13,
  /// A `dtf_string`.
  DTF_STRING = 14
};

/// Any bytes, with no NUL after them.
typedef struct dtf_string {
  const char *data;
  size_t size;
} dtf_string;

/// A view of a dense, row-major array. It owns nothing.
typedef struct dtf_tensor {
  /// A `dtf_element`.
  int32_t element;
  int32_t rank;
  const int64_t *dims;
  const void *data;
} dtf_tensor;

#endif // DTF_C_BASE_H
