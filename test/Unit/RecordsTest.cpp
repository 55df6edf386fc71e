// Files of records, and what the parsers say about bad input. test/Compat/input-ops.py compares
// their results with TensorFlow's.

#include "Formats/Crc32c.h"

#include "dtf/Formats/Examples.h"
#include "dtf/Formats/Parsing.h"
#include "dtf/Support/Files.h"

#include <gtest/gtest.h>
#include <sys/stat.h>
#include <zlib.h>

namespace dtf {
namespace {

using namespace std::string_literals;
using enum ElementType;
using Kind = RecordFormat::Kind;
using Texts = std::vector<std::string>;

std::string fileWith(std::string_view contents) {
  static const Result<TemporaryFolder> folder = TemporaryFolder::create();
  EXPECT_TRUE(writeFile(folder->path("data"), contents).ok());
  return folder->path("data");
}

void expectFailure(const Status &status, std::string_view words,
                   StatusCode code = StatusCode::InvalidArgument) {
  EXPECT_EQ(status.code(), code) << status.message();
  EXPECT_NE(status.message().find(words), std::string::npos) << status.message();
}

struct Reading {
  Texts records, places;
  std::vector<RecordReader::Position> positions;
  Status failure;
};

Reading readAll(std::string_view contents, const RecordFormat &format,
                RecordReader::Position from = {}) {
  Reading reading;
  reading.failure = [&]() -> Status {
    DTF_ASSIGN(auto reader, RecordReader::open(fileWith(contents), format));
    DTF_TRY(reader->skipTo(from));
    while (true) {
      reading.positions.push_back(reader->position());
      DTF_ASSIGN(std::optional<std::string_view> record, reader->next());
      if (!record)
        return {};
      reading.records.emplace_back(*record);
      reading.places.push_back(reader->place().substr(reader->place().rfind(", ") + 2));
    }
  }();
  return reading;
}

std::string deflated(std::string bytes, Compression how) {
  if (how == Compression::None)
    return bytes;
  std::string out(bytes.size() + 1000, '\0');
  z_stream stream{.next_in = reinterpret_cast<Bytef *>(bytes.data()),
                  .avail_in = static_cast<uInt>(bytes.size()),
                  .next_out = reinterpret_cast<Bytef *>(out.data()),
                  .avail_out = static_cast<uInt>(out.size())};
  deflateInit2(&stream, 1, Z_DEFLATED, how == Compression::Gzip ? 31 : 15, 8, Z_DEFAULT_STRATEGY);
  deflate(&stream, Z_FINISH);
  out.resize(stream.total_out);
  deflateEnd(&stream);
  return out;
}

std::string withChecksum(std::string_view bytes) {
  return strCat(bytes, bytesOf(maskCrc(crc32c(bytes))));
}

std::string tfRecords(const Texts &records) {
  std::string bytes;
  for (const std::string &record : records)
    bytes += withChecksum(bytesOf(uint64_t{record.size()})) + withChecksum(record);
  return bytes;
}

/// With each compression, and from each record on.
void expectRecords(const std::string &contents, RecordFormat format, const Texts &records) {
  for (Compression how : {Compression::None, Compression::Zlib, Compression::Gzip}) {
    format.compression = how;
    std::string bytes = deflated(contents, how);
    Reading whole = readAll(bytes, format);
    EXPECT_EQ(whole.failure.message(), "");
    ASSERT_TRUE(whole.records == records) << strJoin(whole.records, "|").substr(0, 200);
    for (size_t first = 0; first <= records.size(); ++first)
      EXPECT_TRUE(readAll(bytes, format, whole.positions[first]).records ==
                  Texts(records.begin() + first, records.end()));
  }
}

TEST(Records, EachKindIsReadAndResumed) {
  // The second ends where the buffer does, so that a line break falls across its edge.
  for (size_t length : {size_t{300'000}, (size_t{128} << 10) - 4}) {
    std::string wide(length, 'w');
    expectRecords("a\r\n" + wide + "\r\n\nb\rc", {Kind::Lines}, {"a", wide, "", "bc"});
    expectRecords("a\r\n" + wide + "\r\n\n\"x\r\n\"\"\",\"\n\"\rb\"", {Kind::CsvRows},
                  {"a", wide, "", "\"x\r\n\"\"\",\"\n\"", "b\""});
    expectRecords(tfRecords({"a", wide, ""}), {Kind::TfRecords}, {"a", wide, ""});
  }
  expectRecords("", {Kind::Lines}, {});
  expectRecords("\"a\nb\n", {.kind = Kind::CsvRows, .csv = {.usesQuotes = false}}, {"\"a", "b"});
  expectRecords("hhaaabbbf", {Kind::FixedLength, {}, 2, 3, 1}, {"aaa", "bbb"});
  expectRecords("abcdef", {Kind::FixedLength, {}, 0, 3, 0, 2}, {"abc", "cde"});
  expectRecords("abcdefg", {Kind::FixedLength, {}, 0, 1, 1, 3}, {"a", "d"});
}

TEST(Records, MembersOfGzipFollowEachOther) {
  std::string joined = deflated("a\n", Compression::Gzip) + deflated("b\n", Compression::Gzip);
  EXPECT_EQ(readAll(joined, {Kind::Lines, Compression::Gzip}).records, (Texts{"a", "b"}));
}

TEST(Records, RowsKnowTheirLines) {
  std::string text = "\"a\nb\"\nc\n\"open\nd\n";
  Reading reading = readAll(text, {Kind::CsvRows});
  EXPECT_EQ(reading.places, (Texts{"line 1", "line 3"}));
  expectFailure(reading.failure, "data', line 4: a quote that opens here is never closed");
  EXPECT_EQ(readAll(text, {Kind::CsvRows}, reading.positions[1]).places, Texts{"row 2"});
}

TEST(Records, EveryCutAndEveryChangedByteIsFound) {
  std::string sound = tfRecords({"first", "second"});
  constexpr size_t second = 21;
  for (size_t at = second; at < sound.size(); ++at) {
    std::string changed = sound;
    changed[at] ^= 1;
    Reading reading = readAll(changed, {Kind::TfRecords});
    EXPECT_EQ(reading.records, Texts{"first"});
    expectFailure(reading.failure, "data', offset 21: corrupted record", StatusCode::DataLoss);
    if (at > second)
      expectFailure(readAll(sound.substr(0, at), {Kind::TfRecords}).failure,
                    "data', offset 21: truncated record", StatusCode::DataLoss);
  }
  std::string packed = deflated(sound, Compression::Gzip);
  for (size_t at = 1; at < packed.size(); ++at)
    expectFailure(readAll(packed.substr(0, at), {Kind::TfRecords, Compression::Gzip}).failure,
                  "the gzip data is truncated at byte", StatusCode::DataLoss);
  expectFailure(readAll(withChecksum(bytesOf(UINT64_MAX)), {Kind::TfRecords}).failure,
                "truncated record", StatusCode::DataLoss);
}

TEST(Records, AWrongFormatIsNamed) {
  std::string sound = tfRecords({"first"});
  auto expectLoss = [](const std::string &bytes, const RecordFormat &format, const char *words) {
    expectFailure(readAll(bytes, format).failure, words, StatusCode::DataLoss);
  };
  expectLoss(deflated(sound, Compression::Gzip), {Kind::TfRecords}, "compression type GZIP");
  expectLoss(deflated(sound, Compression::Zlib), {Kind::TfRecords}, "compression type ZLIB");
  expectLoss("a,b,c\n1,2,3\n4", {Kind::TfRecords}, "may not be a TFRecord file");
  expectLoss(sound, {Kind::TfRecords, Compression::Zlib}, "zlib data is damaged, or is of another");
  expectLoss(deflated("aaab", Compression::Zlib), {Kind::FixedLength, Compression::Zlib, 0, 3},
             "offset 3: the last record is truncated: it has 1 of 3 bytes");
  expectFailure(readAll("aaab", {Kind::FixedLength, {}, 0, 3}).failure,
                "offset 3: the last record");
  expectFailure(readAll("a", {Kind::FixedLength, {}, 2, 3}).failure, "less than its header");
  expectFailure(readAll("a", {Kind::FixedLength}).failure, "needs a positive length");
  expectFailure(readAll("a", {}, {9, 1}).failure, "the file has changed", StatusCode::DataLoss);
  expectFailure(parseCompression("gzip").status(), "use 'ZLIB', 'GZIP' or none");
}

TEST(Records, OnlyLocalRegularFilesAreRead) {
  std::string path = fileWith("a"), pipe = path + ".pipe";
  EXPECT_EQ(*readWholeFile("file://" + path), "a");
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  expectFailure(readWholeFile(pipe).status(), "not a regular file", StatusCode::FailedPrecondition);
  expectFailure(readWholeFile(path + "x").status(), "datax", StatusCode::NotFound);
  expectFailure(readWholeFile(path + '\0').status(), "cannot hold a NUL");
  expectFailure(matchFiles("gs://b/*").status(), "gs:// paths", StatusCode::Unimplemented);
}

TEST(Records, MemoryFollowsTheLongestRecord) {
  std::string lines(8 << 20, 'x');
  uint64_t before = memoryLimit();
  setMemoryLimit(memoryInUse() + (1 << 20));
  expectFailure(readAll(lines, {}).failure, "a record of over", StatusCode::ResourceExhausted);
  for (size_t at = 0; at < lines.size(); at += 100'000)
    lines[at] = '\n';
  EXPECT_EQ(readAll(lines, {}).failure.message(), "");
  setMemoryLimit(before);
}

Tensor stringsOf(const Texts &texts) {
  Tensor tensor = *Tensor::allocate(String, {std::ssize(texts)});
  std::ranges::copy(texts, tensor.values<TensorString>().begin());
  return tensor;
}

TEST(Csv, AFailureNamesTheFieldAndTheCause) {
  std::array defaults{*Tensor::allocate(I32, {0}), stringsOf({"none"})};
  auto parse = [&](std::string_view row) { return parseCsvRow(row, {}, defaults, {}); };
  EXPECT_EQ(parse("1,")->back().values<TensorString>()[0], "none");
  for (auto [row, words] : std::initializer_list<std::pair<const char *, const char *>>{
           {",a", "field 0 is required, but is missing"},
           {"id,name", "field 0: 'id' is not a valid i32"},
           {"\xef\xbb\xbf"
            "1,a",
            "a byte order mark"},
           {"\xff\xfe"
            "1,a",
            "looks like UTF-16"},
           {"1;a", "expected 2 fields, but found 1 in '1;a'; its delimiter seems to be ';'"},
           {"1,a,", "expected 2 fields, but found 3"},
           {"", "the row is empty"},
           {"1,5\" disk", "field 1 has a quote inside"},
           {"1,a\rb", "field 1 has a line break inside"},
           {"1,\"a\"b", "must be doubled"},
           {"1,\"a", "never closed"}})
    expectFailure(parse(row).status(), words);
  expectFailure(parseCsvRow("1,a", {}, defaults, Shape{0, 4}).status(), "at least 5 fields");
  expectFailure(parseCsvRow("1,a", {}, defaults, Shape{0}).status(), "2 defaults and 1 columns");
  defaults[1] = stringsOf({"a", "b"});
  expectFailure(parse("1,a").status(), "default 1 must be one string or none");
}

std::string field(char number, const std::string &contents) {
  return std::string{static_cast<char>((number << 3) | 2), static_cast<char>(contents.size())} +
         contents;
}

std::string entry(char map, const std::string &value) {
  return field(map, field(1, field(1, "k") + field(2, value)));
}

Status parseExamples(const Texts &records, std::string_view form, const Shape &shape,
                     const Tensor *given = nullptr) {
  const FeatureForm &named = *FeatureForm::named(form);
  DTF_ASSIGN(ExampleParser parser, ExampleParser::create({{"k", named, I64, shape}}, named.isList));
  // The last range comes first, as it may on several threads.
  auto backwards = [](int64_t count, absl::FunctionRef<void(int64_t, int64_t)> body) {
    while (count-- > 0)
      body(count, count + 1);
  };
  return parser.parse(stringsOf(records), {&given, 1}, backwards).status();
}

TEST(Examples, AFailureNamesTheFirstBadExampleAndItsFeature) {
  std::string three = field(3, field(1, "\1\2\3")), sound = entry(1, three);
  expectFailure(parseExamples({sound, "", "junk"}, "dense", {3}),
                "example 1: feature 'k': it is required, but could not be found");
  expectFailure(parseExamples({"junk"}, "sparse", {}), "'junk' is not a serialised tf.Example");
  expectFailure(parseExamples({sound}, "dense", {2}), "it has 3 values, but its shape [2] needs 2");
  expectFailure(parseExamples({sound}, "padded", {2}), "3 values are not whole items");
  expectFailure(parseExamples({sound}, "padded", {0}), "cannot have items of the shape [0]");
  expectFailure(parseExamples({entry(1, field(2, ""))}, "ragged", {}), "type f32, but i64 was");
  expectFailure(parseExamples({entry(1, field(3, field(1, "\x80")))}, "ragged", {}), "are damaged");
  expectFailure(parseExamples({sound}, "dense_list", {3}), "feature list 'k': it is required");
  expectFailure(parseExamples({entry(2, field(1, three))}, "padded_list", {}), "item 0: it has 3");
  expectFailure(parseExamples({entry(2, "\1")}, "sparse_list", {}), "it is damaged");
  Tensor pair = *Tensor::allocate(I64, {2});
  expectFailure(parseExamples({sound}, "dense", {3}, &pair),
                "default is i64[2], but must be i64[3]");
  expectFailure(parseExamples({sound}, "padded", {3}, &pair), "padding must be one element");
}

TEST(Parsers, AFailureShowsTheBytes) {
  expectFailure(parseNumbers(stringsOf({"1", "1,5"}), F32).status(),
                "string 1: '1,5' is not a valid");
  expectFailure(decodeRaw(stringsOf({"ab", "a"}), U8, {}, false).status(), "string 1 has 1");
  expectFailure(decodeRaw(stringsOf({"abc"}), I16, {}, false).status(), "not a multiple of 2");
  expectFailure(decodeRaw(stringsOf({"abc"}), I16, 0, false).status(), "must be positive");
  expectFailure(parseTensorProto("junk", F32).status(), "'junk' is not a serialised tensor");
  expectFailure(parseTensorProto("\x08\x03", F32).status(), "holds i32, but f32 was asked for");
}

TEST(Images, AFailureNamesTheFormat) {
  std::string png = "\x89PNG\r\n\x1a\n", jpeg = "\xff\xd8\xff";
  expectFailure(decodeImage("<html>", {}).status(), "nor a PNG: it begins with '<html>'");
  expectFailure(decodeImage("GIF89a", {}).status(), "GIF images", StatusCode::Unimplemented);
  expectFailure(decodeImage(png, {}).status(), "the PNG cannot be decoded: it is truncated");
  expectFailure(decodeImage(png, {.window = {{0, 0, 1, 1}}}).status(),
                "only a JPEG can be cropped");
  expectFailure(decodeImage(jpeg, {}).status(), "the JPEG cannot be decoded: Premature end");
  expectFailure(decodeImage(jpeg, {.channels = 4}).status(), "cannot be decoded to 4 channels");
  auto headerOf = [&](const std::string &size) {
    return jpeg + "\xc0\0\x0b\x08"s + size + size + "\1\1\x11\0\xff\xda\0\x08\1\1\0\0\x3f\0"s;
  };
  expectFailure(decodeImage(headerOf("\xf0\0"s), {}).status(),
                "61440 by 61440 pixels is too large");
  expectFailure(decodeImage(headerOf("\0\x08"s), {.window = {{4, 0, 5, 1}}}).status(),
                "the window [4, 0, 5, 1] is not within the image of 8 by 8 pixels");
}

} // namespace
} // namespace dtf
