#include "dtf/Driver/Commands.h"

#include "FeedShapes.h"
#include "InputFiles.h"
#include "Process.h"
#include "SharedFlags.h"

#include "dtf/Formats/Bundle.h"
#include "dtf/Support/Files.h"
#include "dtf/Support/GpuAbi.h"
#include "dtf/Training/Freeze.h"

#include <iostream>

namespace dtf {
namespace {

constexpr const char *kUsage = R"(dtf-compile PROGRAM -o FILE.dtfb [FLAGS]

Compiles a program (.mlir, ONNX, or one of TensorFlow's) into a bundle, which runs without the
compiler.)";

constexpr const char *kExamples = R"(  dtf-compile graph.pb --fetch=y -o graph.dtfb
  dtf-compile train.mlir --entry=predict --restore=logdir -o trained.dtfb
  dtf-compile train.mlir --cluster=cluster.json --job_name=worker -o train.dtfb
  dtf-compile train.mlir --cluster=cluster.json --explain --plan=plan.svg)";

struct CompileFlags {
  void addTo(Flags &flags) {
    flags.add("-o FILE", "The bundle to write.", output);
    flags.add("--entry=NAME", "The one function to compile; by default all.", selection.entry);
    selection.addTo(flags);
    flags.add("--restore=PATH", "Puts this checkpoint's values in the bundle, in place of init.",
              restore);
    cluster.addTo(flags);
    compiler.addTo(flags, OptionInfo::Compile);
    replicas.addTo(flags);
    flags.add("--ptx=FILE", "Also writes the bundle's PTX there.", ptx);
    flags.add("--explain[=NODE]",
              "Prints each device's load, and why a node is where it is. Repeats.",
              [this](const std::string &value) {
                explains = value != "false";
                if (explains && value != "true")
                  nodes.push_back(value);
                return Status();
              });
    flags.add("--plan=FILE", "Draws tasks, devices and transfers, as .svg or .dot.",
              [this](const std::string &path) {
                plan = path;
                return path.ends_with(".svg") || path.ends_with(".dot")
                           ? Status()
                           : invalidArgument("expected FILE.svg or FILE.dot, but got '", path, "'");
              });
  }

  Status addCluster(CompilerOptions &options) const {
    DTF_ASSIGN(std::optional<Cluster> given, cluster.readCluster());
    DTF_TRY(replicas.appendTo(options, given.value_or(Cluster::local())));
    if (!given)
      return {};
    options.emplace_back("cluster", given->withoutAddresses().json());
    std::vector<TaskId> callers =
        cluster.index ? std::vector<TaskId>() : given->tasksOf(cluster.job);
    if (callers.empty()) {
      DTF_ASSIGN(std::optional<TaskId> caller, cluster.findTask(*given));
      callers.push_back(caller.value_or(given->defaultCaller()));
    }
    for (const TaskId &caller : callers)
      options.emplace_back("task", caller.key());
    return {};
  }

  Result<CompilerOptions> options() const {
    DTF_ASSIGN(std::vector<FeedSource> feeds, selection.readFeeds());
    CompilerOptions all = selection.optionsWith(feeds);
    addFeedShapes(all, feeds);
    DTF_TRY(addCluster(all));
    DTF_TRY(compiler.appendTo(all));
    all.insert(all.end(), {{"explain", explains ? "true" : "false"},
                           {"plan", plan.empty() ? "false" : "true"}});
    for (const std::string &node : nodes)
      all.emplace_back("explain-node", node);
    return all;
  }

  std::string program, output, plan, ptx, restore;
  std::vector<std::string> nodes;
  bool explains = false;
  SelectionFlags selection;
  ClusterFlags cluster;
  OptionFlags compiler;
  ReplicaFlags replicas;
};

Result<std::string> drawPlan(const std::string &path, const std::string &dot) {
  if (!path.ends_with(".svg"))
    return dot;
  DTF_ASSIGN(TemporaryFolder folder, TemporaryFolder::create());
  DTF_TRY(writeFile(folder.path("plan.dot"), dot));
  DTF_ASSIGN(Process graphviz, Process::start({"dot", "-Tsvg", "-o", folder.path("plan.svg"),
                                               folder.path("plan.dot")}));
  if (!graphviz.wait())
    return Status(StatusCode::FailedPrecondition, "cannot draw ", path,
                  " with Graphviz's 'dot'; install graphviz, or write a .dot file");
  return readFile(folder.path("plan.svg"));
}

Result<std::string_view> findPtx(const proto::Bundle &bundle) {
  for (const proto::Code &code : bundle.code())
    if (code.instruction_set().starts_with(gpu::kPtxPrefix))
      return std::string_view(code.shared_object());
  return invalidArgument("the bundle has no PTX; pass -o, and --gpu-arch or a cluster with GPUs");
}

Status compile(const CompileFlags &flags) {
  DTF_ASSIGN(ProgramFile program, readProgram(flags.program));
  if (isBundle(program.contents))
    return invalidArgument(program.path, " is a bundle already");
  DTF_TRY(InputFiles()
              .add(program)
              .add(flags.selection)
              .add(flags.compiler)
              .add(flags.cluster.file)
              .add(flags.restore)
              .addCheckpoints(flags.restore)
              .check({flags.output, flags.plan, flags.ptx}));
  DTF_ASSIGN(CompilerOptions options, flags.options());
  DTF_ASSIGN(CompilerOutputs outputs, invokeCompiler("dtf_compile", program, options));
  DTF_TRY(InputFiles().addLogged(outputs["inputs"]).check({flags.output, flags.plan, flags.ptx}));
  DTF_ASSIGN(proto::Bundle bundle, decodeBundle(outputs["bundle"]));
  for (const proto::Entry &entry : bundle.entries())
    std::cerr << strJoin(entry.remarks(), "");
  DTF_ASSIGN(std::string_view ptx, flags.ptx.empty() ? std::string_view() : findPtx(bundle));
  DTF_ASSIGN(std::string plan, drawPlan(flags.plan, outputs["plan"]));
  DTF_ASSIGN(TrainedValues values,
             flags.restore.empty() ? TrainedValues() : freeze(bundle, flags.restore));
  auto writeBundle = [&](const ByteSink &sink) { return writeWholeBundle(bundle, values, sink); };
  std::vector<FileContents> files{{flags.ptx, ptx},
                                  {.path = flags.output, .produce = writeBundle},
                                  {flags.explains ? "-" : "", outputs["explanation"]},
                                  {flags.plan, plan}};
  std::erase_if(files, [](const FileContents &file) { return file.path.empty(); });
  return writeFiles(files);
}

} // namespace

int compileCommand(int argc, const char *const *argv) {
  prepareTool();
  Flags flags("dtf-compile", kUsage, kExamples);
  CompileFlags given;
  given.addTo(flags);
  flags.feature({"o", "entry", "restore", "feed", "fetch", "target", "cluster", "job-name", "cpu",
                 "gpu-arch", "explain", "plan"});
  if (std::optional<int> status = flags.parse(argc, argv, given.program))
    return *status;
  if (given.program.empty())
    return flags.reject("a program is missing");
  if (given.output.empty() && !given.explains && given.plan.empty())
    return flags.reject("there is nothing to do without -o, --explain or --plan");
  if (given.output.empty() && !given.restore.empty())
    return flags.reject("--restore needs -o, for the bundle that is to have the values");
  if (std::string problem = given.replicas.check(); !problem.empty())
    return flags.reject(problem);
  if (given.output.empty()) {
    given.compiler.erase("cpu");
    given.compiler.set("cpu", "none");
  }
  return flags.finish(compile(given));
}

} // namespace dtf
