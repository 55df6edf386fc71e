#include "dtf/Driver/Commands.h"

#include "InputFiles.h"
#include "SharedFlags.h"

#include "dtf/Support/Files.h"

#include <filesystem>

namespace dtf {

static constexpr const char *kUsage =
    R"(dtf-translate --import-tensorflow PROGRAM [-o FILE.mlir] [FLAGS]
dtf-translate --import-onnx PROGRAM [-o FILE.mlir] [FLAGS]
dtf-translate --inspect PROGRAM

Writes the part of a GraphDef, a MetaGraphDef, a SavedModel or an ONNX model that the fetches and
targets need as .mlir. Large constants go to FILE.weights.npz. A feed's value is optional, and gives
only its rank.)";

static constexpr const char *kExamples = R"(  dtf-translate --inspect graph.pb
  dtf-translate --import-tensorflow graph.pb --feed=x --fetch=y -o graph.mlir
  dtf-translate --import-onnx model.onnx --reference-weights -o model.mlir)";

/// Empty if the text does not go to a file, beside which they could be.
static std::string weightsFileFor(const std::string &output) {
  std::error_code ignored;
  if (isStream(output))
    return "";
  return std::filesystem::absolute(output, ignored)
      .lexically_normal()
      .replace_extension(".weights.npz");
}

static Status translate(const std::string &path, const SelectionFlags &selection, bool isSupervised,
                        bool referencesWeights, const std::string &output) {
  DTF_ASSIGN(ProgramFile program, readProgram(path));
  DTF_ASSIGN(std::vector<FeedSource> feeds, selection.readFeeds());
  CompilerOptions options = selection.optionsWith(feeds);
  std::string weightsFile = weightsFileFor(output);
  DTF_TRY(InputFiles().add(program).add(selection).check({output, weightsFile}));
  options.insert(options.end(), {{"weights-file", weightsFile},
                                 {"supervised", isSupervised ? "true" : "false"},
                                 {"reference-weights", referencesWeights ? "true" : "false"}});
  DTF_ASSIGN(CompilerOutputs outputs, invokeCompiler("dtf_translate", program, options));
  DTF_TRY(InputFiles().addLogged(outputs["inputs"]).check({output, weightsFile}));
  if (outputs.contains("weights"))
    return writeFiles({{weightsFile, outputs["weights"]}, {output, outputs["mlir"]}});
  return writeFile(output, outputs["mlir"]);
}

static Status inspect(const std::string &path, const std::string &output) {
  DTF_ASSIGN(ProgramFile program, readProgram(path));
  DTF_TRY(InputFiles().add(program).check({output}));
  DTF_ASSIGN(CompilerOutputs outputs, invokeCompiler("dtf_inspect", program, {}));
  return writeFile(output, outputs["report"]);
}

int translateCommand(int argc, const char *const *argv) {
  prepareTool();
  Flags flags("dtf-translate", kUsage, kExamples);
  std::string program;
  std::string output = "-";
  bool imports = false, inspects = false, isSupervised = false, referencesWeights = false;
  SelectionFlags selection;
  flags.add("--import-tensorflow", "Translates from TensorFlow.", imports);
  flags.add("--import-onnx", "Translates from ONNX.", imports);
  flags.add("--inspect",
            "Lists inputs, outputs, signatures, variables, devices and unsupported ops.", inspects);
  flags.add("-o FILE", "The file to write; by default standard output.", output);
  flags.add("--entry=NAME", "The signature; by default serving_default, or the only one.",
            selection.entry);
  selection.addTo(flags);
  flags.add("--supervise", "Adds entries for the graph's initializers and queue runners.",
            isSupervised);
  flags.add("--reference-weights",
            "Leaves constants of 64 KiB or more in PROGRAM, which the text names.",
            referencesWeights);
  if (std::optional<int> status = flags.parse(argc, argv, program))
    return *status;
  if (imports == inspects)
    return flags.reject("pass either --import-tensorflow, --import-onnx or --inspect");
  if (program.empty())
    return flags.reject("a program is missing");
  return flags.finish(inspects
                          ? inspect(program, output)
                          : translate(program, selection, isSupervised, referencesWeights, output));
}

} // namespace dtf
