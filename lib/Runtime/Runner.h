#ifndef DTF_RUNTIME_RUNNER_H
#define DTF_RUNTIME_RUNNER_H

#include "Subnormals.h"

#include "dtf/Runtime/Kernel.h"

namespace dtf {

/// Output that is worth collecting while a thread has more small work to do.
class Flushable {
public:
  virtual ~Flushable() = default;
  virtual void flush() = 0;
};

/// Runs the calls that became ready on this thread. Small ones run in place, which spares a wake-up
/// and lets their messages travel together; large ones go to the pool.
class Runner {
public:
  /// When a thread's outermost scope ends, it runs what was pushed. Hold no lock then.
  class Scope {
  public:
    Scope();
    Scope(const Scope &) = delete;
    ~Scope();

  private:
    FlushSubnormals flushing;
  };

  /// While one lives, this thread hands over as a network thread does.
  class Impatience {
  public:
    explicit Impatience(bool isOn) : before(std::exchange(ofThisThread().isImpatient, isOn)) {}
    Impatience(const Impatience &) = delete;
    ~Impatience() { ofThisThread().isImpatient = before; }

  private:
    bool before;
  };

  /// Both require a scope.
  static void push(const Call &call);
  static void flushSoon(std::shared_ptr<Flushable> output);

  /// Marks this thread as one that peers rely on for signs of life.
  static void serveNetwork();
  /// Such a thread runs only short steps, beside peers that may need the other cores. Those would
  /// lose more by waking a helper than they gain.
  static bool isNetworkThread() { return ofThisThread().servesNetwork; }
  /// A device's driver can block for seconds, and any kernel may meet a variable that is on that
  /// device. So once the process has opened one, such threads run no kernels.
  static void noteDeviceInUse();
  static bool mustHandOver();

private:
  static Runner &ofThisThread();
  static Status checkInputs(const Call &call);
  static int64_t costOf(const Call &call);
  static void execute(const Call &call);
  static void executeLarge(const Call &call);
  static void executeAdmitted(const Call &call, uint64_t bytes);
  static void handOver(std::vector<Call> calls);

  void drain();
  bool runSmallCalls();
  void flush();

  int depth = 0;
  bool servesNetwork = false, isImpatient = false;
  std::vector<Call> ready;
  std::vector<Call> large;
  std::vector<std::shared_ptr<Flushable>> outputs;
};

} // namespace dtf

#endif // DTF_RUNTIME_RUNNER_H
