// A stage's function runs as a small step of its own. It may outlive the step that described the
// stage, and that step's program too.

#ifndef DTF_RUNTIME_DATA_FUNCTION_H
#define DTF_RUNTIME_DATA_FUNCTION_H

#include "Cursor.h"

#include "dtf/Runtime/Step.h"

namespace dtf::data {

/// One of an instruction's blocks, as a program.
struct FunctionCode {
  /// Takes the blocks out of the instruction. The rest of its program may hold the iterator, which
  /// therefore must not hold that.
  static std::vector<std::shared_ptr<FunctionCode>> takeFrom(const KernelSetup &setup);

  std::shared_ptr<const Executable> executable;
  /// Its latest call took less time than handing one to another thread is worth.
  std::atomic<bool> isQuick = false;
};

struct Function {
  std::shared_ptr<FunctionCode> code;
  /// The outside values, which it takes after its own arguments.
  Element captured;
};

/// A tensor that stays valid after its step, and after its program is unloaded.
Result<Tensor> retain(const Tensor &tensor);

/// One call of a function at a time. Destroying it cancels that. It has nothing to save, since a
/// restored cursor calls the function again.
class Invocation {
public:
  Invocation() = default;
  Invocation(Invocation &&) = default;
  Invocation &operator=(Invocation &&other) noexcept;
  ~Invocation() { cancel(); }

  /// Does nothing while a call is under way.
  void begin(Context &context, const Function &function, const Element &arguments);
  /// Begins a call if need be. Unless it is pending, the next poll begins another.
  Poll poll(Context &context, const Function &function, const Element &arguments, Element &results);
  /// Lets the call go on, with nobody waiting for it.
  void detach() { state.reset(); }
  void cancel();

private:
  struct State;
  std::shared_ptr<State> state;
};

} // namespace dtf::data

#endif // DTF_RUNTIME_DATA_FUNCTION_H
