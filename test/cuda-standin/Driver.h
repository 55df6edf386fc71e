// What the stand-in's calls share. One lock serialises them all.
//
// The environment shapes the machine:
//   CUDA_STANDIN_GPUS       how many there are before CUDA_VISIBLE_DEVICES; 2
//   CUDA_STANDIN_MEMORY     the bytes of each; 8 GiB
//   CUDA_STANDIN_ARCH       their compute capability; 90
//   CUDA_STANDIN_VERSION    the driver's version of CUDA; that of the headers
//   CUDA_STANDIN_EPILOGUES  0 makes cuBLASLt find no algorithm for an epilogue
//   CUDA_STANDIN_LOG        a file that gets a line for each allocation, wait and piece of work

#ifndef DTF_TEST_CUDA_STANDIN_DRIVER_H
#define DTF_TEST_CUDA_STANDIN_DRIVER_H

#include "Ptx.h"

#include <functional>
#include <memory>

// NOLINTBEGIN(bugprone-reserved-identifier): cuda.h names these.
struct CUctx_st {
  int device;
  /// A fault in a stream's work, which every later call returns.
  CUresult fault = CUDA_SUCCESS;
};

struct CUfunc_st {
  CUcontext context;
  std::weak_ptr<standin::Module> module;
  const standin::Kernel *kernel;
};
// NOLINTEND(bugprone-reserved-identifier)

namespace standin {

int64_t setting(const char *name, int64_t usual);

void logLine(const std::string &line);
template <typename... Parts>
void log(const Parts &...parts) {
  logLine(Fault::join(parts...));
}

/// Runs the body of the call `name`, and turns a fault into a message and its code.
CUresult guarded(const char *name, const std::function<void()> &body);

template <typename... Parts>
void require(bool holds, const Parts &...otherwise) {
  if (!holds)
    throw Fault(CUDA_ERROR_INVALID_VALUE, otherwise...);
}

/// Fails if the thread has none, or if it has had a fault.
CUctx_st &currentContext();

/// Adds work to a stream of the current context. It runs only once something waits for it.
void enqueue(CUstream stream, const std::string &description, std::function<void()> work);

} // namespace standin

#endif // DTF_TEST_CUDA_STANDIN_DRIVER_H
