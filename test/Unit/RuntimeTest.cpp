#include "Runtime/KernelLibrary.h"
#include "Runtime/Kernels/Matmul/Gemm.h"
#include "Runtime/Kernels/Random/Philox.h"
#include "Runtime/Transport/Framing.h"
#include "dtf/Formats/TensorText.h"
#include "dtf/Runtime/Resources.h"
#include "dtf/Runtime/ThreadPool.h"

#include <gtest/gtest.h>

#include <latch>
#include <random>

namespace dtf {
namespace {

// NOLINTNEXTLINE(bugprone-random-generator-seed): tests repeat.
std::mt19937 seeded() { return std::mt19937(1); }

template <typename T>
void checkGemm(ElementType type, InstructionSet set) {
  std::mt19937 random = seeded();
  Gemm gemm(type, set);
  for (int trial = 0; trial < 96; ++trial) {
    auto size = [&](int64_t most) {
      return 1 + static_cast<int64_t>(random() % (random() % 2 ? most : 9));
    };
    int64_t rows = trial % 16 == 2 ? 3 : size(110);
    int64_t columns = trial % 8 == 0 ? 48 : size(140);
    int64_t depth = trial % 47 == 3 ? 0 : size(700);
    std::vector<T> a(rows * depth), b(depth * columns), bias(columns), c(rows * columns),
        expected(rows * columns);
    for (std::vector<T> *values : {&a, &b, &bias, &c})
      std::ranges::generate(*values, [&] { return static_cast<T>(random() % 7); });
    auto bytes = [](std::vector<T> &values) {
      return reinterpret_cast<std::byte *>(values.data());
    };
    bool flipsA = trial % 2;
    bool flipsB = trial / 2 % 2;
    Product product{bytes(a),
                    AccessPattern::line(rows, flipsA ? 1 : depth),
                    AccessPattern::line(depth, flipsA ? rows : 1),
                    bytes(b),
                    AccessPattern::line(depth, flipsB ? 1 : columns),
                    columns,
                    flipsB ? depth : 1,
                    bytes(c),
                    AccessPattern::line(rows, columns)};
    if (std::is_floating_point_v<T> && trial % 3 == 0)
      product.epilogue = {bytes(bias), bytes(bias), 50, 5000};
    for (int64_t i = 0; i < rows * columns; ++i) {
      for (int64_t k = 0; k < depth; ++k)
        expected[i] +=
            a[(i / columns * product.aRows.strides[2]) + (k * product.aDepth.strides[2])] *
            b[(k * product.bDepth.strides[2]) + (i % columns * product.bColumnStride)];
      if (product.epilogue.bias)
        expected[i] = std::clamp<T>((expected[i] + 1) * bias[i % columns], 50, 5000);
    }
    std::vector<std::byte> packed(gemm.packedBytes(product));
    if (trial % 5 == 0) {
      gemm.pack(product, packed.data());
      product.packedB = packed.data();
    }
    ASSERT_TRUE(gemm.multiply(product, {0, rows}, {0, columns}, {0, depth}).ok());
    ASSERT_EQ(c, expected) << nameOf(set) << " " << type << " " << rows << "x" << columns << "x"
                           << depth;
  }
}

TEST(Gemm, AgreesWithThreeLoops) {
  for (InstructionSet set : kInstructionSets) {
    if (!checkHostRuns(set).ok() || vectorSetOf(set) != set)
      continue;
    checkGemm<float>(ElementType::F32, set);
    checkGemm<double>(ElementType::F64, set);
    checkGemm<int32_t>(ElementType::I32, set);
    checkGemm<int64_t>(ElementType::I64, set);
  }
}

// The known answers of the Random123 library.
TEST(Philox, GivesTheKnownAnswers) {
  for (InstructionSet set : kInstructionSets) {
    if (!checkHostRuns(set).ok())
      continue;
    std::array<uint32_t, Philox::kBatch * 4> words{};
    Philox{0, 0}.generate(set, 0, 1, words.data());
    EXPECT_EQ(std::vector(words.begin(), words.begin() + 4),
              (std::vector<uint32_t>{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
    Philox{UINT64_MAX, UINT64_MAX}.generate(set, UINT64_MAX - 9, 10, words.data());
    EXPECT_EQ(std::vector(words.begin() + 36, words.begin() + 40),
              (std::vector<uint32_t>{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  }
}

TEST(ThreadPool, HandsALackOfMemoryToTheThreadThatBeganTheLoop) {
  ThreadPool pool({.intraOp = 2});
  std::latch bothInside(2);
  auto starve = [&](int64_t) {
    bothInside.arrive_and_wait();
    throw std::bad_alloc();
  };
  EXPECT_THROW(pool.parallelFor(2, starve), std::bad_alloc);
  std::atomic<int> count = 0;
  pool.parallelFor(100, [&](int64_t) { ++count; });
  EXPECT_EQ(count, 100);
}

TEST(ThreadPool, LetsAJobOvertakeOnlyLaterOnesOfItsLine) {
  std::string order;
  std::latch allScheduled(1);
  {
    ThreadPool pool({.interOp = 1, .intraOp = 1});
    auto add = [&](char name, JobRank rank) { pool.schedule([&, name] { order += name; }, rank); };
    pool.schedule([&] { allScheduled.wait(); });
    add('a', {});
    add('d', {&order, {2, 0}});
    add('e', {});
    add('c', {&order, {1, 7}});
    add('f', {&pool, {0, 0}});
    add('b', {&order, {1, 3}});
    allScheduled.count_down();
  }
  EXPECT_EQ(order, "abcdef");
}

TEST(ThreadPool, RunsEachPartOnceWithinItsLimits) {
  constexpr int jobs = 50;
  std::vector<std::atomic<int>> counts(100);
  std::atomic<int> running = 0;
  std::atomic<bool> exceeded = false;
  std::latch done(jobs);
  ThreadPool pool({.interOp = 2, .intraOp = 4});
  for (int i = 0; i < jobs; ++i)
    pool.schedule([&] {
      if (++running > 2)
        exceeded = true;
      pool.parallelFor(std::ssize(counts), [&](int64_t part) { ++counts[part]; });
      --running;
      done.count_down();
    });
  done.wait();
  EXPECT_FALSE(exceeded);
  for (const std::atomic<int> &count : counts)
    EXPECT_EQ(count.load(), jobs);
}

TEST(ThreadPool, RunsMoreLoopsAtOnceThanItHasThreads) {
  constexpr int callers = 6, rounds = 200, outer = 5, inner = 7;
  ThreadPool pool({.interOp = 2, .intraOp = 2});
  std::vector<std::vector<int>> counts(callers, std::vector<int>(size_t{outer} * inner));
  std::vector<std::jthread> threads;
  threads.reserve(callers);
  for (std::vector<int> &own : counts)
    threads.emplace_back([&] {
      for (int round = 0; round < rounds; ++round)
        pool.parallelFor(outer, [&](int64_t i) {
          pool.parallelFor(inner, [&](int64_t j) { ++own[(i * inner) + j]; });
        });
    });
  threads.clear();
  for (const std::vector<int> &own : counts)
    EXPECT_EQ(own, std::vector<int>(own.size(), rounds));
}

TEST(ThreadPool, WakesAHelperThatIsJustFallingAsleep) {
  ThreadPool pool({.interOp = 1, .intraOp = 3});
  // The pauses straddle the time for which idle threads poll. A loop with too few helpers never
  // ends.
  for (int pause = 0; pause < 900; pause += 3) {
    std::this_thread::sleep_for(std::chrono::microseconds(pause));
    std::latch allInside(3);
    std::atomic<int> count = 0;
    pool.parallelFor(3, [&](int64_t) {
      allInside.arrive_and_wait();
      ++count;
    });
    EXPECT_EQ(count, 3);
  }
}

TEST(ResourceTable, ForgetsAResetVariableWithItsLastProgram) {
  ResourceTable table;
  auto open = [&](const char *name) { return *table.open<Variable>(name); };
  auto setAgain = open("again"), emptied = open("emptied");
  table.reset("");
  EXPECT_EQ(table.withPrefix("").size(), 2U);

  EXPECT_TRUE(setAgain->restore(std::array{*Tensor::allocate(ElementType::F32, {})}).ok());
  setAgain = emptied = nullptr;
  open("never set");
  ResourceTable::Entries left = table.withPrefix("");
  EXPECT_EQ(left.size(), 2U);
  EXPECT_FALSE(left.contains("emptied"));
}

TEST(Framing, SurvivesBeingCutAnywhere) {
  std::mt19937 random = seeded();
  Tensor large = *Tensor::allocate(ElementType::U8, {20000});
  std::ranges::generate(large.values<uint8_t>(), std::ref(random));
  const Values sent{*parseTensor("[]"), large, *parseTensor(R"(["a", ""])"), Tensor()};
  FrameQueue queue;
  for (size_t count = 0; count <= sent.size(); ++count) {
    proto::Message message;
    message.mutable_data()->set_channel(count);
    queue.append(message, std::span(sent).first(count));
  }
  FrameParser parser;
  size_t frames = 0;
  auto check = [&](const proto::Message &message, const Values &tensors, const Status &) {
    EXPECT_EQ(message.data().channel(), frames);
    ASSERT_EQ(tensors.size(), frames++);
    for (size_t i = 0; i < std::min<size_t>(tensors.size(), 3); ++i)
      EXPECT_EQ(formatTensor(tensors[i], INT32_MAX), formatTensor(sent[i], INT32_MAX));
  };
  while (!queue.empty()) {
    std::vector<grpc::Slice> chunk;
    queue.take(1 + (random() % (random() % 2 ? 3 : 3000)), chunk);
    for (const grpc::Slice &slice : chunk)
      ASSERT_TRUE(
          parser.consume({reinterpret_cast<const char *>(slice.begin()), slice.size()}, check)
              .ok());
  }
  EXPECT_EQ(frames, sent.size() + 1);
  EXPECT_FALSE(parser.consume("\xFF\xFF\xFF\xFF", check).ok());
}

TEST(Code, IsChosenForTheCpu) {
  proto::Bundle bundle;
  for (const char *set : {"avx512", "avx2"}) {
    bundle.add_code()->set_instruction_set(set);
    bundle.mutable_code()->rbegin()->set_kernel_abi(kKernelAbiVersion);
  }
  EXPECT_EQ((*chooseCode(bundle.code(), InstructionSet::Avx512))->instruction_set(), "avx512");
  EXPECT_EQ((*chooseCode(bundle.code(), InstructionSet::Avx2))->instruction_set(), "avx2");
  EXPECT_EQ(chooseCode(bundle.code(), InstructionSet::Portable).status().code(),
            StatusCode::Unimplemented);
  bundle.mutable_code(0)->set_kernel_abi(kKernelAbiVersion + 1);
  EXPECT_EQ(chooseCode(bundle.code(), InstructionSet::Avx512).status().code(),
            StatusCode::FailedPrecondition);
}

} // namespace
} // namespace dtf
