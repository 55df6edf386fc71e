// One method here for each of the service's.

#include "dtf/Compat/Master.h"

#include "GraphSession.h"
#include "PeerProcess.h"
#include "RenamedSession.h"
#include "Script/Callbacks.h"
#include "Script/StepServer.h"
#include "dtf/Formats/WireTensors.h"
#include "dtf/Runtime/GpuSurvey.h"
#include "dtf/Support/Clock.h"
#include "dtf/Support/OnDemandThreads.h"

#include <absl/container/flat_hash_set.h>

#include <set>

namespace dtf {
namespace {

using SessionPointer = std::shared_ptr<GraphSession>;
using Outcome = GraphSession::Outcome;

constexpr std::string_view kService = "/tensorflow.MasterService/";
constexpr size_t kRequestsRemembered = 100'000;

/// The field is a string, which the client refuses unless it is UTF-8.
std::string toAscii(std::string text) {
  std::ranges::replace_if(text, [](char c) { return static_cast<unsigned char>(c) > 127; }, '?');
  return text;
}

/// TensorFlow names a task's default container after the task's job.
std::vector<proto::Question> resetsFor(const TaskId &task, const master::ResetRequest &request) {
  std::set<std::string> containers(request.containers().begin(), request.containers().end());
  if (containers.empty())
    containers.insert(task.job);
  containers.erase("");
  std::vector<proto::Question> questions;
  for (const std::string &container : containers) {
    questions.emplace_back().mutable_reset()->set_prefix(container + ":");
    if (container == task.job)
      questions.emplace_back().mutable_reset()->set_spares_containers(true);
  }
  return questions;
}

/// The cluster's number stands for a task that does not answer, and bounds that of one that does.
std::vector<master::ListDevicesResponse::Device> devicesOf(const TaskSpec &task,
                                                           const Result<Answer> &answer) {
  std::vector<master::ListDevicesResponse::Device> devices;
  auto add = [&](const char *type, int index) -> auto & {
    master::ListDevicesResponse::Device &device = devices.emplace_back();
    device.set_name(DeviceName::of(task.id, type, index).str());
    device.set_type(type);
    return device;
  };
  for (int index = 0; index < task.cpus; ++index)
    add("CPU", index);
  int found = answer.ok() ? answer->fields.gpus().gpus_size() : task.gpus;
  for (int index = 0; index < (task.gpus > 0 ? std::min(task.gpus, found) : found); ++index) {
    master::ListDevicesResponse::Device &device = add("GPU", index);
    if (!answer.ok())
      continue;
    const proto::GpuList::Gpu &gpu = answer->fields.gpus().gpus(index);
    device.set_memory_limit(static_cast<int64_t>(
        task.gpuMemory > 0 ? std::min(task.gpuMemory, gpu.memory_bytes()) : gpu.memory_bytes()));
    device.set_description(toAscii(strCat("device: ", index, ", name: ", gpu.name(),
                                          ", compute capability: ", gpu.architecture() / 10, ".",
                                          gpu.architecture() % 10)));
  }
  return devices;
}

class MasterService : public Master {
public:
  explicit MasterService(MasterOptions options) : options(std::move(options)) {
    if (int channel = this->options.scriptChannel; channel >= 0)
      scriptCallbacks = script::createCallbackHost(channel);
  }

  CallbackHost *callbacks() override { return scriptCallbacks.get(); }

  ForeignService service() override {
    return [this](ForeignCall given) {
      auto call = std::make_shared<ForeignCall>(std::move(given));
      if (!task || !threads.start([this, call] { call->reply(dispatch(*call)); }))
        call->reply(Status(StatusCode::Unavailable,
                           "the task is starting or stopping, or has too many calls under way"));
    };
  }

  void attach(Task &given) override {
    task = &given;
    if (options.scriptChannel >= 0)
      scriptSteps.emplace(options.scriptChannel,
                          std::bind_front(&MasterService::runForScript, this));
  }

  void detach() override {
    isDetaching = true;
    closeSessions(Clock::time_point::max());
    scriptSteps.reset();
    threads.finish();
  }

private:
  struct Known {
    SessionPointer session;
    Clock::time_point lastUse;
    /// Zero unless the script has given it one.
    uint64_t alias = 0;
  };

  template <typename Request, typename Response>
  Result<std::string> invoke(Result<Response> (MasterService::*method)(Request &, const Caller &),
                             ForeignCall &call) {
    Caller caller{call.peer, call.stop, Clock::now() + durationOf(call.secondsLeft)};
    Request request;
    DTF_ASSIGN(std::string bytes, call.takeRequest());
    if (!request.ParseFromString(std::exchange(bytes, {})))
      return invalidArgument("the request to ", call.method, " is malformed");
    DTF_ASSIGN(Response response, (this->*method)(request, caller));
    if (response.ByteSizeLong() > INT_MAX)
      return Status(StatusCode::ResourceExhausted,
                    "TensorFlow's client cannot take more than 2 GiB from one step");
    return response.SerializeAsString();
  }

  Result<std::string> dispatch(ForeignCall &call) {
    std::string name = call.method.starts_with(kService) ? call.method.substr(kService.size()) : "";
    if (name == "RunStep")
      return invoke(&MasterService::runStep, call);
    if (name == "RunCallable")
      return invoke(&MasterService::runCallable, call);
    if (name == "CreateSession")
      return invoke(&MasterService::createSession, call);
    if (name == "ExtendSession")
      return invoke(&MasterService::extendSession, call);
    if (name == "MakeCallable")
      return invoke(&MasterService::makeCallable, call);
    if (name == "ReleaseCallable")
      return invoke(&MasterService::releaseCallable, call);
    if (name == "ListDevices")
      return invoke(&MasterService::listDevices, call);
    if (name == "CloseSession")
      return invoke(&MasterService::closeSession, call);
    if (name == "Reset")
      return invoke(&MasterService::reset, call);
    if (name == "PartialRunSetup")
      return Status(
          StatusCode::Unimplemented,
          "dtf has no partial runs; fetch the tensor between, and feed it to a second run");
    return Status(StatusCode::Unimplemented, "this is a dtf task, and has no method ", call.method,
                  "; it serves tf.Session, but not TensorFlow's own tasks or eager clients");
  }

  Result<SessionPointer> find(const std::string &handle, uint64_t newAlias = 0) {
    std::scoped_lock lock(mutex);
    auto found = sessions.find(handle);
    if (found == sessions.end())
      return Status(StatusCode::Aborted, "session ", handle,
                    " is not known here; the task may have restarted or been reset");
    found->second.lastUse = Clock::now();
    if (newAlias != 0)
      found->second.alias = newAlias;
    return found->second.session;
  }

  std::optional<Result<Values>> runForScript(script::Message request) {
    std::unique_lock lock(mutex);
    auto found = std::ranges::find(sessions, request.number,
                                   [](const auto &entry) { return entry.second.alias; });
    master::CallableOptions step;
    if (found == sessions.end() || !step.ParseFromString(request.text))
      return std::nullopt;
    found->second.lastUse = Clock::now();
    SessionPointer session = found->second.session;
    lock.unlock();
    Caller caller{.peer = std::string(kScriptPeer), .deadline = Clock::time_point::max()};
    Result<Outcome> outcome =
        session->run(step, std::move(request.tensors), caller, [] { return Status(); });
    return outcome.ok() ? Result(std::move(outcome->fetches)) : outcome.status();
  }

  /// A session that is in a call has been used since, unless all are to be closed.
  void closeSessions(Clock::time_point unusedSince) {
    std::vector<SessionPointer> closed;
    std::unique_lock lock(mutex);
    std::erase_if(sessions, [&](const auto &entry) {
      const Known &known = entry.second;
      bool closes = unusedSince == Clock::time_point::max() ||
                    (known.lastUse < unusedSince && known.session.use_count() == 1);
      if (closes)
        closed.push_back(known.session);
      return closes;
    });
    lock.unlock();
    for (const SessionPointer &session : closed)
      session->close();
  }

  /// The client repeats a call whose answer it has not had, and a step must not happen twice.
  Status checkIsFirst(int64_t request) {
    std::scoped_lock lock(mutex);
    if (request == 0)
      return {};
    if (!requests.insert(request).second)
      return Status(StatusCode::Aborted, "the same step was requested twice, and may have run");
    requestOrder.push_back(request);
    if (requestOrder.size() > kRequestsRemembered) {
      requests.erase(requestOrder.front());
      requestOrder.pop_front();
    }
    return {};
  }

  Result<master::CreateSessionResponse> createSession(master::CreateSessionRequest &request,
                                                      const Caller &) {
    closeSessions(Clock::now() - durationOf(options.sessionSeconds));
    std::unique_ptr<Session> own = task.load()->openSession();
    if (const master::ClusterDef &sent = request.config().cluster(); !sent.jobs().empty()) {
      DTF_ASSIGN(own, withCluster(std::move(own), sent, request.target()));
    }
    DTF_ASSIGN(Cluster visible,
               filterTasks(own->cluster(), own->task(), request.config().device_filters()));
    auto session = std::make_shared<GraphSession>(options, std::move(own), std::move(visible),
                                                  request.config());
    DTF_TRY(session->addNodes(request.graph()));
    master::CreateSessionResponse response;
    response.set_session(strCat(std::hex, uniqueNumber()));
    std::scoped_lock lock(mutex);
    if (isDetaching)
      return Status(StatusCode::Unavailable, "the task is stopping");
    sessions[response.session()] = {session, Clock::now()};
    return response;
  }

  Result<master::ExtendSessionResponse> extendSession(master::ExtendSessionRequest &request,
                                                      const Caller &) {
    DTF_ASSIGN(SessionPointer session, find(request.session()));
    DTF_ASSIGN(int64_t version, session->extend(request.graph(), request.graph_version()));
    master::ExtendSessionResponse response;
    response.set_graph_version(version);
    return response;
  }

  /// A request counts only once its step is about to start, so the client may repeat it until then.
  Result<Outcome> runOnce(GraphSession &session, int64_t request,
                          const master::CallableOptions &step, Values feeds, const Caller &caller) {
    return session.run(step, std::move(feeds), caller, [&] { return checkIsFirst(request); });
  }

  Result<Outcome> takeStep(master::RunStepRequest &request, const Caller &caller) {
    DTF_ASSIGN(SessionPointer session, find(request.session(), request.options().alias()));
    master::CallableOptions step;
    Values feeds;
    for (const master::NamedTensor &feed : request.feeds()) {
      step.add_feeds(feed.name());
      DTF_ASSIGN(feeds.emplace_back(), fromWire(feed.tensor()).within("feed '", feed.name(), "'"));
    }
    *step.mutable_fetches() = request.fetches();
    *step.mutable_targets() = request.targets();
    *step.mutable_run_options() = request.options();
    return runOnce(*session, request.request(), step, std::move(feeds), caller);
  }

  Result<master::RunStepResponse> runStep(master::RunStepRequest &request, const Caller &caller) {
    master::RunStepResponse response;
    Result<Outcome> outcome = takeStep(request, caller);
    // The client repeats only a call that has itself failed.
    if (!request.errors_in_response() || caller.awaitsCompiler)
      DTF_TRY(outcome.status());
    response.set_error_code(static_cast<int>(outcome.status().code()));
    response.set_error_message(toAscii(outcome.status().message()));
    if (!outcome.ok())
      return response;
    for (int i = 0; i < request.fetches_size(); ++i) {
      master::NamedTensor &fetch = *response.add_fetches();
      fetch.set_name(request.fetches(i));
      toWire(outcome->fetches[i], *fetch.mutable_tensor());
    }
    if (outcome->metadata)
      *response.mutable_metadata() = std::move(*outcome->metadata);
    return response;
  }

  /// It is compiled when it first runs, since only its feeds tell their ranks.
  Result<master::MakeCallableResponse> makeCallable(master::MakeCallableRequest &request,
                                                    const Caller &) {
    DTF_ASSIGN(SessionPointer session, find(request.session()));
    if (!request.options().connections().empty())
      return Status(StatusCode::Unimplemented,
                    "a callable cannot have a tensor_connection; make that an edge of the graph");
    master::MakeCallableResponse response;
    response.set_callable(session->keep(request.options()));
    return response;
  }

  Result<master::RunCallableResponse> runCallable(master::RunCallableRequest &request,
                                                  const Caller &caller) {
    DTF_ASSIGN(SessionPointer session, find(request.session()));
    DTF_ASSIGN(std::shared_ptr<const master::CallableOptions> step,
               session->find(request.callable()));
    Values feeds;
    for (const logs::Tensor &feed : request.feeds()) {
      DTF_ASSIGN(feeds.emplace_back(), fromWire(feed).within("a feed"));
    }
    DTF_ASSIGN(Outcome outcome,
               runOnce(*session, request.request(), *step, std::move(feeds), caller));
    master::RunCallableResponse response;
    for (const Tensor &fetch : outcome.fetches)
      toWire(fetch, *response.add_fetches());
    if (outcome.metadata)
      *response.mutable_metadata() = std::move(*outcome.metadata);
    return response;
  }

  Result<master::Nothing> releaseCallable(master::ReleaseCallableRequest &request, const Caller &) {
    DTF_ASSIGN(SessionPointer session, find(request.session()));
    session->release(request.callable());
    return master::Nothing();
  }

  Result<master::ListDevicesResponse> listDevices(master::SessionRequest &request,
                                                  const Caller &caller) {
    DTF_ASSIGN(SessionPointer session,
               request.session().empty() ? SessionPointer() : find(request.session()));
    std::unique_ptr<Session> fresh = session ? nullptr : task.load()->openSession();
    Session *own = session ? &session->client() : fresh.get();
    master::ListDevicesResponse response;
    const Cluster &cluster = session ? session->cluster() : own->cluster();
    for (const auto &[id, answer] :
         askForGpus(*own, allTasksOf(cluster),
                    {.peerTimeoutSeconds = options.peerTimeoutSeconds, .stop = caller.stop})) {
      for (master::ListDevicesResponse::Device &device : devicesOf(*cluster.find(id), answer)) {
        device.set_incarnation(incarnation);
        *(id == own->task() ? response.add_local() : response.add_remote()) = std::move(device);
      }
    }
    return response;
  }

  Result<master::Nothing> closeSession(master::SessionRequest &request, const Caller &) {
    // One that a reset or a restart has ended is closed already.
    Result<SessionPointer> session = find(request.session());
    if (session.ok())
      (*session)->close();
    std::scoped_lock lock(mutex);
    sessions.erase(request.session());
    return master::Nothing();
  }

  Result<master::Nothing> reset(master::ResetRequest &request, const Caller &caller) {
    closeSessions(Clock::time_point::max());
    std::unique_ptr<Session> own = task.load()->openSession();
    DTF_ASSIGN(Cluster chosen, filterTasks(own->cluster(), own->task(), request.device_filters()));
    for (const TaskSpec &each : chosen.tasks()) {
      for (const proto::Question &question : resetsFor(each.id, request)) {
        Status status =
            own->ask(each.id, question, {},
                     {.peerTimeoutSeconds = std::min(options.peerTimeoutSeconds, kNoticeSeconds),
                      .stop = caller.stop})
                .status();
        // A task that is down has no state.
        if (status.code() != StatusCode::Unavailable)
          DTF_TRY(status);
      }
    }
    return master::Nothing();
  }

  const MasterOptions options;
  const uint64_t incarnation = uniqueNumber();
  std::atomic<Task *> task = nullptr;
  std::atomic<bool> isDetaching = false;

  std::mutex mutex;
  std::map<std::string, Known> sessions;
  absl::flat_hash_set<int64_t> requests;
  std::deque<int64_t> requestOrder;
  /// A step may wait for any other, so each call has a thread.
  OnDemandThreads threads;
  std::unique_ptr<CallbackHost> scriptCallbacks;
  std::optional<script::StepServer> scriptSteps;
};

} // namespace

std::unique_ptr<Master> Master::create(MasterOptions options) {
  return std::make_unique<MasterService>(std::move(options));
}

} // namespace dtf
