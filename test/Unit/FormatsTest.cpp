#include "dtf/Formats/Bundle.h"
#include "dtf/Formats/Checkpoint.h"
#include "dtf/Formats/NumPy.h"
#include "dtf/Formats/TensorConversion.h"
#include "dtf/Formats/TensorEncoding.h"
#include "dtf/Formats/TensorText.h"
#include "dtf/Support/Files.h"

#include <gtest/gtest.h>

#include <random>

namespace dtf {
namespace {

constexpr std::array kSamples = {"3", "[]", "[[1.5, -2], [0, 4]]", "[true, false]",
                                 R"([["a", ""], ["b\n", "c"]])"};

TEST(Tensors, SurviveEveryEncoding) {
  for (const char *text : kSamples) {
    Tensor tensor = *parseTensor(text);
    EXPECT_EQ(formatTensor(tensor), text);
    EXPECT_EQ(formatTensor(*decodeNpy(*encodeNpy(tensor))), text);
    EXPECT_EQ(formatTensor(decodeNpz(*encodeNpz({{"scope/x:0", tensor}}))->at(0).value), text);
    proto::Constant constant;
    encodeConstant(tensor, constant);
    EXPECT_EQ(formatTensor(*decodeConstant(constant)), text);
  }
}

TEST(Npy, RefusesEveryTruncation) {
  std::string bytes = *encodeNpy(*parseTensor("[[1, 2], [3, 4]]"));
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_FALSE(decodeNpy(bytes.substr(0, size)).ok()) << size;
}

TEST(Npy, ReadsFortranOrderAndBigEndian) {
  std::string header = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 2), }\n";
  std::string bytes = std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) + '\0' +
                      header + std::string("\0\1\0\2\0\3\1\0", 8);
  EXPECT_EQ(formatTensor(*decodeNpy(bytes)), "[[1, 3], [2, 256]]");
}

TEST(Feeds, ConvertOnlyWithoutLoss) {
  EXPECT_EQ(formatTensor(*convertElements(*parseTensor("[1, 2]"), ElementType::F16)), "[1, 2]");
  EXPECT_FALSE(convertElements(*parseTensor("[1.5]"), ElementType::I32).ok());
  EXPECT_FALSE(convertElements(*parseTensor("[300]"), ElementType::U8).ok());
  EXPECT_FALSE(parseTensor("[[1], [2, 3]]").ok());
}

TEST(Bundle, NoticesEveryChangedByte) {
  proto::Bundle bundle;
  bundle.add_entries()->set_name("main");
  const std::string bytes = *encodeBundle(bundle);
  EXPECT_EQ(decodeBundle(bytes)->entries(0).name(), "main");
  for (size_t i = 0; i < bytes.size(); ++i) {
    std::string damaged = bytes;
    damaged[i] ^= 2;
    EXPECT_FALSE(decodeBundle(damaged).ok()) << i;
  }
}

/// A box of a tensor of [5, 4, 3] whose elements are their positions.
SavedTensor boxOf(const Shape &starts, const Shape &ends) {
  Shape sizes;
  std::vector<std::string> ranges;
  for (size_t axis = 0; axis < starts.size(); ++axis) {
    sizes.push_back(ends[axis] - starts[axis]);
    ranges.push_back(strCat(starts[axis], ",", sizes.back()));
  }
  Tensor value = *Tensor::allocate(ElementType::I64, sizes);
  int64_t *next = value.values<int64_t>().data();
  for (int64_t i = starts[0]; i < ends[0]; ++i)
    for (int64_t j = starts[1]; j < ends[1]; ++j)
      for (int64_t k = starts[2]; k < ends[2]; ++k)
        *next++ = (((i * 4) + j) * 3) + k;
  return {"t", value, "5 4 3 " + strJoin(ranges, ":")};
}

TEST(Checkpoint, GivesAnyChunkOfAnyPartHoweverItWasDivided) {
  const Shape whole{5, 4, 3};
  std::mt19937_64 chance(1); // NOLINT(bugprone-random-generator-seed): tests repeat.
  auto between = [&](int64_t least, int64_t most) {
    return std::uniform_int_distribution(least, most)(chance);
  };
  TemporaryFolder folder = std::move(*TemporaryFolder::create());
  for (int round = 0; round < 9; ++round) {
    Shape firstEnds = whole, secondStarts(3);
    firstEnds[round % 3] = secondStarts[round % 3] = between(1, whole[round % 3] - 1);
    ASSERT_TRUE(
        writeCheckpoint(folder.path("c"), {boxOf({0, 0, 0}, firstEnds), boxOf(secondStarts, whole)})
            .ok());
    Checkpoint checkpoint = *Checkpoint::open(folder.path("c"));
    for (int attempt = 0; attempt < 50; ++attempt) {
      Shape starts, ends;
      for (int64_t size : whole) {
        starts.push_back(between(0, size - 1));
        ends.push_back(between(starts.back(), size));
      }
      SavedTensor wanted = boxOf(starts, ends);
      EXPECT_EQ(checkpoint.read("t", wanted.part)->bytes(), wanted.value.bytes()) << wanted.part;
      int64_t first = between(0, wanted.value.size());
      int64_t count = between(0, wanted.value.size() - first);
      EXPECT_EQ(checkpoint.readChunk("t", wanted.part, first, count)->bytes(),
                wanted.value.reshaped({count}, first).bytes())
          << wanted.part;
    }
    for (const char *part : {"5 4 3 2:-:-", "5 4 3 0,-1:-:-", "5 4 3 3,3:-:-", "5 4 3 -:-"})
      EXPECT_EQ(checkpoint.read("t", part).status().code(), StatusCode::InvalidArgument) << part;
  }
}

TEST(Tensors, PrintBrieflyWhenEmptyWhateverItsOtherAxes) {
  Shape shape(16, 6);
  shape.push_back(0);
  EXPECT_EQ(formatTensor(*Tensor::allocate(ElementType::F32, shape)), "[]");
}

} // namespace
} // namespace dtf
