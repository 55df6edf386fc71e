#include "SharedMemory.h"

#include "../Runner.h"

#include "Link.h"

#include "dtf/Runtime/Session.h"
#include "dtf/Support/Files.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>

namespace dtf {

namespace fs = std::filesystem;

/// Small enough to stay in the caches while a large tensor streams through.
static constexpr size_t kRingBytes = 512 << 10;
/// The reader may begin on one piece while the writer copies the next.
static constexpr size_t kPieceBytes = 64 << 10;

static constexpr const char *kName = "dtf-link";

struct SharedMemory::Segment {
  /// What one side receives.
  struct Inbox {
    /// Counts the reasons to look. The side sleeps on it.
    alignas(64) std::atomic<uint32_t> bell;
    std::atomic<bool> isAsleep;
    std::atomic<uint64_t> written;
    alignas(64) std::atomic<uint64_t> read;
    std::atomic<bool> writerWaits;
    alignas(64) std::array<char, kRingBytes> bytes;
  };

  uint64_t cookie;
  std::array<Inbox, 2> inboxes;
};

/// Equal for two processes that see each other under /proc.
static std::string hostIdentity() {
  Result<std::string> boot = readFile("/proc/sys/kernel/random/boot_id");
  std::error_code ignored;
  return (boot.ok() ? *boot : "") + fs::read_symlink("/proc/self/ns/pid", ignored).string();
}

std::unique_ptr<SharedMemory> SharedMemory::map(int file, int side) {
  struct stat info{};
  bool isSound = file >= 0 && fstat(file, &info) == 0 && info.st_size == sizeof(Segment) &&
                 info.st_uid == geteuid() && (fcntl(file, F_GET_SEALS) & F_SEAL_SHRINK) != 0;
  void *address = isSound
                      ? mmap(nullptr, sizeof(Segment), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                      : MAP_FAILED;
  if (address != MAP_FAILED)
    return std::unique_ptr<SharedMemory>(
        new SharedMemory(file, static_cast<Segment *>(address), side));
  if (file >= 0)
    close(file);
  return nullptr;
}

std::unique_ptr<SharedMemory> SharedMemory::create() {
  int file = memfd_create(kName, MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (file >= 0 && fchmod(file, S_IRUSR | S_IWUSR) == 0 && ftruncate(file, sizeof(Segment)) == 0)
    fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW);
  std::unique_ptr<SharedMemory> memory = map(file, 0);
  if (memory)
    memory->segment->cookie = uniqueNumber();
  return memory;
}

proto::MemoryOffer SharedMemory::offer() const {
  proto::MemoryOffer offer;
  offer.set_host(hostIdentity());
  offer.set_process(getpid());
  offer.set_file(file);
  offer.set_cookie(segment->cookie);
  return offer;
}

std::unique_ptr<SharedMemory> SharedMemory::accept(const proto::MemoryOffer &offer) {
  std::string path = strCat("/proc/", offer.process(), "/fd/", offer.file());
  std::error_code ignored;
  // Merely opening another kind of file could have effects.
  if (offer.host() != hostIdentity() ||
      !fs::read_symlink(path, ignored).string().starts_with(strCat("/memfd:", kName, " ")))
    return nullptr;
  std::unique_ptr<SharedMemory> memory = map(open(path.c_str(), O_RDWR | O_CLOEXEC), 1);
  return memory && memory->segment->cookie == offer.cookie() ? std::move(memory) : nullptr;
}

SharedMemory::~SharedMemory() {
  stop();
  munmap(segment, sizeof(Segment));
  close(file);
}

void SharedMemory::ring(int whom) {
  Segment::Inbox &inbox = segment->inboxes[whom];
  ++inbox.bell;
  if (inbox.isAsleep.exchange(false))
    syscall(SYS_futex, &inbox.bell, FUTEX_WAKE, 1, nullptr, nullptr, 0);
}

void SharedMemory::await(uint32_t seen) {
  Segment::Inbox &inbox = segment->inboxes[side];
  spinner.await([&] { return inbox.bell != seen; });
  while (inbox.bell == seen) {
    inbox.isAsleep = true;
    syscall(SYS_futex, &inbox.bell, FUTEX_WAIT, seen, nullptr, nullptr, 0);
    inbox.isAsleep = false;
  }
}

void SharedMemory::write(FrameQueue &queue) {
  Segment::Inbox &inbox = segment->inboxes[1 - side];
  while (!queue.empty()) {
    uint64_t written = inbox.written.load(std::memory_order_relaxed);
    auto room = [&] { return kRingBytes - std::min<uint64_t>(written - inbox.read, kRingBytes); };
    if (room() == 0) {
      inbox.writerWaits = true;
      if (room() == 0)
        return;
    }
    size_t start = written % kRingBytes;
    inbox.written =
        written +
        queue.copyTo(std::span(inbox.bytes)
                         .subspan(start, std::min({room(), kRingBytes - start, kPieceBytes})));
    ring(1 - side);
  }
}

bool SharedMemory::read(const std::function<void(std::string_view)> &receive) {
  Segment::Inbox &inbox = segment->inboxes[side];
  uint64_t position = inbox.read.load(std::memory_order_relaxed);
  uint64_t end = position + std::min<uint64_t>(inbox.written - position, kRingBytes);
  if (position == end)
    return false;
  Runner::Scope scope;
  while (position < end) {
    size_t start = position % kRingBytes;
    size_t count = std::min({end - position, kRingBytes - start, kPieceBytes});
    receive({&inbox.bytes[start], count});
    inbox.read = position += count;
    if (inbox.writerWaits && inbox.writerWaits.exchange(false))
      ring(1 - side);
  }
  return true;
}

void SharedMemory::start(std::function<void(std::string_view)> receive,
                         std::function<void()> resume) {
  thread = std::thread([this, receive = std::move(receive), resume = std::move(resume)] {
    Runner::serveNetwork();
    while (true) {
      uint32_t seen = segment->inboxes[side].bell;
      bool isLast = isStopping;
      bool gotAny = read(receive);
      if (isLast)
        return;
      resume();
      if (!gotAny)
        await(seen);
    }
  });
}

void SharedMemory::stop() {
  if (!thread.joinable())
    return;
  isStopping = true;
  segment->inboxes[side].isAsleep = true;
  ring(side);
  thread.join();
}

} // namespace dtf
