// The linker calls this in place of std::condition_variable::wait. GCC 12's libstdc++ gave that a new
// symbol version, and it is the only one that would keep the wheels from loading with GCC 11's.

#include <condition_variable>

// NOLINTNEXTLINE(misc-use-internal-linkage)
void awaitCondition(std::condition_variable &condition, std::unique_lock<std::mutex> &lock) asm(
    "__wrap__ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE");

void awaitCondition(std::condition_variable &condition, std::unique_lock<std::mutex> &lock) {
  pthread_cond_wait(condition.native_handle(), lock.mutex()->native_handle());
}
