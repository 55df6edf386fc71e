#ifndef DTF_RUNTIME_TRANSPORT_SHAREDMEMORY_H
#define DTF_RUNTIME_TRANSPORT_SHAREDMEMORY_H

#include "../Spinner.h"
#include "Framing.h"

#include <thread>

namespace dtf {

/// A stream of bytes in each direction, between two processes of one user on one host. The memory
/// has no name in any file system, so it goes with the two, however they end.
class SharedMemory {
public:
  /// Null if the system has none to give.
  static std::unique_ptr<SharedMemory> create();
  /// Null unless the offer is from this host, and this process may open it.
  static std::unique_ptr<SharedMemory> accept(const proto::MemoryOffer &offer);
  SharedMemory(const SharedMemory &) = delete;
  ~SharedMemory();

  proto::MemoryOffer offer() const;

  /// Starts a thread, which calls `receive` with the bytes that arrive, and `resume` when a `write`
  /// that left some behind can go on. The calls for one burst share a runner's scope.
  void start(std::function<void(std::string_view)> receive, std::function<void()> resume);
  /// Returns when what has arrived has been received.
  void stop();

  /// Moves as much as there is room for. One thread at a time may call it.
  void write(FrameQueue &queue);

private:
  struct Segment;
  SharedMemory(int file, Segment *segment, int side) : file(file), segment(segment), side(side) {}
  static std::unique_ptr<SharedMemory> map(int file, int side);

  bool read(const std::function<void(std::string_view)> &receive);
  void ring(int whom);
  void await(uint32_t seen);

  int file;
  Segment *segment;
  /// 0 for the process that created it.
  int side;
  std::atomic<bool> isStopping = false;
  Spinner spinner;
  std::thread thread;
};

} // namespace dtf

#endif // DTF_RUNTIME_TRANSPORT_SHAREDMEMORY_H
