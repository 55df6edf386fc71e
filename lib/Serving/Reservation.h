#ifndef DTF_SERVING_RESERVATION_H
#define DTF_SERVING_RESERVATION_H

#include "dtf/Support/Status.h"

#include <atomic>

namespace dtf::serving {

/// The memory that all requests and replies may take together.
struct Budget {
  Status checkRoomFor(uint64_t bytes) const {
    if (used + bytes <= limit)
      return {};
    return Status(StatusCode::ResourceExhausted, "the requests under way take their limit of ",
                  formatBytes(limit), "; try later");
  }

  const uint64_t limit;
  std::atomic<uint64_t> used = 0;
};

/// One request's part of it.
class Reservation {
public:
  explicit Reservation(Budget &budget) : budget(budget) {}
  Reservation(const Reservation &) = delete;
  ~Reservation() { force(0); }

  Status resize(uint64_t bytes) {
    if (bytes > held)
      DTF_TRY(budget.checkRoomFor(bytes - held));
    force(bytes);
    return {};
  }
  /// For a reply, whose work has been done.
  void force(uint64_t bytes) { budget.used += bytes - std::exchange(held, bytes); }

private:
  Budget &budget;
  uint64_t held = 0;
};

} // namespace dtf::serving

#endif // DTF_SERVING_RESERVATION_H
