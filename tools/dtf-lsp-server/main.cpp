// The language server: errors, hovers, definitions and completions for dtf's .mlir files.

#include "dtf/Compiler/Pipelines.h"
#include "dtf/Compiler/Threads.h"
#include "dtf/Support/Files.h"
#include "dtf/Support/Flags.h"

#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"

int main(int argc, char **argv) {
  dtf::reserveStandardStreams();
  dtf::Flags flags(
      "dtf-lsp-server",
      "dtf-lsp-server [FLAGS]\n\n"
      "Speaks the Language Server Protocol for .mlir files, on standard input and output.",
      "  dtf-lsp-server                      as an editor's command for the language mlir\n"
      "  dtf-lsp-server --log=verbose 2>log  to see what the two say to each other");
  std::string log = "--log=info", operand;
  flags.add("--log=LEVEL", "How much goes to standard error: error, info or verbose.",
            [&](const std::string &level) {
              log = "--log=" + level;
              return level == "error" || level == "info" || level == "verbose"
                         ? dtf::Status()
                         : dtf::invalidArgument("expected error, info or verbose, but got '", level,
                                                "'");
            });
  // Some editors always pass it.
  flags.add("--stdio", "", [](const std::string &) { return dtf::Status(); });
  if (std::optional<int> status = flags.parse(argc, argv, operand))
    return *status;
  if (!operand.empty())
    return flags.reject("it takes its files from the editor");

  mlir::DialectRegistry registry;
  dtf::registerDialects(registry);
  dtf::CompilerThreads threads;
  threads.serve(registry);
  std::array<char *, 2> arguments{argv[0], log.data()};
  return mlir::failed(mlir::MlirLspServerMain(arguments.size(), arguments.data(), registry));
}
