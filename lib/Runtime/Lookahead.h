#ifndef DTF_RUNTIME_LOOKAHEAD_H
#define DTF_RUNTIME_LOOKAHEAD_H

#include "dtf/Runtime/Kernel.h"

namespace dtf {

/// The weights that a thread will probably read once a peer has answered. A split decoder is bound
/// by memory, which would idle during each exchange, so the thread fetches them while it waits.
///
/// It only prefetches, which cannot fault. So it holds no tensor, and may outlive the weights.
class Lookahead {
public:
  static Lookahead &ofThisThread();

  /// Aims at the weights of the products that follow a send.
  void aimAfter(const Call &send);
  void clear() { spans.clear(); }

  /// Takes about as long as one look at the network does.
  void fetchSome();

private:
  static constexpr size_t kMostSpans = 16;

  /// The next one is last.
  absl::InlinedVector<std::string_view, kMostSpans> spans;
};

} // namespace dtf

#endif // DTF_RUNTIME_LOOKAHEAD_H
