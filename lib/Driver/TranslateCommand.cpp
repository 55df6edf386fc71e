#include "dtf/Driver/Commands.h"

#include "SharedFlags.h"

#include "dtf/Support/Files.h"

#include <csignal>

namespace dtf {

static constexpr const char *kUsage =
    R"(dtf-translate --import-tensorflow PROGRAM [-o FILE.mlir] [FLAGS]

Writes the part of a GraphDef or a MetaGraphDef that the fetches and targets need as .mlir. A feed's
value is optional, and gives only its rank.)";

static Status translate(const std::string &path, const SelectionFlags &selection,
                        const std::string &output) {
  DTF_ASSIGN(ProgramFile program, readProgram(path));
  DTF_ASSIGN(std::vector<NamedTensor> feeds, selection.readFeeds());
  DTF_ASSIGN(CompilerOutputs outputs, invokeTranslator(program, selection.optionsWith(feeds)));
  return writeFile(output, outputs["mlir"]);
}

int translateCommand(int argc, const char *const *argv) {
  std::signal(SIGPIPE, SIG_IGN);
  Flags flags("dtf-translate", kUsage,
              "dtf-translate --import-tensorflow graph.pb --feed=x --fetch=y -o graph.mlir");
  std::string program;
  std::string output = "-";
  bool imports = false;
  SelectionFlags selection;
  flags.add("--import-tensorflow", "Translates from TensorFlow.", imports);
  flags.add("-o FILE", "The file to write; by default standard output.", output);
  selection.addTo(flags);
  if (std::optional<int> status = flags.parse(argc, argv, program))
    return *status;
  if (!imports || program.empty())
    return flags.reject(imports ? "a program is missing" : "--import-tensorflow is missing");
  return flags.finish(translate(program, selection, output));
}

} // namespace dtf
