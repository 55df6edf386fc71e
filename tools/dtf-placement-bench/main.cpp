#include "dtf/Planner/Benchmark.h"
#include "dtf/Support/Files.h"
#include "dtf/Support/Flags.h"

using namespace dtf;

static Status planFile(const std::string &path) {
  DTF_ASSIGN(std::string instance, readFile(path));
  DTF_ASSIGN(std::string split, planner::planBenchmarkInstance(instance).within(path));
  return writeFile("-", split);
}

int main(int argc, char **argv) {
  prepareTool();
  Flags flags(
      "dtf-placement-bench",
      "dtf-placement-bench INSTANCE.json\n\nPlans an instance of the benchmark of Tarnawski "
      "et al. (NeurIPS 2020), and prints each device's nodes.",
      "  dtf-placement-bench bert.json > split.json");
  std::string path;
  if (std::optional<int> status = flags.parse(argc, argv, path))
    return *status;
  return path.empty() ? flags.reject("an instance is missing") : flags.finish(planFile(path));
}
