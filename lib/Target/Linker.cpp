#include "Linker.h"

#include "dtf/Support/Files.h"

#include "lld/Common/Driver.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <mutex>
#include <thread>

LLD_HAS_DRIVER(elf)

namespace dtf {

/// Reads a pipe that does not block, until it is empty and no more is to come.
static std::string drain(int pipe, const std::stop_token &isWritten) {
  std::string bytes;
  std::array<char, 1 << 16> piece{};
  pollfd readable{pipe, POLLIN, 0};
  while (true) {
    bool isLast = isWritten.stop_requested();
    if (ssize_t count = read(pipe, piece.data(), piece.size()); count > 0)
      bytes.append(piece.data(), count);
    else if (isLast)
      return bytes;
    else
      poll(&readable, 1, /*timeout=*/100);
  }
}

Result<std::string> linkSharedObject(std::string_view object) {
  DTF_ASSIGN(TemporaryFolder folder, TemporaryFolder::create());
  std::string input = folder.path("kernels.o");
  DTF_TRY(writeFile(input, object));
  // lld keeps its state in globals.
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  // For a regular file, LLVM would take over the process's signals, so as to remove it on a crash.
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0)
    return fileFailure("create", "a pipe");
  std::string output = strCat("/proc/self/fd/", ends[1]), library, log;
  std::jthread reader([&](const std::stop_token &stop) { library = drain(ends[0], stop); });
  llvm::raw_string_ostream stream(log);
  lld::Result linked = lld::lldMain(
      {"ld.lld", "-shared", "--strip-all", "--threads=1", "-o", output.c_str(), input.c_str()},
      stream, stream, {{lld::Gnu, &lld::elf::link}});
  reader.request_stop();
  close(ends[1]);
  reader.join();
  close(ends[0]);
  if (linked.retCode != 0)
    return Status(StatusCode::Internal, "the kernels could not be linked: ", log);
  return library;
}

} // namespace dtf
