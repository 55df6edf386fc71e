// The compiler and the runtime in one process, through their own C++ classes.

#include "dtf/Compiler/Compiler.h"
#include "dtf/Formats/TensorText.h"
#include "dtf/Runtime/Task.h"

#include <gtest/gtest.h>

namespace dtf {
namespace {

constexpr const char *kProgram = R"(
func.func @init() {
  %v = dtf.variable "v" : tensor<4096xf32>
  %zeros = dtf.constant dense<0.0> : tensor<4096xf32>
  dtf.assign %v, %zeros : tensor<4096xf32>
  return
}
func.func @main() -> tensor<f32> {
  %v = dtf.variable "v" : tensor<4096xf32>
  %noise, %drawn = dtf.random_uniform seed 1 : tensor<4096xf32>
  %ones = dtf.ceil %noise : tensor<4096xf32>
  dtf.assign_add %v, %ones : tensor<4096xf32>
  %x, %read = dtf.read %v : tensor<4096xf32>
  %most = dtf.reduce max %x axes [0] : (tensor<4096xf32>) -> tensor<f32>
  return %most : tensor<f32>
}
func.func @draw() -> tensor<4xf32> {
  %noise, %drawn = dtf.random_uniform seed 1 : tensor<4xf32> loc("noise")
  return %noise : tensor<4xf32>
})";

class InProcess : public testing::Test {
protected:
  static Session::EntryHandle load(Session &client, const std::string &entry) {
    Result<Compilation> compiled = compile(
        {{"test.mlir", kProgram}}, {.entry = entry, .instructionSets = {hostInstructionSet()}});
    EXPECT_TRUE(compiled.ok()) << compiled.status().message();
    return *client.load(compiled->bundle);
  }

  static std::string run(Session &client, Session::EntryHandle entry, uint64_t steps = 1) {
    Result<Values> results = client.run(entry, {}, {.steps = steps});
    return !results.ok()      ? results.status().message()
           : results->empty() ? ""
                              : formatTensor(results->front());
  }

  std::unique_ptr<Task> task = std::move(*Task::start({}));
  std::unique_ptr<Session> session = task->openSession();
};

TEST_F(InProcess, ADeviceFunctionFillsWhatIsOpen) {
  CompileOptions options{.entry = "main"};
  options.placement.cluster = *Cluster::parse(R"({"ps": ["a:1"], "worker": ["b:1", "b:2"]})");
  options.placement.deviceFunction = [](const NodeToPlace &node) {
    return *DeviceName::parse(node.isResource           ? "/job:ps"
                              : node.kind == "dtf.ceil" ? "/task:1"
                                                        : "");
  };
  Result<Compilation> compiled = compile({{"test.mlir", kProgram}}, options);
  ASSERT_TRUE(compiled.ok()) << compiled.status().message();
  std::map<std::string, std::string> tasks;
  for (const proto::PlacedNode &node : compiled->bundle.entries(0).placement())
    tasks[node.name()] = DeviceName::parse(node.device())->taskId().key();
  EXPECT_EQ(tasks["x"], "ps:0");
  EXPECT_EQ(tasks["ones"], "worker:1");
  EXPECT_EQ(tasks["most"], "worker:0");
}

TEST_F(InProcess, ASteadyStepTakesNoNewBuffers) {
  run(*session, load(*session, "init"));
  Session::EntryHandle entry = load(*session, "main");
  EXPECT_EQ(run(*session, entry, 5), "5");
  uint64_t before = Buffer::systemAllocations();
  EXPECT_EQ(run(*session, entry, 1000), "1005");
  // Each thread that the steps move to may want buffers of its own.
  EXPECT_LE(Buffer::systemAllocations() - before, 8U);
}

TEST_F(InProcess, ThreadsMayShareASession) {
  run(*session, load(*session, "init"));
  Session::EntryHandle entry = load(*session, "main");
  std::vector<std::jthread> threads(4);
  for (std::jthread &thread : threads)
    thread = std::jthread([&] { run(*session, entry, 250); });
  threads.clear();
  EXPECT_EQ(run(*session, entry), "1001");
}

TEST_F(InProcess, ARandomStreamBelongsToItsClientAndSurvivesARecompile) {
  std::string first = run(*session, load(*session, "draw"));
  std::string second = run(*session, load(*session, "draw"));
  EXPECT_NE(first, second);
  std::unique_ptr<Session> other = task->openSession();
  Session::EntryHandle entry = load(*other, "draw");
  EXPECT_EQ(run(*other, entry), first);
  EXPECT_EQ(run(*other, entry), second);
}

} // namespace
} // namespace dtf
