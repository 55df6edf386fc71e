// What happens around every call: the lock, the log, and the trouble that the settings plant.

#include "Handles.h"

#include <pthread.h>

#include <fstream>
#include <iostream>
#include <mutex>
#include <thread>

namespace standin {
namespace {

/// Work runs on whichever thread waits for it, but a GPU does not flush subnormals for that thread.
class UsualFloats {
public:
  UsualFloats() {
    std::fegetenv(&callers);
    std::fesetenv(FE_DFL_ENV);
  }
  UsualFloats(const UsualFloats &) = delete;
  ~UsualFloats() { std::fesetenv(&callers); }

private:
  std::fenv_t callers{};
};

struct Shared {
  std::mutex mutex;
  std::ofstream log;
  /// For each rule of refusal, by its place in the list and its text, the calls that it has seen.
  std::map<std::pair<int, std::string>, int64_t> counts;
};

/// It is never destroyed, since other threads may outlast the statics.
Shared &shared() {
  static auto &instance = *new Shared;
  return instance;
}

std::string_view withoutVersion(std::string_view name) { return name.substr(0, name.find("_v")); }

[[noreturn]] void die(const std::string &message) {
  std::cerr << "cuda stand-in: " + message + "\n";
  std::abort();
}

void startSlowly(std::string_view name) {
  if (name != "cuInit" && name != "cuModuleLoadDataEx" && name != "cublasLtCreate" &&
      name != "cudnnCreate")
    return;
  std::chrono::milliseconds delay(setting("CUDA_STANDIN_SLOW_START", -1));
  if (delay.count() < 0)
    return;
  log("begin ", name);
  withoutLock([&] { std::this_thread::sleep_for(delay); });
}

struct Rule {
  explicit Rule(const std::string &whole) {
    std::istringstream parts(whole);
    std::getline(parts, function, ':');
    if (size_t slash = function.find('/'); slash != std::string::npos) {
      text = function.substr(slash + 1);
      function.resize(slash);
    }
    parts >> first;
    last = first;
    if (parts && !parts.eof() && parts.get() == '-')
      parts >> last;
    if (!parts || !parts.eof() || first < 1 || last < first)
      die("CUDA_STANDIN_REFUSE has '" + whole + "', which is not FUNCTION[/TEXT]:FIRST[-LAST]");
  }

  std::string function, text;
  int64_t first = 0, last = 0;
};

void refuseIfAsked(std::string_view name, CUfunction kernel) {
  const char *rules = std::getenv("CUDA_STANDIN_REFUSE");
  if (!rules)
    return;
  std::istringstream list(rules);
  bool refuses = false;
  int place = 0;
  for (std::string whole; std::getline(list, whole, ','); ++place) {
    Rule rule(whole);
    if (rule.function != name || nameOf(kernel).find(rule.text) == std::string::npos)
      continue;
    int64_t count = ++shared().counts[{place, whole}];
    refuses |= count >= rule.first && count <= rule.last;
  }
  if (!refuses)
    return;
  log("refuse ", name);
  if (name == "cuLaunchKernel" || name == "cuGraphLaunch")
    throw Fault(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  throw Fault(name.ends_with("Async") || name == "cuEventRecord" ? CUDA_ERROR_INVALID_VALUE
                                                                 : CUDA_ERROR_OUT_OF_MEMORY);
}

} // namespace

int64_t setting(const char *name, int64_t usual) {
  const char *text = std::getenv(name);
  return text ? std::strtoll(text, nullptr, 10) : usual;
}

void logLine(const std::string &line) {
  if (shared().log.is_open())
    shared().log << line + "\n" << std::flush;
}

uintptr_t nextHandle() {
  // Like a device's addresses, these lie where the host has no memory.
  static uintptr_t last = uintptr_t{0xA0} << 56;
  return last += 16;
}

void checkThread(const char *name) {
  const char *forbidden = std::getenv("CUDA_STANDIN_FORBIDDEN_THREAD");
  std::array<char, 16> thread{};
  if (forbidden && pthread_getname_np(pthread_self(), thread.data(), thread.size()) == 0 &&
      std::string_view(forbidden).substr(0, thread.size() - 1) == thread.data())
    die(Fault::join(withoutVersion(name), " is called on the forbidden thread ", forbidden));
}

void withoutLock(const std::function<void()> &body) {
  shared().mutex.unlock();
  body();
  shared().mutex.lock();
}

CUresult guarded(const Call &call, const std::function<void()> &body) {
  checkThread(call.name);
  std::string_view name = withoutVersion(call.name);
  UsualFloats floats;
  std::scoped_lock lock(shared().mutex);
  if (!shared().log.is_open())
    if (const char *path = std::getenv("CUDA_STANDIN_LOG"))
      shared().log.open(path, std::ios::app);
  try {
    startSlowly(name);
    // The libraries' descriptors need no driver.
    if (name != "cuInit" && !name.starts_with("cublas") && !name.starts_with("cudnn"))
      requireStart();
    refuseIfAsked(name, call.kernel);
    body();
    return CUDA_SUCCESS;
  } catch (const Fault &fault) {
    invalidateCapture(call.findStream ? call.findStream() : call.stream);
    // A fault without words is an answer that a sound program may get.
    if (*fault.what())
      std::cerr << Fault::join("cuda stand-in: ", call.name, ": ", fault.what(), "\n");
    return fault.code;
  }
}

} // namespace standin
