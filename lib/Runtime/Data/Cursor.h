// An iterator is a tree of cursors, one for each stage. A cursor never waits: asked for an element
// that is not there yet, it says so, and is asked again when something has arrived. So all that it
// knows is in its fields, and can be saved at any time. One thread at a time works on a tree.

#ifndef DTF_RUNTIME_DATA_CURSOR_H
#define DTF_RUNTIME_DATA_CURSOR_H

#include "Archive.h"

#include "dtf/Runtime/ThreadPool.h"

namespace dtf::data {

/// After `Failed`, a cursor goes on with its next element.
enum class Poll : uint8_t { Ready, Pending, Ended, Failed };

/// What is told, from any thread, that a cursor which was pending may now go on.
class Observer {
public:
  virtual ~Observer() = default;
  virtual void notify() = 0;
};

/// What the cursors of one tree share.
struct Context {
  Poll fail(Status status) {
    failure = std::move(status);
    return Poll::Failed;
  }

  ThreadPool &pool;
  std::weak_ptr<Observer> observer;
  /// That of the latest `Poll::Failed`.
  Status failure;
  /// How many more elements may pass between cursors before other work has a turn.
  int64_t budget = 0;
  /// A step has come for an element, so work that is done ahead should give way.
  std::atomic<bool> isInterrupted = false;
  /// Some cursor has work to do in `advance`.
  bool worksAhead = false;
};

/// An element, or the failure in its place.
struct Outcome {
  /// Hands it on as a cursor does.
  Poll moveTo(Context &context, Element &to) {
    to = std::move(element);
    return failure.ok() ? Poll::Ready : context.fail(failure);
  }
  void transfer(Archive &archive) { archive(element, failure); }

  Element element;
  Status failure;
};

/// What the compiler knows of a stage.
struct StageInfo {
  /// For errors.
  std::string node;
  /// Its op and its type, which a saved position must agree with.
  std::string label;
  /// Of all components in turn. Generated code relies on them.
  Shape dims;
};

class Cursor;
using CursorPointer = std::unique_ptr<Cursor>;
using Opener = std::function<CursorPointer()>;

/// A stage with its inputs and settings. It never changes.
struct Dataset {
  std::shared_ptr<const StageInfo> info;
  Opener open;
};
using DatasetPointer = std::shared_ptr<const Dataset>;

Result<Tensor> handleTo(const DatasetPointer &dataset);
DatasetPointer datasetBehind(const Tensor &handle);

/// The elements of a dataset, as the next stage sees them. Its cursor is opened at the first pull.
class Stream {
public:
  explicit Stream(DatasetPointer dataset) : dataset(std::move(dataset)) {}

  /// Once it has ended, it stays so until `restart`.
  Poll pull(Context &context, Element &element);
  /// Pulls into a buffer's outcome. A failure counts as `Ready` there.
  Poll pull(Context &context, Outcome &outcome);
  void advance(Context &context);
  void restart(Context &context, bool isNextEpoch = false);
  void transfer(Archive &archive);

private:
  void open();

  DatasetPointer dataset;
  CursorPointer cursor;
  bool hasEnded = false;
};

class Cursor {
public:
  Cursor() = default;
  explicit Cursor(const DatasetPointer &dataset) { inputs.emplace_back(dataset); }
  virtual ~Cursor() = default;

  virtual Poll next(Context &context, Element &element) = 0;
  /// Does what can be done before the next element is asked for.
  virtual void advance(Context &context);
  /// Goes back to the first element. It keeps what outlasts a pass, such as a cache. `isNextEpoch`
  /// says that the next stage is a repeat, which is going on to its next epoch.
  virtual void restart(Context &context, bool isNextEpoch);
  /// Its own fields, without its inputs.
  virtual void transfer(Archive &archive) {}

protected:
  friend class Stream;

  Stream &input() { return inputs.front(); }
  /// Forgets its own fields, for `restart`.
  virtual void clear() {}

  /// Fails in the stage's name.
  template <typename... Parts>
  Poll refuse(Context &context, const Parts &...parts) const {
    return context.fail(invalidArgument(info->node, ": ", parts...));
  }

  std::vector<Stream> inputs;
  const StageInfo *info = nullptr;
};

/// Opens cursors of class `T` on copies of the arguments.
template <typename T, typename... Arguments>
Opener openerOf(Arguments... arguments) {
  return [... kept = std::move(arguments)] { return std::make_unique<T>(kept...); };
}

template <typename T>
Result<Tensor> scalarOf(ElementType type, T value) {
  DTF_ASSIGN(Tensor scalar, Tensor::allocate(type, {}));
  scalar.values<T>()[0] = value;
  return scalar;
}

} // namespace dtf::data

#endif // DTF_RUNTIME_DATA_CURSOR_H
