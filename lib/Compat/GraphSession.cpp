#include "GraphSession.h"

namespace dtf {

Result<Cluster> filterTasks(const Cluster &cluster, const TaskId &own,
                            const google::protobuf::RepeatedPtrField<std::string> &filters) {
  Cluster kept;
  for (const TaskSpec &task : cluster.tasks()) {
    bool isCovered = filters.empty() || task.id == own;
    for (const std::string &filter : filters) {
      DTF_ASSIGN(DeviceName name, DeviceName::parse(filter).within("a device filter"));
      isCovered |= name.agreesWith({task.id.job, 0, task.id.index});
    }
    if (isCovered)
      DTF_TRY(kept.addTask(task));
  }
  return kept;
}

GraphSession::GraphSession(const MasterOptions &options, std::unique_ptr<Session> session,
                           Cluster visible, master::CreateSessionRequest request)
    : options(options), session(std::move(session)), visible(std::move(visible)),
      config(request.config()),
      space(config.isolate_session_state() ? strCat("session ", uniqueNumber()) : ""),
      graph(std::move(*request.mutable_graph())) {}

GraphSession::~GraphSession() {
  proto::Question question;
  question.set_name_space(space);
  question.mutable_reset();
  if (!space.empty())
    for (const TaskSpec &task : visible.tasks())
      std::ignore = session->ask(task.id, question, {}, {.peerTimeoutSeconds = 0});
}

Result<int64_t> GraphSession::extend(const std::string &nodes, int64_t fromVersion) {
  std::scoped_lock lock(mutex);
  if (fromVersion != version)
    return Status(StatusCode::Aborted, "the graph is at version ", version,
                  ", but the client extends version ", fromVersion);
  if (graph.size() + nodes.size() > INT_MAX)
    return Status(StatusCode::ResourceExhausted, "a graph cannot be larger than 2 GiB");
  graph += nodes;
  return ++version;
}

Result<Session::EntryHandle> GraphSession::compile(const master::CallableOptions &step,
                                                   const Values &feeds) {
  std::string key;
  for (const auto *names : {&step.feeds(), &step.fetches(), &step.targets()}) {
    for (const std::string &name : *names)
      key.append(name).push_back('\n');
    key.push_back('\0');
  }
  for (const Tensor &feed : feeds)
    key.push_back(static_cast<char>(feed.rank()));

  std::unique_lock lock(mutex);
  Compiled &entry = compiled[key];
  lock.unlock();
  std::scoped_lock once(entry.mutex);
  if (entry.handle)
    return *entry.handle;

  lock.lock();
  GraphRequest request{graph,
                       {},
                       {step.fetches().begin(), step.fetches().end()},
                       {step.targets().begin(), step.targets().end()},
                       config.allow_soft_placement(),
                       visible,
                       session.get()};
  lock.unlock();
  for (const Tensor &feed : feeds)
    request.feeds.emplace_back(step.feeds(static_cast<int>(request.feeds.size())), feed.rank());
  DTF_ASSIGN(proto::Bundle bundle, options.compile(request));

  const proto::Entry &program = bundle.entries(0);
  if (std::cmp_greater(program.feeds_size(), feeds.size()))
    return invalidArgument("you must feed a value for the placeholder '",
                           program.feeds(static_cast<int>(feeds.size())).name(), "'");
  if (config.log_device_placement() && options.notify)
    for (const proto::PlacedNode &node : program.placement())
      options.notify(strCat(node.name(), ": (", node.op(), "): ", node.device()));
  DTF_ASSIGN(entry.handle, session->load(bundle, space));
  return *entry.handle;
}

Result<Values> GraphSession::run(const master::CallableOptions &step, const Values &feeds,
                                 const std::stop_token &stop) {
  if (std::cmp_not_equal(feeds.size(), step.feeds_size()))
    return invalidArgument("the callable takes ", step.feeds_size(), " feeds, but got ",
                           feeds.size());
  if (step.fetches().empty() && step.targets().empty())
    return Values();
  DTF_ASSIGN(Session::EntryHandle entry, compile(step, feeds));

  std::stop_source either;
  std::stop_callback onClose(closing.get_token(), [&] { either.request_stop(); });
  std::stop_callback onLeave(stop, [&] { either.request_stop(); });
  if (either.stop_requested())
    return Status(StatusCode::Cancelled, "the session was closed");
  int64_t milliseconds = step.run_options().timeout_in_ms() > 0 ? step.run_options().timeout_in_ms()
                                                                : config.operation_timeout_in_ms();
  // TensorFlow's recovery waits for this error, and takes an uninitialized variable for the user's
  // fault.
  return session->run(entry, feeds,
                      {.timeoutSeconds = 1e-3 * static_cast<double>(milliseconds),
                       .peerTimeoutSeconds = options.peerTimeoutSeconds,
                       .notify = options.notify,
                       .stop = either.get_token(),
                       .abortsAfterRestart = true});
}

int64_t GraphSession::keep(master::CallableOptions callable) {
  std::scoped_lock lock(mutex);
  callables[nextCallable] = std::make_shared<master::CallableOptions>(std::move(callable));
  return nextCallable++;
}

Result<std::shared_ptr<const master::CallableOptions>> GraphSession::find(int64_t callable) {
  std::scoped_lock lock(mutex);
  if (auto found = callables.find(callable); found != callables.end())
    return found->second;
  return invalidArgument("the session has no callable ", callable);
}

void GraphSession::release(int64_t callable) {
  std::scoped_lock lock(mutex);
  callables.erase(callable);
}

} // namespace dtf
