#ifndef DTF_SUPPORT_OUTOFMEMORY_H
#define DTF_SUPPORT_OUTOFMEMORY_H

#include "dtf/Support/Status.h"

#include <new>

namespace dtf {

/// It is made ahead, since by then there may be no room for it.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
inline const Status kOutOfMemory(StatusCode::ResourceExhausted, "out of memory");

/// Tensors report a lack of memory as a Status, but strings and containers throw. This returns what
/// `work` does, a Status or a Result, or else that lack.
template <typename Work>
auto orOutOfMemory(Work &&work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::bad_alloc &) {
    return kOutOfMemory;
  }
}

} // namespace dtf

#endif // DTF_SUPPORT_OUTOFMEMORY_H
