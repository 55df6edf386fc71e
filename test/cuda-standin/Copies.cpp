// The driver's calls that copy and fill memory.

#include "Streams.h"

#include <cstring>

using namespace standin;

/// The addresses are checked now, and again when the copy happens.
static std::function<void()> copying(int toOwner, uint64_t to, int fromOwner, uint64_t from,
                                     size_t bytes) {
  checkArgument(toOwner, to, bytes);
  checkArgument(fromOwner, from, bytes);
  require(!overlap(to, bytes, from, bytes), "the two ranges overlap");
  return [=] {
    std::memcpy(touch(toOwner, to, bytes, true), touch(fromOwner, from, bytes, false), bytes);
  };
}

static void copy(CUstream stream, const char *kind, int toOwner, uint64_t to, int fromOwner,
                 uint64_t from, size_t bytes) {
  enqueue(stream, Fault::join(kind, " ", bytes), copying(toOwner, to, fromOwner, from, bytes));
}

std::function<void()> standin::workOf(const CUDA_MEMCPY3D &copy) {
  require(copy.WidthInBytes > 0 && copy.Height == 1 && copy.Depth == 1, "an edit needs one row");
  auto sideOf = [](CUmemorytype memory, const void *host, uint64_t device) {
    require(memory == CU_MEMORYTYPE_HOST || memory == CU_MEMORYTYPE_DEVICE, "a bad type of memory");
    return memory == CU_MEMORYTYPE_HOST
               ? std::pair(Region::kPinned, reinterpret_cast<uint64_t>(host))
               : std::pair(currentContext().device, device);
  };
  auto [toOwner, to] = sideOf(copy.dstMemoryType, copy.dstHost, copy.dstDevice);
  auto [fromOwner, from] = sideOf(copy.srcMemoryType, copy.srcHost, copy.srcDevice);
  return copying(toOwner, to + copy.dstXInBytes, fromOwner, from + copy.srcXInBytes,
                 copy.WidthInBytes);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
  return guarded({__func__, stream}, [&] {
    copy(stream, "upload", currentContext().device, to, Region::kPinned,
         reinterpret_cast<uint64_t>(from), bytes);
  });
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return guarded({__func__, stream}, [&] {
    copy(stream, "download", Region::kPinned, reinterpret_cast<uint64_t>(to),
         currentContext().device, from, bytes);
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return guarded({__func__, stream}, [&] {
    copy(stream, "copy", currentContext().device, to, currentContext().device, from, bytes);
  });
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext toContext, CUdeviceptr from,
                           CUcontext fromContext, size_t bytes, CUstream stream) {
  return guarded({__func__, stream}, [&] {
    copy(stream, "peer", known(toContext).device, to, known(fromContext).device, from, bytes);
  });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  return guarded({__func__, stream}, [&] {
    int device = currentContext().device;
    checkArgument(device, to, bytes);
    enqueue(stream, Fault::join("fill ", bytes),
            [=] { std::memset(touch(device, to, bytes, true), value, bytes); });
  });
}
