// The runtime behind a C interface: libdtf-runtime.so, which needs no LLVM. docs/embedding.md lists
// the options.
//
// One thread creates a handle, sets its options, and starts, opens or loads it. From then on any
// number of threads may share it, except for a `dtf_run`. Each keeps alive what it was made from,
// so they may be destroyed in any order.

#ifndef DTF_C_RUNTIME_H
#define DTF_C_RUNTIME_H

#include "dtf-c/Base.h"

#ifdef __cplusplus
extern "C" {
#endif

#define DTF_RUNTIME_API_MAJOR 1
#define DTF_RUNTIME_API_MINOR 7

/// Those of the library.
int dtf_runtime_api_major(void);
int dtf_runtime_api_minor(void);
/// The release, as in "0.2.0".
const char *dtf_runtime_version(void);

/// One task of a cluster, served by threads of this process. By default it is a cluster of its own,
/// and listens nowhere.
typedef struct dtf_task dtf_task;

dtf_task *dtf_task_create(void);
void dtf_task_destroy(dtf_task *task);
const char *dtf_task_error(const dtf_task *task);
int dtf_task_set(dtf_task *task, const char *option, const char *value);
/// Since 1.3. A task of its cluster as `job:index`, or null past the last. The first is the one
/// that calls by default. Unless `address` is null, it gets the task's. Both live until an option
/// is set.
const char *dtf_task_member(const dtf_task *task, size_t index, const char **address);
int dtf_task_start(dtf_task *task);
/// Returns 1 as soon as a client has asked the cluster to shut down, or 0 after `seconds`. If that
/// is negative, it waits without end. The task serves until it is destroyed, either way.
int dtf_task_wait(const dtf_task *task, double seconds);

/// A client of one task, which is the caller of all that it runs.
typedef struct dtf_session dtf_session;

dtf_session *dtf_session_create(void);
void dtf_session_destroy(dtf_session *session);
const char *dtf_session_error(const dtf_session *session);
int dtf_session_set(dtf_session *session, const char *option, const char *value);
/// Opens it on a task of this process, or on the one at `host:port`. If that connection is lost,
/// all later calls fail: make a new session.
int dtf_session_open(dtf_session *session, const dtf_task *task);
int dtf_session_connect(dtf_session *session, const char *address);
/// Since 1.1. Makes a `dtf_session_connect` that still waits, and any later one, end with
/// `DTF_CANCELLED`. Any thread may call it.
void dtf_session_cancel(dtf_session *session);
/// The value that the compiler's option "cluster", "task" or "cpu" needs for this session; null for
/// another name, or if it is not open. It lives as long as the session.
const char *dtf_session_get(const dtf_session *session, const char *option);
/// Since 1.3. Frees all the state of its namespace, on each task that is up. Only the calling
/// thread may ask for its error.
int dtf_session_reset(dtf_session *session);

/// One entry of a bundle, loaded into a session. The tasks free its code and constants once it and
/// its runs are destroyed. Its state stays.
typedef struct dtf_entry dtf_entry;

dtf_entry *dtf_entry_create(void);
void dtf_entry_destroy(dtf_entry *entry);
const char *dtf_entry_error(const dtf_entry *entry);
int dtf_entry_set(dtf_entry *entry, const char *option, const char *value);
/// Also restores the variables: those that the option "restore" names, or else those of the bundle
/// or of its SavedModel.
int dtf_entry_load(dtf_entry *entry, const dtf_session *session, const void *bundle, size_t size);
/// Since 1.2. The same for a bundle in a file, whose weights go from there straight to the tasks.
int dtf_entry_load_file(dtf_entry *entry, const dtf_session *session, const char *path);
/// Since 1.1. Makes a `dtf_entry_load` that is under way, and any later one, end with
/// `DTF_CANCELLED`. What it has restored by then stays. Any thread may call it.
void dtf_entry_cancel(dtf_entry *entry);
/// Since 1.6. The bytes of weights that its load or one of its runs is giving to the tasks, and how
/// many of those have arrived. Both are 0 at other times. Any thread may call it.
void dtf_entry_progress(const dtf_entry *entry, uint64_t *done, uint64_t *total);
/// The name of a feed or a fetch, or null past the last. Unless `type` is null, it gets the type,
/// with -1 for an open dimension and without data. Both live as long as the entry.
const char *dtf_entry_feed(const dtf_entry *entry, size_t index, dtf_tensor *type);
const char *dtf_entry_fetch(const dtf_entry *entry, size_t index, dtf_tensor *type);
/// Since 1.3. Likewise, a variable that the entry uses. Unless `home` is null, it gets the
/// variable's task as `job:index`, or if that is split, a description of all its parts. Entries
/// share a variable if they agree on its name and its home.
const char *dtf_entry_variable(const dtf_entry *entry, size_t index, dtf_tensor *type,
                               const char **home);
/// Since 1.5. What is known of a loaded entry, or null for another name. It lives as long as the
/// entry. "tasks" is the number of tasks that a step uses. "carries-state" and "keeps-rows-apart"
/// are "true" or "false". The last says that callers' feeds whose first size is open may be joined
/// along that axis, and all fetches divided there, with the same results.
const char *dtf_entry_get(const dtf_entry *entry, const char *property);

/// Since 1.4. One stream of steps of an entry that was compiled with "carry", and the state that
/// goes from each step to the next. The tasks free that when it is destroyed, or its process ends.
typedef struct dtf_sequence dtf_sequence;

/// Null also if the entry is not loaded.
dtf_sequence *dtf_sequence_create(const dtf_entry *entry);
void dtf_sequence_destroy(dtf_sequence *sequence);

/// The feeds, options and results of running an entry. One thread may use it at a time, and as
/// often as it likes.
typedef struct dtf_run dtf_run;

/// Null also if the entry is not loaded.
dtf_run *dtf_run_create(const dtf_entry *entry);
void dtf_run_destroy(dtf_run *run);
const char *dtf_run_error(const dtf_run *run);
int dtf_run_set(dtf_run *run, const char *option, const char *value);
/// `callback` hears, on another thread, whom a step is waiting for. Of this library it may call
/// only `dtf_run_cancel`. Null turns it off.
void dtf_run_on_notice(dtf_run *run, void (*callback)(void *user, const char *text), void *user);
/// Copies a value, and converts it to the feed's type. It stays until it is replaced.
int dtf_run_feed(dtf_run *run, const char *name, const dtf_tensor *value);
/// Since 1.6. As `dtf_run_feed`, but for the next execution only. Until that returns, the elements
/// must stay where and as they are. They are read in place if they are large and of the feed's
/// type, and if the entry runs in this process alone, without a timeout, and keeps no state.
int dtf_run_lend(dtf_run *run, const char *name, const dtf_tensor *value);
/// Since 1.5. Does what a first step would do before it begins: waits for the entry's tasks, and
/// gives them its code and weights. While they are up and have those, it sends nothing.
int dtf_run_prepare(dtf_run *run);
/// If the entry carries state, the steps are a sequence of their own, which ends with them.
int dtf_run_execute(dtf_run *run);
/// Since 1.4. Takes the next steps of a sequence of the same entry, which must be in no other such
/// call. A step that fails leaves the sequence as it was. With null, it is `dtf_run_execute`.
int dtf_run_execute_in(dtf_run *run, dtf_sequence *sequence);
/// Since 1.7, for a caller that must not block for long. Begins the next execution, in `sequence`
/// unless that is null. It may run the first small ops itself, and then waits at most so long.
/// `dtf_run_execute_in`, with the same sequence, completes it and reports any error. Until then the
/// run takes no feeds or options, and the sequence must live. It returns 1 only if that call will
/// not wait. To destroy the run instead cancels the steps.
int dtf_run_begin(dtf_run *run, dtf_sequence *sequence, double seconds);
/// Makes the `dtf_run_execute` that is under way, or else the next, end with `DTF_CANCELLED`,
/// unless its last step has ended already. Any thread may call it.
void dtf_run_cancel(dtf_run *run);
/// A view of a result, which lives until the run executes again or is destroyed.
int dtf_run_fetch(dtf_run *run, const char *name, dtf_tensor *view);
/// Copies a result that is not strings into the caller's buffer, which must have its exact size.
int dtf_run_fetch_into(dtf_run *run, const char *name, void *buffer, size_t bytes);
/// Since 1.6. Memory that belongs to the caller, who may write to it. It counts toward the
/// process's limit on tensors.
typedef struct dtf_buffer dtf_buffer;
void dtf_buffer_destroy(dtf_buffer *buffer);
/// Since 1.6. Hands over a result that is not strings, which the run then no longer has. `view`
/// lives as long as `*buffer`. It is copied only if something else holds it too, such as a
/// variable.
int dtf_run_take(dtf_run *run, const char *name, dtf_tensor *view, dtf_buffer **buffer);
/// Since 1.3. Sets a variable of the entry to a copy of `value`, at once, wherever its parts are.
int dtf_run_assign(dtf_run *run, const char *name, const dtf_tensor *value);
/// Since 1.3. A view of a variable's present value, which lives until the next such call.
int dtf_run_read(dtf_run *run, const char *name, dtf_tensor *view);

#ifdef __cplusplus
}
#endif

#endif // DTF_C_RUNTIME_H
