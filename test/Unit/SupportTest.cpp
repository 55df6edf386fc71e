#include "dtf/Support/Cluster.h"
#include "dtf/Support/Files.h"
#include "dtf/Support/Tensor.h"

#include <gtest/gtest.h>

#include <random>

namespace dtf {
namespace {

TEST(DeviceName, ReadsEverySpelling) {
  for (auto [text, canonical] :
       {std::pair{"", ""},
        {"/cpu:0", "/device:CPU:0"},
        {"GPU:1", "/device:GPU:1"},
        {"/job:ps/task:*", "/job:ps"},
        {"/device:GPU:*", "/device:GPU:*"},
        {"job:w/replica:0/task:3/device:CPU:2", "/job:w/replica:0/task:3/device:CPU:2"}})
    EXPECT_EQ(DeviceName::parse(text)->str(), canonical) << text;
}

TEST(DeviceName, MarksTheFaultyPart) {
  std::vector<std::string> lines =
      strSplit(DeviceName::parse("/job:ps/task:x/cpu:0").status().message(), '\n');
  ASSERT_GE(lines.size(), 3U);
  const std::string &name = lines[lines.size() - 2];
  size_t mark = lines.back().find('^');
  EXPECT_GE(mark, name.find("task:x"));
  EXPECT_LT(mark, name.find("/cpu"));
}

TEST(DeviceName, NestingKeepsTheInnerPartsAndPrintsBack) {
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): tests repeat.
  auto draw = [&] {
    auto maybe = [&](auto value) { return random() % 2 ? std::optional(value) : std::nullopt; };
    DeviceName name{maybe(strCat("j", random() % 2)), maybe(0),
                    maybe(static_cast<int>(random() % 2)),
                    maybe(std::string(random() % 2 ? "CPU" : "GPU"))};
    name.index = name.type ? maybe(static_cast<int>(random() % 2)) : std::nullopt;
    return name;
  };
  for (int i = 0; i < 500; ++i) {
    DeviceName inner = draw();
    DeviceName outer = draw();
    EXPECT_EQ(*DeviceName::parse(inner.str()), inner);
    EXPECT_TRUE(inner.covers(inner.inside(outer)));
    EXPECT_EQ(inner.agreesWith(outer), outer.covers(inner.inside(outer)));
  }
}

TEST(Cluster, ReadsListsMapsAndObjects) {
  Result<Cluster> cluster =
      Cluster::parse(R"({"ps": {"3": "a:1"}, "worker": [{"host": "b:1", "cpus": 2, "gpu": 1}]})");
  ASSERT_TRUE(cluster.ok()) << cluster.status().message();
  EXPECT_EQ(cluster->find({"ps", 3})->address, "a:1");
  EXPECT_EQ(cluster->find({"worker", 0})->defaultGpu, 1);
  EXPECT_EQ(cluster->devices().size(), 3U);
  EXPECT_EQ(cluster->defaultCaller().key(), "worker:0");
  EXPECT_EQ(Cluster::parse(cluster->json())->tasks(), cluster->tasks());
}

TEST(Cluster, ReadsTfConfig) {
  Result<Cluster> cluster = Cluster::parse(
      R"({"cluster": {"chief": ["a:1"], "worker": ["b:1"]}, "task": {"type": "worker", "index": 0}})");
  EXPECT_EQ(cluster->ownTask(), (TaskId{"worker", 0}));
  EXPECT_EQ(cluster->defaultCaller().job, "chief");
}

TEST(Cluster, RefusesNonsense) {
  for (const char *text :
       {"", "[]", "{}", R"({"ps": ["no-port"]})", R"({"ps": ["a:1", "a:1"]})",
        R"({"ps": ["a:99999"]})", R"({"a/b": ["a:1"]})", R"({"ps": [{"host": "a:1", "cpus": 0}]})"})
    EXPECT_FALSE(Cluster::parse(text).ok()) << text;
}

TEST(Tensor, RefusesAbsurdShapes) {
  EXPECT_FALSE(Tensor::allocate(ElementType::F32, {-2}).ok());
  EXPECT_FALSE(Tensor::allocate(ElementType::F32, {int64_t{1} << 40, int64_t{1} << 40}).ok());
}

TEST(Buffer, IsReusedOnceUnshared) {
  Buffer first = Buffer::allocate(1000);
  Buffer second = first;
  EXPECT_FALSE(first.isUnshared());
  second = {};
  EXPECT_TRUE(first.isUnshared());
  first = {};
  uint64_t before = Buffer::systemAllocations();
  EXPECT_TRUE(Buffer::allocate(1000));
  EXPECT_EQ(Buffer::systemAllocations(), before);
}

TEST(Files, WriteReplacesWhole) {
  Result<TemporaryFolder> folder = TemporaryFolder::create();
  ASSERT_TRUE(writeFile(folder->path("a"), "long contents").ok());
  ASSERT_TRUE(writeFile(folder->path("a"), "short").ok());
  EXPECT_EQ(*readFile(folder->path("a")), "short");
}

} // namespace
} // namespace dtf
