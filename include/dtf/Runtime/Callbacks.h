// What `dtf.callback` needs from the process that hosts a task.

#ifndef DTF_RUNTIME_CALLBACKS_H
#define DTF_RUNTIME_CALLBACKS_H

#include "dtf/Runtime/Kernel.h"

namespace dtf {

/// Runs functions outside the task.
class CallbackHost {
public:
  struct Request {
    std::string function;
    Values arguments;
    /// Asked before a request that has had to wait begins. Once it is false, `done` is dropped.
    std::function<bool()> isWanted;
    /// Called once, on any thread.
    std::function<void(Result<Values>)> done;
  };

  virtual ~CallbackHost() = default;
  /// It does not block, and any thread may call it.
  virtual void call(Request request) = 0;
};

/// What the boxes hold, stacked under their own shape. Any other tensor stays as it is.
Result<Tensor> openBoxes(const Tensor &boxes);

} // namespace dtf

#endif // DTF_RUNTIME_CALLBACKS_H
