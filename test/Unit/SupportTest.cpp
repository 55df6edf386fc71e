#include "dtf/Support/Cluster.h"
#include "dtf/Support/ControlGroups.h"
#include "dtf/Support/Files.h"
#include "dtf/Support/Tensor.h"

#include <gtest/gtest.h>

#include <filesystem>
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

TEST(Cluster, ReadsWhatPeopleWrite) {
  Result<Cluster> plain = Cluster::parse(R"({"ps": ["a:1", "[::1]:2"]})");
  for (const char *text : {"{'ps':('a:1','[::1]:2',),} # it's (nearly) Python",
                           "// a\n{\"ps\": [\t\"a:1\", /* ' */ \"[::1]:2\"]}//",
                           "{ps: {0: 'a:1', 1: {host: '[::1]:2', cpus: 1}}}",
                           "ps:\n  - grpc://a:1\n  - '[::1]:2'\n"}) {
    Result<Cluster> cluster = Cluster::parse(text);
    ASSERT_EQ(cluster.status().message(), "") << text;
    EXPECT_EQ(cluster->tasks(), plain->tasks()) << text;
  }
}

TEST(Cluster, SaysWhatIsWrongWithTheText) {
  std::string deep = std::string(100000, '[') + std::string(100000, ']');
  for (auto [text, words] :
       {std::pair{"{ps: [a:1],\n ps: [b:1]}", "line 2, column 2: 'ps' is given twice"},
        {"{ps: [a:1]},", "more after the first value"},
        {"{ps: [a:1]} {worker: [b:1]}", "more after the first value"},
        {"ps: &a [*a]", "needs quotes"},
        {"{[ps]: [a:1]}", "expected a name"},
        {"{ps: [{cpus: '\xff'}]}", "must be an integer"},
        {deep.c_str(), "nested more than 32"}}) {
    std::string message = Cluster::parse(text).status().message();
    EXPECT_NE(message.find(words), std::string::npos) << message;
  }
}

GroupLimits limitsUnder(const std::map<std::string, std::string> &files) {
  Result<TemporaryFolder> root = TemporaryFolder::create();
  for (const auto &[name, text] : files) {
    std::filesystem::create_directories(std::filesystem::path(root->path(name)).parent_path());
    EXPECT_TRUE(writeFile(root->path(name), text).ok());
  }
  return readGroupLimits(root->path(""));
}

TEST(ControlGroups, TakesTheTightestOfAPathWithColons) {
  GroupLimits limits =
      limitsUnder({{"proc/self/cgroup", "0::/pod/a.slice:cri-containerd:1f\n"},
                   {"sys/fs/cgroup/memory.max", "max\n"},
                   {"sys/fs/cgroup/pod/memory.max", "2000\n"},
                   {"sys/fs/cgroup/pod/cpu.max", "150000 100000\n"},
                   {"sys/fs/cgroup/pod/a.slice:cri-containerd:1f/memory.max", "1000\n"},
                   {"sys/fs/cgroup/pod/a.slice:cri-containerd:1f/cpu.max", "max 100000\n"}});
  EXPECT_EQ(limits.memoryBytes, 1000U);
  EXPECT_EQ(limits.cores, 1.5);
}

TEST(ControlGroups, FindsVersion1WhereAContainerHasItMounted) {
  GroupLimits limits =
      limitsUnder({{"proc/self/cgroup",
                    "4:memory:/a b:c/job\n3:cpuset:/other\n2:cpuacct,cpu:/a b:c/job\n0::/\n"},
                   {"proc/self/mountinfo",
                    "7 1 0:1 /a\\040b:c /groups/m rw shared:1 - cgroup cgroup rw,memory\n"
                    "8 1 0:2 /a\\040b:c /groups/c rw - cgroup cgroup rw,cpuacct,cpu\n"
                    "9 1 0:2 /other /groups/o rw - cgroup cgroup rw,cpuacct,cpu\n"},
                   {"groups/m/memory.limit_in_bytes", "9223372036854771712\n"},
                   {"groups/m/memory.stat", "cache 1\nhierarchical_memory_limit 3000\n"},
                   {"groups/c/cpu.cfs_quota_us", "-1\n"},
                   {"groups/c/cpu.cfs_period_us", "100000\n"},
                   {"groups/c/job/cpu.cfs_quota_us", "100000\n"},
                   {"groups/c/job/cpu.cfs_period_us", "50000\n"},
                   {"groups/o/cpu.cfs_quota_us", "1\n"},
                   {"groups/o/cpu.cfs_period_us", "1\n"}});
  EXPECT_EQ(limits.memoryBytes, 3000U);
  EXPECT_EQ(limits.cores, 2);
}

TEST(ControlGroups, SeesItsOwnGroupAtTheTopOfANamespace) {
  GroupLimits limits =
      limitsUnder({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/memory.max", "500\n"}});
  EXPECT_EQ(limits.memoryBytes, 500U);
  EXPECT_EQ(limits.cores, std::nullopt);
}

TEST(Tensor, CountsItsStringsWhileTheyLive) {
  uint64_t before = memoryInUse();
  {
    Result<Tensor> strings = Tensor::allocate(ElementType::String, {2});
    strings->values<TensorString>()[1].resize(100000);
    EXPECT_GT(memoryInUse(), before + 100000);
  }
  EXPECT_EQ(memoryInUse(), before);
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

TEST(ElementType, LaysOutBlocks) {
  constexpr ElementInfo nibbles{.blockElements = 2, .blockBytes = 1};
  constexpr ElementInfo scaled{.blockElements = 32, .blockBytes = 18};
  EXPECT_EQ(nibbles.bytesFor(7), 4U);
  EXPECT_EQ(scaled.bytesFor(0), 0U);
  EXPECT_EQ(scaled.bytesFor(96), 54U);
  EXPECT_EQ(byteSizeOf(ElementType::BF16, 7), 14U);
  EXPECT_EQ(byteSizeOf(ElementType::String, 2), 2 * sizeof(TensorString));
  EXPECT_FALSE(elementTypeNumbered(256 + 3));
  EXPECT_EQ(nameOf(static_cast<ElementType>(200)), "unknown");
}

} // namespace
} // namespace dtf
