#ifndef DTF_TRAINING_INTERRUPTER_H
#define DTF_TRAINING_INTERRUPTER_H

#include "dtf/Support/Status.h"

#include <mutex>
#include <stop_token>

namespace dtf {

/// Ends a worker's step and its waits from another thread, and keeps the first reason.
class Interrupter {
public:
  void interrupt(const Status &why) {
    if (std::scoped_lock lock(mutex); cause.ok())
      cause = why;
    source.request_stop();
  }

  Status reason() {
    std::scoped_lock lock(mutex);
    return cause;
  }

  std::stop_token token() const { return source.get_token(); }

private:
  std::mutex mutex;
  Status cause;
  std::stop_source source;
};

} // namespace dtf

#endif // DTF_TRAINING_INTERRUPTER_H
