#include "LoadedProgram.h"

#include "../CompileCache.h"
#include "../FeedShapes.h"
#include "dtf/Formats/Bundle.h"
#include "dtf/Formats/Entries.h"

#include <iostream>

namespace dtf {

bool LoadedProgram::isCompiledAhead() const { return isBundle(file.contents); }

Result<proto::Bundle> LoadedProgram::openBundle() {
  DTF_ASSIGN(OpenBundle opened, file.path != "-" && isBundleFile(file.path)
                                    ? OpenBundle::open(file.path)
                                    : OpenBundle::of(file.contents).within(file.path));
  copyOfBundle = opened.copy;
  DTF_TRY(moveToCaller(opened.program, session.task()));
  return std::move(opened.program);
}

Result<proto::Bundle> LoadedProgram::compileForDevices(CompilerOptions &options) {
  const CompilerOptions given = options;
  Diagnostics diagnostics;
  Result<proto::Bundle> bundle = survey.compile(
      [&](const Cluster &cluster, const CompilerOptions &homes,
          Diagnostics &said) -> Result<proto::Bundle> {
        options = given;
        options.insert(options.end(), homes.begin(), homes.end());
        options.emplace_back("cluster", cluster.withoutAddresses().json());
        CompilerOptions forCaller = options;
        forCaller.emplace_back("cpu", nameOf(session.instructionSet()));
        DTF_ASSIGN(CompiledGraph compiled, CacheEntry(file, forCaller).findOrCompile(&said));
        DTF_TRY(InputFiles().addLogged(compiled.inputs).check({flags.output, flags.trace}));
        return std::move(compiled.bundle);
      },
      diagnostics);
  std::cerr << diagnostics.text;
  return bundle;
}

static Result<const proto::Entry *> findSelected(const proto::Bundle &bundle, const TaskId &caller,
                                                 const SelectionFlags &selection) {
  const std::string &name = selection.initializer;
  if (name.empty())
    return findEntry(bundle, caller, {selection.entry, selection.fetches, selection.targets});
  Result<const proto::Entry *> function = findEntry(bundle, caller, {name});
  return function.ok() ? function : findEntry(bundle, caller, {.targets = {name}});
}

Result<LoadedProgram::Runnable> LoadedProgram::select(const SelectionFlags &selection,
                                                      CompilerOptions options) {
  DTF_TRY(flags.compiler.appendTo(options));
  DTF_TRY(flags.replicas.appendTo(options, session.cluster()));
  options.insert(options.end(),
                 {{"one-run", "true"}, {"cubins", "false"}, {"task", session.task().key()}});
  Runnable runnable;
  runnable.program = this;
  if (!isCompiledAhead() || bundles.empty()) {
    DTF_ASSIGN(proto::Bundle bundle, isCompiledAhead() ? openBundle() : compileForDevices(options));
    bundles.push_back(std::move(bundle));
  }
  runnable.compiledWith = options;
  runnable.bundle = &bundles.back();
  DTF_ASSIGN(runnable.compiled, findSelected(bundles.back(), session.task(), selection));
  return runnable;
}

Result<LoadedProgram::Runnable> LoadedProgram::selectMain(const std::vector<FeedSource> &feeds,
                                                          bool withInit) {
  CompilerOptions options = flags.selection.optionsWith(feeds);
  if (flags.plans())
    addFeedShapes(options, feeds, flags.batchSize);
  options.insert(options.end(), {{"with-init", withInit ? "true" : "false"},
                                 {"supervised", flags.isSupervised() ? "true" : "false"}});
  return select(flags.selection, options);
}

Result<LoadedProgram::Runnable> LoadedProgram::selectInitializer(const std::string &name) {
  SelectionFlags selection{.initializer = name};
  return select(selection, selection.optionsWith({}));
}

std::vector<LoadedProgram::Runnable> LoadedProgram::companionsOf(const Runnable &main) {
  std::vector<Runnable> all;
  for (const proto::Entry &entry : main.bundle->entries()) {
    if (entry.caller() != session.task().key())
      continue;
    all.push_back(main);
    all.back().compiled = &entry;
    all.back().handle.reset();
  }
  return all;
}

Status LoadedProgram::Runnable::load(const proto::Bundle &code, const RunOptions &options) {
  DTF_ASSIGN(handle, program->session.load(bundleForRunning(*compiled, code), program->flags.space,
                                           options));
  return {};
}

Result<proto::Bundle> LoadedProgram::Runnable::forAllCpus() const {
  return program->isCompiledAhead() ? *bundle : compileCached(program->file, compiledWith);
}

void LoadedProgram::Runnable::announce() const {
  std::string text = strJoin(compiled->remarks(), "");
  if (program->flags.logsPlacement)
    for (const proto::PlacedNode &node : compiled->placement())
      text += strCat(node.name(), ": (", node.op(), "): ", node.device(), "\n");
  std::cerr << text;
}

Result<Values> LoadedProgram::Runnable::run(const Values &feeds, const RunOptions &options) {
  if (handle)
    return program->session.run(*handle, feeds, options);

  announce();
  DTF_TRY(load(*bundle, options));
  Result<Values> results = run(feeds, options);
  if (results.status().code() != StatusCode::Unimplemented || isBundle(program->file.contents))
    return results;
  // Another task has an older CPU than the caller.
  DTF_ASSIGN(proto::Bundle portable, forAllCpus());
  DTF_TRY(load(portable, options));
  return run(feeds, options);
}

} // namespace dtf
