#ifndef DTF_RUNTIME_GPU_AUTHOR_H
#define DTF_RUNTIME_GPU_AUTHOR_H

#include "Api.h"

#include <atomic>

namespace dtf::gpu {

/// Whoever wrote some of a queue's commands, such as a run. A command reaches the driver only after
/// its instruction has ended. If the driver refuses it, the author's later commands are dropped,
/// since they would work on garbage, and those of other authors go on.
class Author {
public:
  /// While it lives, the commands that its thread writes are the author's.
  class Scope {
  public:
    /// `place` is for errors, and must last until the commands are issued.
    explicit Scope(std::shared_ptr<Author> author, const std::string *place = nullptr)
        : author(std::move(author)), place(place), outer(std::exchange(innermost, this)) {}
    Scope(const Scope &) = delete;
    ~Scope() { innermost = outer; }

    /// There must be one.
    static const Scope &current() { return *innermost; }

    const std::shared_ptr<Author> author;
    const std::string *const place;

  private:
    static inline thread_local const Scope *innermost = nullptr;
    const Scope *const outer;
  };

  Status refusal() const { return isRefused.load(std::memory_order_acquire) ? reason : Status(); }

private:
  friend class Queue;

  // The queue writes these, under its mutex.
  Status reason;
  std::atomic<bool> isRefused = false;
  std::atomic<uint64_t> lastBatch = 0;
};

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_AUTHOR_H
