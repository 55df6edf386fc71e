// dtf-c/Runtime.h says what each call does, and what threads may share. Link DTF::Runtime.

#ifndef DTF_CPP_RUNTIME_H
#define DTF_CPP_RUNTIME_H

#include "dtf-c/Runtime.h"
#include "dtf-cpp/Base.h"

#include <functional>
#include <string_view>

namespace dtf::embed {

class Task : public Handle<dtf_task, dtf_task_destroy, dtf_task_error> {
public:
  explicit Task(const Options &options = {}) : Handle(dtf_task_create()) {
    apply(dtf_task_set, options);
    check(dtf_task_start(get()));
  }

  /// Whether a client has asked it to shut down within that time.
  bool wait(double seconds = -1) const { return dtf_task_wait(get(), seconds) != 0; }
};

class Session : public Handle<dtf_session, dtf_session_destroy, dtf_session_error> {
public:
  explicit Session(const Task &task = Task(), const Options &options = {})
      : Handle(dtf_session_create()) {
    apply(dtf_session_set, options);
    check(dtf_session_open(get(), task.get()));
  }
  explicit Session(const std::string &address, const Options &options = {})
      : Handle(dtf_session_create()) {
    apply(dtf_session_set, options);
    check(dtf_session_connect(get(), address.c_str()));
  }

  /// What a `Compiler` needs in order to compile for this session.
  Options compilerOptions() const {
    return {{"cluster", dtf_session_get(get(), "cluster")},
            {"task", dtf_session_get(get(), "task")}};
  }
  /// Frees all the state of its namespace.
  void reset() { check(dtf_session_reset(get())); }
};

/// What `Entry::sequence` gives. The tasks free its state when it goes.
using Sequence = std::unique_ptr<dtf_sequence, void (*)(dtf_sequence *)>;

class Entry : public Handle<dtf_entry, dtf_entry_destroy, dtf_entry_error> {
public:
  /// Its type has -1 for an open dimension, and no data.
  struct Port {
    std::string name;
    TensorView type;
  };

  Entry(const Session &session, std::string_view bundle, const Options &options = {})
      : Entry(options) {
    check(dtf_entry_load(get(), session.get(), bundle.data(), bundle.size()));
  }

  /// The bundle's weights go from its file straight to the tasks.
  static Entry fromFile(const Session &session, const std::string &path,
                        const Options &options = {}) {
    Entry entry(options);
    entry.check(dtf_entry_load_file(entry.get(), session.get(), path.c_str()));
    return entry;
  }

  std::vector<Port> feeds() const { return list(dtf_entry_feed); }
  std::vector<Port> fetches() const { return list(dtf_entry_fetch); }
  std::vector<Port> variables() const {
    return list([](const dtf_entry *entry, size_t index, dtf_tensor *type) {
      return dtf_entry_variable(entry, index, type, nullptr);
    });
  }

  /// Empty for a name that `dtf_entry_get` does not know.
  std::string property(const char *name) const {
    const char *value = dtf_entry_get(get(), name);
    return value ? value : "";
  }

  /// Begins a stream of steps with carried state of its own, for `Run::execute`.
  Sequence sequence() const {
    Sequence created(dtf_sequence_create(get()), dtf_sequence_destroy);
    if (!created)
      throw std::bad_alloc();
    return created;
  }

private:
  explicit Entry(const Options &options) : Handle(dtf_entry_create()) {
    apply(dtf_entry_set, options);
  }

  std::vector<Port> list(const char *(*describe)(const dtf_entry *, size_t, dtf_tensor *)) const {
    std::vector<Port> ports;
    dtf_tensor type{};
    while (const char *name = describe(get(), ports.size(), &type))
      ports.push_back({name, TensorView(type)});
    return ports;
  }
};

class Run : public Handle<dtf_run, dtf_run_destroy, dtf_run_error> {
public:
  explicit Run(const Entry &entry, const Options &options = {})
      : Handle(dtf_run_create(entry.get())) {
    set(options);
  }

  void set(const Options &options) { apply(dtf_run_set, options); }
  void feed(const std::string &name, const TensorView &value) {
    dtf_tensor view = value.forC();
    check(dtf_run_feed(get(), name.c_str(), &view));
  }
  void prepare() { check(dtf_run_prepare(get())); }
  void execute() {
    dtf_run_on_notice(get(), onNotice ? callOnNotice : nullptr, this);
    check(dtf_run_execute(get()));
  }
  void execute(Sequence &sequence) {
    dtf_run_on_notice(get(), onNotice ? callOnNotice : nullptr, this);
    check(dtf_run_execute_in(get(), sequence.get()));
  }
  void cancel() const { dtf_run_cancel(get()); }

  /// The elements live until the run executes again or is destroyed.
  TensorView fetch(const std::string &name) {
    dtf_tensor view{};
    check(dtf_run_fetch(get(), name.c_str(), &view));
    return TensorView(view);
  }
  template <typename T>
  void fetchInto(const std::string &name, T *buffer, size_t count) {
    fetch(name).as<T>();
    check(dtf_run_fetch_into(get(), name.c_str(), buffer, count * sizeof(T)));
  }

  void assign(const std::string &variable, const TensorView &value) {
    dtf_tensor view = value.forC();
    check(dtf_run_assign(get(), variable.c_str(), &view));
  }
  /// The elements live until the next such call.
  TensorView read(const std::string &variable) {
    dtf_tensor view{};
    check(dtf_run_read(get(), variable.c_str(), &view));
    return TensorView(view);
  }

  /// It is called on another thread. It may `cancel`, and must not throw.
  std::function<void(const char *)> onNotice;

private:
  static void callOnNotice(void *user, const char *text) noexcept {
    static_cast<Run *>(user)->onNotice(text);
  }
};

} // namespace dtf::embed

#endif // DTF_CPP_RUNTIME_H
