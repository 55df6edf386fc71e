// The public C++ and C interfaces, through the shared libraries. test/Embedding/python-package.py
// has more.

#include "dtf-cpp/Compiler.h"
#include "dtf-cpp/Runtime.h"

#include <gtest/gtest.h>

#include <array>
#include <fstream>
#include <locale>
#include <thread>

using namespace dtf::embed;

namespace {

constexpr const char *kProgram = R"(
func.func @set(%x: tensor<2xi32>) {
  %v = dtf.variable "v" : tensor<2xi32>
  dtf.assign %v, %x : tensor<2xi32>
  return
}
func.func @get() -> tensor<2xi32> {
  %v = dtf.variable "v" : tensor<2xi32>
  %x, %read = dtf.read %v : tensor<2xi32>
  return %x : tensor<2xi32>
}
func.func @wait() -> tensor<i64> {
  %q = dtf.queue "q" : !dtf.queue<tensor<i64>>
  %item, %taken = dtf.dequeue %q : !dtf.queue<tensor<i64>> -> tensor<i64>
  return %item : tensor<i64>
})";

template <typename Work>
int codeOf(Work work) {
  try {
    work();
    return DTF_OK;
  } catch (const Error &error) {
    return error.code();
  }
}

class Embed : public testing::Test {
protected:
  dtf::embed::Run runOf(const std::string &entry) {
    return dtf::embed::Run(Entry(session, bundle, {{"entry", entry}}));
  }

  std::string bundle = Compiler(Options{{"cpu", "native"}}).compile(kProgram);
  Session session;
};

static_assert(elementOf<int8_t>() == DTF_I8 && elementOf<uint16_t>() == DTF_U16 &&
              elementOf<int32_t>() == DTF_I32 && elementOf<uint64_t>() == DTF_U64 &&
              elementOf<double>() == DTF_F64 && elementOf<bool>() == DTF_BOOL);

TEST_F(Embed, TheCallersBuffersStayItsOwn) {
  std::array<int32_t, 2> values{1, 2};
  auto set = runOf("set"), get = runOf("get");
  set.feed("x", TensorView(values.data(), {2}));
  values = {};
  set.execute();
  EXPECT_EQ(codeOf([&] { get.fetch("x"); }), DTF_FAILED_PRECONDITION);
  get.execute();
  TensorView view = get.fetch("x:0");

  set.feed("x", TensorView(values.data(), {2}));
  set.execute();
  EXPECT_EQ(view.as<int32_t>()[1], 2);
  get.fetchInto("x", values.data(), values.size());
  EXPECT_EQ(values, (std::array{1, 2}));
  EXPECT_EQ(codeOf([&] { get.fetchInto("x", values.data(), 1); }), DTF_INVALID_ARGUMENT);
  EXPECT_EQ(codeOf([&] { view.as<float>(); }), DTF_INVALID_ARGUMENT);
}

TEST_F(Embed, AMalformedTensorIsRefusedAndUnsetsTheFeed) {
  const int64_t two = 2, negative = -1, vast = INT64_C(1) << 50;
  const std::array<int32_t, 2> values{};
  auto set = runOf("set");
  for (const dtf_tensor &view : {dtf_tensor{0, 1, &two, &values},
                                 {99, 1, &two, &values},
                                 {DTF_I32, -1, &two, &values},
                                 {DTF_I32, 1, nullptr, &values},
                                 {DTF_I32, 1, &negative, &values},
                                 {DTF_I32, 1, &vast, &values},
                                 {DTF_I32, 1, &two, nullptr}}) {
    set.feed("x", TensorView(values.data(), {2}));
    EXPECT_NE(dtf_run_feed(set.get(), "x", &view), DTF_OK);
    EXPECT_TRUE(std::string(dtf_run_error(set.get())).starts_with("feed 'x'"));
    EXPECT_EQ(codeOf([&] { set.execute(); }), DTF_INVALID_ARGUMENT);
  }
}

TEST_F(Embed, ACancelEndsOneExecution) {
  auto wait = runOf("wait");
  wait.cancel();
  EXPECT_EQ(codeOf([&] { wait.execute(); }), DTF_CANCELLED);
  std::jthread other([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    wait.cancel();
  });
  EXPECT_EQ(codeOf([&] { wait.execute(); }), DTF_CANCELLED);
  wait.set({{"timeout", "0.05"}});
  EXPECT_EQ(codeOf([&] { wait.execute(); }), DTF_DEADLINE_EXCEEDED);
}

TEST_F(Embed, AnExecutionCompletesWhatWasBegun) {
  constexpr double patience = 100;
  std::array<int32_t, 2> values{3, 4};
  auto set = runOf("set"), get = runOf("get");
  EXPECT_EQ(dtf_run_begin(set.get(), nullptr, patience), 0);
  EXPECT_EQ(codeOf([&] { set.execute(); }), DTF_INVALID_ARGUMENT);

  set.feed("x", TensorView(values.data(), {2}));
  EXPECT_EQ(dtf_run_begin(set.get(), nullptr, patience), 1);
  EXPECT_EQ(dtf_run_begin(set.get(), nullptr, 0), 1);
  EXPECT_EQ(codeOf([&] { set.feed("x", TensorView(values.data(), {2})); }),
            DTF_FAILED_PRECONDITION);
  EXPECT_EQ(dtf_run_set(set.get(), "steps", "2"), DTF_FAILED_PRECONDITION);
  Sequence other = Entry(session, bundle, {{"entry", "set"}}).sequence();
  EXPECT_EQ(codeOf([&] { set.execute(other); }), DTF_FAILED_PRECONDITION);
  set.execute();
  EXPECT_EQ(dtf_run_begin(get.get(), nullptr, patience), 1);
  get.execute();
  EXPECT_EQ(get.fetch("x").as<int32_t>()[1], 4);
}

TEST_F(Embed, ARefusedExecutionLeavesTheCancelForTheNext) {
  std::array<int32_t, 2> values{};
  auto set = runOf("set");
  set.cancel();
  EXPECT_EQ(codeOf([&] { set.execute(); }), DTF_INVALID_ARGUMENT);
  set.feed("x", TensorView(values.data(), {2}));
  EXPECT_EQ(codeOf([&] { set.execute(); }), DTF_CANCELLED);
}

TEST_F(Embed, WhatWasBegunCanBeCancelledOrDropped) {
  auto wait = runOf("wait");
  EXPECT_EQ(dtf_run_begin(wait.get(), nullptr, 0.01), 0);
  wait.cancel();
  EXPECT_EQ(codeOf([&] { wait.execute(); }), DTF_CANCELLED);
  EXPECT_EQ(dtf_run_begin(wait.get(), nullptr, 0.01), 0);
}

TEST_F(Embed, ARefusedOptionChangesNothing) {
  auto wait = runOf("wait");
  wait.set({{"timeout", "0.05"}});
  for (const char *value : {"", "soon", "-1", "1e9x", "inf"})
    EXPECT_EQ(dtf_run_set(wait.get(), "timeout", value), DTF_INVALID_ARGUMENT);
  EXPECT_EQ(codeOf([&] { wait.execute(); }), DTF_DEADLINE_EXCEEDED);
}

TEST_F(Embed, AnEntryLoadsFromAFile) {
  std::string path = testing::TempDir() + "entry-from-file.dtfb";
  std::ofstream(path, std::ios::binary) << bundle;
  EXPECT_EQ(Entry::fromFile(session, path, {{"entry", "set"}}).feeds().size(),
            Entry(session, bundle, {{"entry", "set"}}).feeds().size());
  std::remove(path.c_str());
  EXPECT_THROW(Entry::fromFile(session, path), Error);
}

TEST_F(Embed, AnEntryDescribesItself) {
  Entry set(session, bundle, {{"entry", "set"}});
  ASSERT_EQ(set.feeds().size(), 1U);
  EXPECT_EQ(set.feeds()[0].name, "x");
  EXPECT_EQ(set.feeds()[0].type.element, DTF_I32);
  EXPECT_EQ(set.feeds()[0].type.shape, std::vector<int64_t>{2});
  EXPECT_TRUE(set.fetches().empty());
}

TEST_F(Embed, CallsOutOfOrderFail) {
  dtf_task *task = dtf_task_create();
  dtf_session *client = dtf_session_create();
  dtf_entry *entry = dtf_entry_create();
  EXPECT_EQ(dtf_run_create(entry), nullptr);
  EXPECT_EQ(dtf_entry_load(entry, client, bundle.data(), bundle.size()), DTF_FAILED_PRECONDITION);
  EXPECT_EQ(dtf_session_open(client, task), DTF_FAILED_PRECONDITION);
  EXPECT_EQ(dtf_session_get(client, "task"), nullptr);
  EXPECT_EQ(dtf_task_start(task), DTF_OK);
  EXPECT_EQ(dtf_task_start(task), DTF_FAILED_PRECONDITION);
  EXPECT_EQ(dtf_task_set(task, "insecure", "true"), DTF_FAILED_PRECONDITION);
  EXPECT_EQ(dtf_session_open(client, task), DTF_OK);
  EXPECT_STREQ(dtf_session_error(client), "");
  dtf_task_destroy(task);
  dtf_entry_destroy(entry);
  dtf_session_destroy(client);
}

TEST(Task, TakesItsOptionsAsTheToolTakesItsFlags) {
  EXPECT_EQ(codeOf([] { Task(Options{{"gpu-memory-limit", "8G"}}); }), DTF_OK);
  EXPECT_EQ(codeOf([] { Task(Options{{"transport", "mail"}}); }), DTF_INVALID_ARGUMENT);
}

TEST(Task, IgnoresTheProgramsLocale) {
  struct Thousands : std::numpunct<char> {
    std::string do_grouping() const override { return "\3"; }
  };
  std::locale before = std::locale::global({std::locale::classic(), new Thousands});
  Options options =
      Session(Task(Options{{"cluster", R"({"worker": {"1000": {}}})"}})).compilerOptions();
  std::locale::global(before);
  EXPECT_EQ(options[1].second, "worker:1000");
}

TEST(Compiler, WhatACallbackThrowsComesOut) {
  Compiler compiler(Options{{"cpu", "none"}});
  compiler.place = [](const dtf_node &) -> std::string { throw std::range_error("no room"); };
  EXPECT_THROW(compiler.compile(kProgram), std::range_error);
  compiler.place = nullptr;
  EXPECT_FALSE(compiler.compile(kProgram).empty());
}

} // namespace

TEST_F(Embed, VariablesAreReadAndAssignedByName) {
  std::vector<Entry::Port> variables = Entry(session, bundle, {{"entry", "get"}}).variables();
  ASSERT_EQ(variables.size(), 1U);
  EXPECT_EQ(variables[0].name, "v");
  dtf::embed::Run run = runOf("get");
  EXPECT_EQ(codeOf([&] { run.read("v"); }), DTF_FAILED_PRECONDITION);
  const int32_t values[] = {3, 4, 5};
  EXPECT_EQ(codeOf([&] { run.assign("w", TensorView(values, {2})); }), DTF_NOT_FOUND);
  EXPECT_EQ(codeOf([&] { run.assign("v", TensorView(values, {3})); }), DTF_INVALID_ARGUMENT);
  run.assign("v", TensorView(values, {2}));
  run.execute();
  EXPECT_EQ(run.fetch("x").as<int32_t>()[1], 4);
}

TEST_F(Embed, StackedFeedsGiveEachStepItsOwn) {
  dtf::embed::Run run = runOf("set");
  run.set({{"stacked", "true"}, {"steps", "2"}});
  const int32_t values[] = {3, 4, 5, 6};
  EXPECT_EQ(codeOf([&] { run.feed("x", TensorView(values, {2})); }), DTF_INVALID_ARGUMENT);
  run.feed("x", TensorView(values, {2, 2}));
  run.execute();
  EXPECT_EQ(run.read("v").as<int32_t>()[0], 5);
  run.set({{"steps", "3"}});
  EXPECT_EQ(codeOf([&] { run.execute(); }), DTF_INVALID_ARGUMENT);
}

TEST_F(Embed, EachSequenceCarriesItsOwnState) {
  constexpr const char *summing = R"(
    func.func @main(%x: tensor<i32>, %sum: tensor<i32>) -> (tensor<i32>, tensor<i32>) {
      %total = dtf.add %sum, %x : tensor<i32>
      %y = dtf.neg %total : tensor<i32>
      return %y, %total : tensor<i32>, tensor<i32>
    })";
  Entry entry(session, Compiler(Options{{"carry", "total=sum"}}).compile(summing));
  Sequence first = entry.sequence(), second = entry.sequence();
  dtf::embed::Run run(entry);
  const int32_t x = 5;
  run.feed("x", TensorView(&x, {}));
  auto next = [&](Sequence &sequence) {
    run.execute(sequence);
    return run.fetch("y").as<int32_t>()[0];
  };
  EXPECT_EQ(next(first), -5);
  EXPECT_EQ(next(first), -10);
  EXPECT_EQ(next(second), -5);
  run.set({{"steps", "2"}});
  EXPECT_EQ(next(first), -20);
  EXPECT_EQ(codeOf([&] { runOf("get").execute(first); }), DTF_INVALID_ARGUMENT);
}
