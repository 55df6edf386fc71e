#include "ChildCompiler.h"

#include "../CompileCache.h"
#include "../Process.h"
#include "DeviceSurvey.h"

#include "dtf/Formats/Bundle.h"
#include "dtf/Support/Files.h"

#include <nlohmann/json.hpp>

namespace dtf {

static constexpr const char *kGraphName = "the session's graph";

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
    options.emplace_back("cpu", nameOf(hostInstructionSet()));
  for (const auto &[name, rank] : request.feeds)
    options.emplace_back("feed", strCat(name, "=", rank));
  for (const std::string &name : request.fetches)
    options.emplace_back("fetch", name);
  for (const std::string &name : request.targets)
    options.emplace_back("target", name);
  return options;
}

static Result<proto::Bundle> compileOnce(const ProgramFile &program, const CompilerOptions &options,
                                         std::string &diagnostics) {
  if (std::optional<proto::Bundle> cached = findCached(program, options))
    return std::move(*cached);

  DTF_ASSIGN(TemporaryFolder folder, TemporaryFolder::create());
  DTF_TRY(writeFile(folder.path("graph"), program.contents));
  DTF_TRY(writeFile(
      folder.path("options"),
      nlohmann::json(options).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)));
  DTF_ASSIGN(Process child,
             Process::start({ownExecutable(), "--compile-for-parent=" + folder.path("")}));
  if (child.wait()) {
    DTF_ASSIGN(std::string bytes, readFile(folder.path("bundle")));
    return decodeBundle(bytes);
  }
  Result<std::string> errors = readFile(folder.path("errors"));
  size_t end = errors.ok() ? errors->rfind("dtf-run: error: ") : std::string::npos;
  if (end == std::string::npos)
    return Status(StatusCode::Internal,
                  "the compiler has crashed: ", errors.ok() ? *errors : errors.status().message());
  diagnostics = errors->substr(0, end == 0 ? std::string::npos : end);
  return invalidArgument("cannot compile ", kGraphName);
}

Result<proto::Bundle> compileInChild(const RunFlags &flags, const GraphRequest &request) {
  RunFlags own = flags;
  own.placement.options.emplace_back("allow-soft-placement",
                                     request.allowsSoftPlacement ? "true" : "false");
  CompilerOptions options = optionsFor(request);
  DTF_TRY(own.placement.appendTo(options));
  own.gpu.appendTo(options);

  ProgramFile program{kGraphName, request.graph};
  std::string diagnostics;
  Result<proto::Bundle> bundle =
      DeviceSurvey(*request.session, own)
          .compile(
              [&](const Cluster &learned, const CompilerOptions &homes,
                  std::string &said) -> Result<proto::Bundle> {
                Cluster usable;
                for (const TaskSpec &task : request.cluster.tasks())
                  DTF_TRY(usable.addTask(*learned.find(task.id)));
                CompilerOptions all = options;
                all.insert(all.end(), homes.begin(), homes.end());
                all.emplace_back("cluster", usable.withoutAddresses().json());
                return compileOnce(program, all, said);
              },
              diagnostics);
  if (bundle.ok() || diagnostics.empty())
    return bundle;
  return Status(diagnostics.find("not supported") == std::string::npos ? StatusCode::InvalidArgument
                                                                       : StatusCode::Unimplemented,
                strTrim(diagnostics));
}

Status compileForParent(const std::string &folder) {
  if (!std::freopen((folder + "errors").c_str(), "w", stderr))
    return fileFailure("write", folder + "errors");
  DTF_ASSIGN(std::string graph, readFile(folder + "graph"));
  DTF_ASSIGN(std::string options, readFile(folder + "options"));
  DTF_ASSIGN(proto::Bundle bundle,
             compileCached({kGraphName, std::move(graph)},
                           nlohmann::json::parse(options).get<CompilerOptions>()));
  DTF_ASSIGN(std::string bytes, encodeBundle(bundle));
  return writeFile(folder + "bundle", bytes);
}

} // namespace dtf
