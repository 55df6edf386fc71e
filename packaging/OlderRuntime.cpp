// The linker calls these in place of the two functions that would keep the wheels from loading on a
// system with glibc 2.34 and GCC 11's libstdc++.

#include <unistd.h>

#include <condition_variable>
#include <cstdint>
#include <cstdlib>

// NOLINTBEGIN(misc-use-internal-linkage)
void awaitCondition(std::condition_variable &condition, std::unique_lock<std::mutex> &lock) asm(
    "__wrap__ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE");
uint32_t drawRandomWord() asm("__wrap_arc4random");
// NOLINTEND(misc-use-internal-linkage)

// GCC 12 gave std::condition_variable::wait a new symbol version.
void awaitCondition(std::condition_variable &condition, std::unique_lock<std::mutex> &lock) {
  pthread_cond_wait(condition.native_handle(), lock.mutex()->native_handle());
}

// LLVM names its temporary files with arc4random, which came with glibc 2.36.
uint32_t drawRandomWord() {
  uint32_t word = 0;
  if (getentropy(&word, sizeof word) != 0)
    std::abort();
  return word;
}
