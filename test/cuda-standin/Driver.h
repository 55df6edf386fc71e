// What the stand-in's calls share. One lock serialises them all.
//
// The environment shapes the machine:
//   CUDA_STANDIN_GPUS            how many there are before CUDA_VISIBLE_DEVICES; 2
//   CUDA_STANDIN_MEMORY          the bytes of each; 8 GiB
//   CUDA_STANDIN_ARCH            their compute capability; 90
//   CUDA_STANDIN_PEERS           0 makes them refuse peer access
//   CUDA_STANDIN_VERSION         the driver's version of CUDA; that of the headers
//   CUDA_STANDIN_EPILOGUES       0 makes cuBLASLt find no algorithm for an epilogue
//   CUDA_STANDIN_RELU_KEEPS_NAN  1 makes its ReLU keep a NaN, which otherwise becomes 0
//   CUDA_STANDIN_CUDNN           0 makes cudnnCreate fail, and 2 makes cuDNN offer no engine
//   CUDA_STANDIN_LOG             a file with a line for each allocation, wait and piece of work
//
// It also plants trouble:
//   CUDA_STANDIN_SLOW_START=ms   cuInit, each module's load and each library's start take so long
//   CUDA_STANDIN_SLOW_WORK=ms    each wait that finds work pending takes so long
//   CUDA_STANDIN_FORBIDDEN_THREAD=name
//                                any call from a thread of that name aborts
//   CUDA_STANDIN_REFUSE=FUNCTION[/TEXT]:FIRST[-LAST],...
//                                those calls, counted from 1, do nothing and fail, with no fault;
//                                with TEXT, only launches of kernels with it in their names count
//   CUDA_STANDIN_CRASH=N         the N-th kernel that runs has a sticky fault
//   CUDA_STANDIN_HANG=TEXT       a kernel with that in its name never ends
//   CUDA_STANDIN_WRONG=TEXT      a kernel with that in its name stores wrong floats

#ifndef DTF_TEST_CUDA_STANDIN_DRIVER_H
#define DTF_TEST_CUDA_STANDIN_DRIVER_H

#include "Ptx.h"

#include <functional>
#include <memory>
#include <set>

// NOLINTNEXTLINE(bugprone-reserved-identifier): cuda.h names it.
struct CUctx_st {
  int device;
  /// A fault in a stream's work, which every later call returns.
  CUresult fault = CUDA_SUCCESS;
  std::set<CUcontext> peers;
};

namespace standin {

int64_t setting(const char *name, int64_t usual);

void logLine(const std::string &line);
template <typename... Parts>
void log(const Parts &...parts) {
  logLine(Fault::join(parts...));
}

struct Call {
  const char *name;
  /// If the call fails, so does this stream's capture.
  CUstream stream = nullptr;
  CUfunction kernel = nullptr;
  /// For a stream that a handle holds, and that can only be read under the lock.
  std::function<CUstream()> findStream;
};

/// Runs the body of a call under the lock, and turns a fault into a message and its code.
CUresult guarded(const Call &call, const std::function<void()> &body);
inline CUresult guarded(const char *name, const std::function<void()> &body) {
  return guarded(Call{name}, body);
}

/// Aborts on the forbidden thread. `guarded` calls it.
void checkThread(const char *name);

/// Lets other threads make calls meanwhile, so any handle may be gone afterwards.
void withoutLock(const std::function<void()> &body);

template <typename... Parts>
void require(bool holds, const Parts &...otherwise) {
  if (!holds)
    throw Fault(CUDA_ERROR_INVALID_VALUE, otherwise...);
}

/// Where a call puts a result.
template <typename T>
T &output(T *pointer) {
  require(pointer != nullptr, "the place for a result is null");
  return *pointer;
}

int architecture();
/// Fails until cuInit has succeeded.
void requireStart();
/// Fails for what is not a context.
CUctx_st &known(CUcontext context);
/// Fails if the thread has none.
CUctx_st &boundContext();
/// Also fails if it has had a fault.
CUctx_st &currentContext();

/// Empty for what is not a kernel.
std::string nameOf(CUfunction kernel);

/// Adds work to a stream of the current context. It runs only once something waits for it.
void enqueue(CUstream stream, const std::string &description, std::function<void()> work);
/// Work throws this if it never ends.
struct Hang : std::exception {};

// Both take any handle, even a dead one.
bool isCapturing(CUstream stream);
void invalidateCapture(CUstream stream);
/// For a call that allocates or waits, which only a relaxed capture tolerates.
void requireNoStrictCapture();

} // namespace standin

#endif // DTF_TEST_CUDA_STANDIN_DRIVER_H
