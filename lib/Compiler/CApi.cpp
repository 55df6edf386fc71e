#include "dtf-c/Compiler.h"

#include "CachedOutputs.h"
#include "NamedOptions.h"

#include "dtf/Formats/Bundle.h"
#include "dtf/Formats/CInterface.h"
#include "dtf/Formats/WholeBundle.h"
#include "dtf/Support/FileLog.h"
#include "dtf/Support/Flags.h"

using namespace dtf;

struct dtf_compilation {
  NamedOptions named;
  /// As they were set, for the key of the cache.
  CompilerOptions given;
  bool usesCache = false;
  std::function<const char *(const dtf_node *)> place;
  std::function<void(const dtf_diagnostic *)> hear;
  Outputs outputs;
  std::string error;
  std::stop_source cancellation;
};

static int finish(dtf_compilation &compilation, const std::function<Status()> &work) {
  compilation.outputs.clear();
  return runForC(compilation.error, work);
}

static Result<SourceFile> sourceOf(const void *program, size_t size, const char *path) {
  if (!program)
    return SourceFile::open(path);
  return SourceFile{path, {static_cast<const char *>(program), size}};
}

/// As `finish`, for work on a program.
static int report(dtf_compilation &compilation, const void *program, size_t size, const char *path,
                  const std::function<Status(const Source &)> &work) {
  using Severity = SourceDiagnostic::Severity;
  // They are passed on afterwards, and so on the caller's thread.
  std::vector<SourceDiagnostic> all;
  int code = finish(compilation, [&]() -> Status {
    DTF_ASSIGN(SourceFile file, sourceOf(program, size, path));
    return work({std::move(file), [&](const SourceDiagnostic &said) { all.push_back(said); }});
  });
  if (compilation.cancellation.stop_requested())
    return finish(compilation,
                  [] { return Status(StatusCode::Cancelled, "the compilation was cancelled"); });
  if (std::ranges::any_of(all, &SourceDiagnostic::missesGpu))
    compilation.outputs["misses-gpu"] = "true";
  if (!compilation.hear)
    return code;
  if (code != DTF_OK &&
      std::ranges::count(all, Severity::Error, &SourceDiagnostic::severity) == 0) {
    std::string message = compilation.error, place = strCat(path, ": error: ");
    all.push_back(
        {Severity::Error, message.substr(message.starts_with(place) ? place.size() : 0), "", path});
  }
  for (const SourceDiagnostic &each : all) {
    dtf_diagnostic said{each.message.c_str(),
                        each.node.c_str(),
                        each.file.c_str(),
                        static_cast<int32_t>(each.line),
                        static_cast<int32_t>(each.column),
                        static_cast<int32_t>(each.severity)};
    compilation.hear(&said);
  }
  return code;
}

static Result<Compilation> compileAndPlace(dtf_compilation &compilation, const Source &source) {
  CompileOptions options = compilation.named.options;
  options.stop = compilation.cancellation.get_token();
  Status refusal;
  if (compilation.place)
    options.placement.deviceFunction = [&](const NodeToPlace &node) {
      std::string name(node.name), kind(node.kind), request = node.request.str();
      dtf_node shown{name.c_str(), kind.c_str(), request.c_str(), node.isResource};
      const char *answer = options.stop.stop_requested() ? nullptr : compilation.place(&shown);
      Result<DeviceName> device = DeviceName::parse(answer ? answer : "");
      if (refusal.ok())
        refusal =
            device.status().within(source.path, ": error: the callback's device for '", name, "'");
      return device.ok() ? *device : DeviceName();
    };
  Result<Compilation> compiled = compile(source, options);
  DTF_TRY(refusal);
  return compiled;
}

static Result<std::string> encodeWhole(proto::Bundle bundle) {
  std::string bytes;
  DTF_TRY(writeWholeBundle(std::move(bundle), {}, [&](std::string_view more) {
    bytes += more;
    return Status();
  }));
  return bytes;
}

int dtf_compiler_api_major() { return DTF_COMPILER_API_MAJOR; }
int dtf_compiler_api_minor() { return DTF_COMPILER_API_MINOR; }
// NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it views a literal.
const char *dtf_compiler_version() { return version().data(); }

dtf_compilation *dtf_compilation_create() { return createForC<dtf_compilation>(); }

void dtf_compilation_destroy(dtf_compilation *compilation) { delete compilation; }
const char *dtf_compilation_error(const dtf_compilation *compilation) {
  return compilation->error.c_str();
}

void dtf_compilation_on_place(dtf_compilation *compilation,
                              const char *(*callback)(void *, const dtf_node *), void *user) {
  compilation->place = nullptr;
  if (callback)
    compilation->place = std::bind_front(callback, user);
}

void dtf_compilation_on_diagnostic(dtf_compilation *compilation,
                                   void (*callback)(void *, const dtf_diagnostic *), void *user) {
  compilation->hear = nullptr;
  if (callback)
    compilation->hear = std::bind_front(callback, user);
}

void dtf_compilation_cancel(dtf_compilation *compilation) {
  compilation->cancellation.request_stop();
}

int dtf_compilation_set(dtf_compilation *compilation, const char *option, const char *value) {
  return finish(*compilation, [&]() -> Status {
    DTF_TRY(compilation->named.set(option, value).within(option));
    compilation->given.emplace_back(option, value);
    return {};
  });
}

void dtf_compilation_use_cache(dtf_compilation *compilation, int uses) {
  compilation->usesCache = uses != 0;
}

static Result<Outputs> compileOutputs(dtf_compilation &compilation, const Source &source) {
  const CompileOptions &options = compilation.named.options;
  FileLog inputs;
  DTF_ASSIGN(Compilation compiled, compileAndPlace(compilation, source));
  Outputs outputs{{"inputs", inputs.text()}};
  DTF_ASSIGN(outputs["bundle"], options.referencesWeights
                                    ? encodeBundle(compiled.bundle)
                                    : encodeWhole(std::move(compiled.bundle)));
  if (options.explains)
    outputs["explanation"] = std::move(compiled.explanation);
  if (options.drawsPlan)
    outputs["plan"] = std::move(compiled.plan);
  return outputs;
}

int dtf_compile(dtf_compilation *compilation, const void *program, size_t size, const char *path) {
  return report(*compilation, program, size, path, [&](const Source &source) -> Status {
    auto work = std::bind_front(compileOutputs, std::ref(*compilation));
    // What a placement callback will answer cannot be part of a key.
    DTF_ASSIGN(
        compilation->outputs,
        compilation->usesCache && !compilation->place
            ? findOrCompile(source, compilation->given, compilation->cancellation.get_token(), work)
            : work(source));
    return {};
  });
}

int dtf_translate(dtf_compilation *compilation, const void *program, size_t size,
                  const char *path) {
  return report(*compilation, program, size, path, [&](const Source &source) -> Status {
    FileLog inputs;
    DTF_ASSIGN(Translation translation,
               translate(source, compilation->named.options.request, compilation->named.weightsFile,
                         compilation->named.options.referencesWeights));
    compilation->outputs["inputs"] = inputs.text();
    compilation->outputs["mlir"] = std::move(translation.text);
    if (!translation.weights.empty())
      compilation->outputs["weights"] = std::move(translation.weights);
    return {};
  });
}

int dtf_inspect(dtf_compilation *compilation, const void *program, size_t size, const char *path) {
  return report(*compilation, program, size, path, [&](const Source &source) -> Status {
    DTF_ASSIGN(compilation->outputs["report"], inspect(source));
    return {};
  });
}

const char *dtf_compilation_output(const dtf_compilation *compilation, const char *name,
                                   size_t *size) {
  auto found = compilation->outputs.find(name);
  if (found == compilation->outputs.end())
    return nullptr;
  if (size)
    *size = found->second.size();
  return found->second.c_str();
}
