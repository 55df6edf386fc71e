#include "ChildCompiler.h"

#include "../CompileCache.h"
#include "../Process.h"
#include "DeviceSurvey.h"

#include "dtf/Formats/Bundle.h"
#include "dtf/Support/Document.h"
#include "dtf/Support/FileLog.h"
#include "dtf/Support/Files.h"
#include "dtf/Support/OutOfMemory.h"

#include <nlohmann/json.hpp>

#include <thread>

namespace dtf {

static constexpr const char *kGraphName = "the session's graph";
static constexpr std::chrono::milliseconds kLookInterval{2};
/// The latest results are kept within these bounds, for a task that has no cache.
static constexpr size_t kRememberedBytes = 16 << 20, kRememberedJobs = 64;

static CompilerOptions optionsFor(const GraphRequest &request) {
  const TaskId &caller = request.session->task();
  CompilerOptions options{
      {"one-run", "true"}, {"extensible", "true"}, {"cubins", "false"}, {"task", caller.key()}};
  // The other tasks' CPUs are not known before a step reaches them, unless they are on this host.
  const std::string &own = request.cluster.find(caller)->address;
  auto isBeside = [&](const TaskSpec &task) {
    return task.address.starts_with(own.substr(0, own.rfind(':') + 1));
  };
  if (std::ranges::all_of(request.cluster.tasks(), isBeside))
    options.emplace_back("cpu", nameOf(request.session->instructionSet()));
  for (const auto &[name, rank] : request.feeds)
    options.emplace_back("feed", strCat(name, "=", rank));
  for (const std::string &name : request.fetches)
    options.emplace_back("fetch", name);
  for (const std::string &name : request.targets)
    options.emplace_back("target", name);
  return options;
}

namespace {

/// What a child leaves behind.
struct ChildOutput {
  std::string bundle, inputs;
  Diagnostics diagnostics;
};

} // namespace

/// A child that fails in order says how, in the file `failure`. One that has crashed leaves only
/// what it printed.
static Status readFailure(const TemporaryFolder &folder, Diagnostics &diagnostics) {
  Result<std::string> text = readFile(folder.path("failure"));
  if (!text.ok()) {
    Result<std::string> printed = readFile(folder.path("errors"));
    return Status(StatusCode::Internal, "the compiler has crashed: ",
                  printed.ok() ? *printed : printed.status().message());
  }
  nlohmann::json failure = nlohmann::json::parse(*text);
  diagnostics = {failure.at("diagnostics"), failure.at("misses_gpu")};
  return Status(failure.at("code").get<StatusCode>(), failure.at("message").get<std::string>());
}

static Status writeFailure(const std::string &folder, const Status &status,
                           const Diagnostics &diagnostics) {
  return writeFile(folder + "failure", quoteValue({{"code", status.code()},
                                                   {"message", status.message()},
                                                   {"diagnostics", diagnostics.text},
                                                   {"misses_gpu", diagnostics.missesGpu}}));
}

static Status runChild(const ProgramFile &program, const CompilerOptions &options,
                       const std::stop_token &stop, ChildOutput &output) {
  DTF_ASSIGN(TemporaryFolder folder, TemporaryFolder::create());
  DTF_TRY(writeFile(folder.path("graph"), program.contents));
  DTF_TRY(writeFile(folder.path("options"), quoteValue(options)));
  DTF_ASSIGN(Process child,
             Process::start({ownExecutable(), "--compile-for-parent=" + folder.path("")}));
  while (!child.poll().has_value()) {
    if (stop.stop_requested())
      return Status(StatusCode::Cancelled, "the task is stopping");
    std::this_thread::sleep_for(kLookInterval);
  }
  if (child.wait()) {
    DTF_ASSIGN(output.bundle, readFile(folder.path("bundle")));
    DTF_ASSIGN(output.inputs, readFile(folder.path("inputs")));
    return {};
  }
  return readFailure(folder, output.diagnostics);
}

struct ChildCompiler::Job {
  std::string key;
  /// The mutex guards it. Once it is set, the output is complete.
  std::optional<Status> outcome;
  ChildOutput output;
  /// It is the job's own, since a client may give up waiting and come back.
  std::jthread thread;
};

std::shared_ptr<ChildCompiler::Job>
ChildCompiler::start(const std::string &key, ProgramFile program, CompilerOptions options) {
  auto job = std::make_shared<Job>(Job{key});
  job->thread = std::jthread([this, &own = *job, program = std::move(program),
                              options = std::move(options)](const std::stop_token &stop) {
    Status outcome = orOutOfMemory([&] { return runChild(program, options, stop, own.output); });
    std::scoped_lock lock(mutex);
    own.outcome = outcome;
    finished.notify_all();
  });
  jobs.push_front(job);
  return job;
}

void ChildCompiler::forgetOldJobs() {
  size_t room = kRememberedBytes, count = 0;
  jobs.remove_if([&](const std::shared_ptr<Job> &job) {
    if (!job->outcome)
      return false;
    if (!job->outcome->ok() || job->output.bundle.size() > room || ++count > kRememberedJobs)
      return true;
    room -= job->output.bundle.size();
    return false;
  });
}

Result<CompiledGraph> ChildCompiler::compileOnce(const GraphRequest &request,
                                                 const CompilerOptions &options,
                                                 Diagnostics &diagnostics) {
  ProgramFile program{kGraphName, request.graph};
  CacheEntry entry(program, options);
  if (std::optional<CompiledGraph> cached = entry.find())
    return std::move(*cached);

  std::unique_lock lock(mutex);
  auto known = std::ranges::find_if(jobs, [&](const std::shared_ptr<Job> &job) {
    return job->key == entry.key() && job->outcome.value_or(Status()).ok();
  });
  bool isOwn = known == jobs.end();
  std::shared_ptr<Job> job = isOwn ? start(entry.key(), std::move(program), options) : *known;
  if (!finished.wait_until(lock, request.stop, request.deadline,
                           [&] { return job->outcome.has_value(); }))
    return Status(StatusCode::Cancelled, "the wait for the compiler was ended");
  Status outcome = job->outcome.value_or(Status());
  forgetOldJobs();
  lock.unlock();

  diagnostics = job->output.diagnostics;
  DTF_TRY(outcome);
  if (isOwn || areFilesUnchanged(job->output.inputs)) {
    DTF_ASSIGN(proto::Bundle bundle, decodeBundle(job->output.bundle));
    return CompiledGraph{std::move(bundle), job->output.inputs};
  }
  lock.lock();
  jobs.remove(job);
  lock.unlock();
  return compileOnce(request, options, diagnostics);
}

Result<CompiledGraph> ChildCompiler::compile(const GraphRequest &request) {
  RunFlags own = flags;
  own.compiler.set("allow-soft-placement", request.allowsSoftPlacement ? "true" : "false");
  CompilerOptions options = optionsFor(request);
  DTF_TRY(own.compiler.appendTo(options));

  Diagnostics diagnostics;
  std::string inputs;
  Result<proto::Bundle> bundle =
      DeviceSurvey(*request.session, own)
          .compile(
              [&](const Cluster &learned, const CompilerOptions &homes,
                  Diagnostics &said) -> Result<proto::Bundle> {
                Cluster usable;
                for (const TaskSpec &task : request.cluster.tasks())
                  DTF_TRY(usable.addTask(*learned.find(task.id)));
                CompilerOptions all = options;
                all.insert(all.end(), homes.begin(), homes.end());
                all.emplace_back("cluster", usable.withoutAddresses().json());
                DTF_ASSIGN(CompiledGraph compiled, compileOnce(request, all, said));
                inputs = std::move(compiled.inputs);
                return std::move(compiled.bundle);
              },
              diagnostics);
  if (bundle.ok())
    return CompiledGraph{std::move(*bundle), std::move(inputs)};
  // TensorFlow's client raises an exception of its own for each code.
  return diagnostics.text.empty() ? bundle.status()
                                  : Status(bundle.status().code(), strTrim(diagnostics.text));
}

static Status compileRequest(const std::string &folder, Diagnostics &diagnostics) {
  ProgramFile program{kGraphName};
  DTF_ASSIGN(program.contents, readFile(folder + "graph"));
  DTF_ASSIGN(std::string text, readFile(folder + "options"));
  auto options = nlohmann::json::parse(text).get<CompilerOptions>();
  DTF_ASSIGN(CompiledGraph compiled, CacheEntry(program, options).findOrCompile(&diagnostics));
  DTF_ASSIGN(std::string bytes, encodeBundle(compiled.bundle));
  DTF_TRY(writeFile(folder + "inputs", compiled.inputs));
  return writeFile(folder + "bundle", bytes);
}

Status compileForParent(const std::string &folder) {
  if (!std::freopen((folder + "errors").c_str(), "w", stderr))
    return fileFailure("write", folder + "errors");
  Diagnostics diagnostics;
  Status status = orOutOfMemory([&] { return compileRequest(folder, diagnostics); });
  if (!status.ok())
    DTF_TRY(writeFailure(folder, status, diagnostics));
  return status;
}

} // namespace dtf
