// The compiler as a C++ library. Nothing of MLIR shows here.

#ifndef DTF_COMPILER_COMPILER_H
#define DTF_COMPILER_COMPILER_H

#include "dtf/Import/Request.h"
#include "dtf/Support/InstructionSet.h"
#include "dtf/Support/SourceFile.h"
#include "dtf/Target/Gpu/Options.h"
#include "dtf/Transforms/Parallel/Options.h"
#include "dtf/Transforms/Placement.h"
#include "dtf/program.pb.h"

#include <stop_token>

namespace dtf {

/// One thing that the compiler says of a program. What is not known is empty, or zero.
struct SourceDiagnostic {
  enum class Severity : uint8_t { Note, Warning, Error, Remark };

  Severity severity;
  std::string message, node, file;
  unsigned line = 0, column = 0;
  /// It is about a GPU that the cluster, as it was described, does not have.
  bool missesGpu = false;
};

/// `.mlir` at any stage, or a model that a front end reads.
struct Source : SourceFile {
  /// Hears what MLIR's parser and the passes say of it, on any thread but on one at a time.
  std::function<void(const SourceDiagnostic &)> listener;
};

struct CompileOptions {
  /// The function. Without it, a run gets `main` or the one entry that fits, and a bundle gets all.
  std::string entry;
  bool isForOneRun = false;
  /// Stands for `entry` if the program has a function of this name, and for a target if not.
  std::string initializer;
  /// Also compile the function `init`, if there is one.
  bool withInit = false;
  /// How many replicas each optimizer step waits for. Zero is asynchronous training.
  unsigned syncReplicas = 0;
  ImportRequest request;

  PlacementOptions placement;
  /// Its speeds, links and caps replace those of the placement's cluster.
  std::optional<Cluster> hardware;
  parallel::Options parallelism;
  /// The entries are compiled for each of these callers, instead of the placement's.
  std::vector<TaskId> callers;
  /// With none, the program is planned but no code is made.
  std::vector<InstructionSet> instructionSets{kInstructionSets.begin(), kInstructionSets.end()};

  gpu::CodeOptions gpu;

  bool explains = false;
  /// Nodes whose placement the explanation accounts for.
  std::vector<std::string> explainedNodes;
  bool drawsPlan = false;
  /// For whoever writes the result out: its parameters are to stay in their own files.
  bool referencesWeights = false;
  /// If it is set, weights archives are read before placement, and looked for there too.
  std::optional<std::string> weightsFolder;

  /// Makes the compilation fail before its next stage.
  std::stop_token stop;
};

struct Compilation {
  proto::Bundle bundle;
  /// For the first caller.
  std::string explanation;
  /// In Graphviz's language, for the entry that a run would get.
  std::string plan;
};

/// A failure's message holds every diagnostic, ready to print.
Result<Compilation> compile(const Source &source, const CompileOptions &options);

struct Translation {
  std::string text;
  /// What the text expects in `weightsFile`; empty if it needs no such file.
  std::string weights;
};

/// Returns a model as `.mlir`. Without a `weightsFile`, even large constants are in the
/// text.
Result<Translation> translate(const Source &source, const ImportRequest &request,
                              const std::string &weightsFile = "", bool keepsParameters = false);

/// Says what a user needs to know of a model in order to run it.
Result<std::string> inspect(const Source &source);

} // namespace dtf

#endif // DTF_COMPILER_COMPILER_H
