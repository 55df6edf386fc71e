#include "Handles.h"

#include "dtf/Runtime/TaskFlags.h"

using namespace dtf;

dtf_session::dtf_session() {
  addLinkFlags(options, links);
  options.add("namespace=NAME", "", space);
  options.addSeconds("peer-timeout=SECONDS", "", patience.peerTimeoutSeconds);
  options.add("abort-after-restart", "", patience.abortsAfterRestart);
}

/// `reach` gives the new state its session.
template <typename Reach>
static int open(dtf_session &handle, Reach reach) {
  return runForC(handle.error, [&]() -> Status {
    if (handle.open)
      return Status(StatusCode::FailedPrecondition, "the session is open already");
    auto state = std::make_shared<capi::OpenSession>();
    DTF_TRY(reach(*state));
    const Session &session = *state->session;
    state->space = handle.space;
    state->patience = handle.patience;
    state->compilerOptions = {{"cluster", session.cluster().withoutAddresses().json()},
                              {"task", session.task().key()},
                              {"cpu", std::string(nameOf(session.instructionSet()))}};
    handle.open = std::move(state);
    return {};
  });
}

dtf_session *dtf_session_create() { return createForC<dtf_session>(); }

void dtf_session_destroy(dtf_session *session) { delete session; }

const char *dtf_session_error(const dtf_session *session) { return session->error.c_str(); }

int dtf_session_set(dtf_session *session, const char *option, const char *value) {
  return session->set(option, value, session->open != nullptr);
}

int dtf_session_open(dtf_session *session, const dtf_task *task) {
  return open(*session, [&](capi::OpenSession &state) {
    if (!task->started)
      return Status(StatusCode::FailedPrecondition, "the task has not started");
    state.host = task->started;
    state.session = state.host->task->openSession();
    return Status();
  });
}

int dtf_session_connect(dtf_session *session, const char *address) {
  return open(*session, [&](capi::OpenSession &state) -> Status {
    RunOptions patience = session->patience;
    patience.stop = session->cancellation.get_token();
    DTF_ASSIGN(state.session, Session::connect(address, patience, session->links));
    return {};
  });
}

void dtf_session_cancel(dtf_session *session) { session->cancellation.request_stop(); }

const char *dtf_session_get(const dtf_session *session, const char *option) {
  if (!session->open)
    return nullptr;
  auto found = session->open->compilerOptions.find(option);
  return found == session->open->compilerOptions.end() ? nullptr : found->second.c_str();
}

int dtf_session_reset(dtf_session *session) {
  return runForC(session->error, [&]() -> Status {
    const std::shared_ptr<const capi::OpenSession> &open = session->open;
    if (!open)
      return Status(StatusCode::FailedPrecondition, "the session is not open");
    StateClient client = StateClient(*open->session, open->space, open->patience).hasty();
    proto::Question question;
    question.mutable_reset();
    Status outcome;
    for (const TaskSpec &task : client.cluster().tasks())
      if (Result<Answer> answer = client.ask(task.id.key(), question); !answer.ok())
        outcome = answer.status();
    return outcome;
  });
}
