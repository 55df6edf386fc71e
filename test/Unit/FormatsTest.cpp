#include "dtf/Formats/Bundle.h"
#include "dtf/Formats/NumPy.h"
#include "dtf/Formats/TensorConversion.h"
#include "dtf/Formats/TensorEncoding.h"
#include "dtf/Formats/TensorText.h"

#include <gtest/gtest.h>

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

TEST(Tensors, PrintBrieflyWhenEmptyWhateverItsOtherAxes) {
  Shape shape(16, 6);
  shape.push_back(0);
  EXPECT_EQ(formatTensor(*Tensor::allocate(ElementType::F32, shape)), "[]");
}

} // namespace
} // namespace dtf
