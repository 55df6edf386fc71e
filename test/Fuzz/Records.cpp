#include "Records.h"

#include "dtf/Formats/Examples.h"
#include "dtf/Formats/Parsing.h"
#include "dtf/Support/Files.h"
#include "dtf/Support/OutOfMemory.h"

#include <fstream>

using namespace dtf;
using enum ElementType;

static int takeByte(std::string_view &bytes) {
  int byte = bytes.empty() ? 0 : static_cast<uint8_t>(bytes.front());
  bytes.remove_prefix(bytes.empty() ? 0 : 1);
  return byte;
}

/// Its halves, with the whole between them.
static Tensor stringsOf(std::string_view bytes) {
  Tensor strings = *Tensor::allocate(String, {3});
  size_t half = bytes.size() / 2;
  std::ranges::copy(std::array{bytes.substr(0, half), bytes, bytes.substr(half)},
                    strings.values<TensorString>().begin());
  return strings;
}

/// Going on from any position must give the records that came after it.
void fuzzRecordFile(std::string_view bytes) {
  static const Result<TemporaryFolder> folder = TemporaryFolder::create();
  int choice = takeByte(bytes);
  RecordFormat format{RecordFormat::Kind(choice % 4),
                      Compression(choice / 4 % 3),
                      choice / 12 % 3,
                      3,
                      choice / 36 % 2,
                      int64_t{choice / 72} * 2};
  std::string path = folder->path("records");
  std::ofstream(path, std::ios::binary) << bytes;
  auto reader = RecordReader::open(path, format);
  constexpr int mostRecords = 8;
  for (int count = 0; reader.ok() && count < mostRecords; ++count) {
    auto resumed = RecordReader::open(path, format);
    Status skipped = (*resumed)->skipTo((*reader)->position());
    auto record = (*reader)->next(), again = (*resumed)->next();
    if (!record.ok() || !*record)
      break;
    if (!skipped.ok() || !again.ok() || *again != *record)
      std::abort();
  }
}

void fuzzCsv(std::string_view bytes) {
  int choice = takeByte(bytes);
  CsvSyntax syntax{",\t\"\r"[choice % 4], choice / 4 % 2 == 0, "NA"};
  Shape columns = choice / 8 % 2 == 0 ? Shape() : Shape{0, 2, 3};
  std::array defaults{*Tensor::fromBytes(I32, {}, "1234"), *Tensor::allocate(F64, {0}),
                      *Tensor::allocate(String, {1})};
  std::ignore = parseCsvRow(bytes, syntax, defaults, columns);
  std::array results{*Tensor::allocate(I32, {3}), *Tensor::allocate(F64, {3}),
                     *Tensor::allocate(String, {3})};
  std::ignore = parseCsv(stringsOf(bytes), 1, 3, syntax, defaults, columns, results);
}

void fuzzExamples(std::string_view bytes) {
  int choice = takeByte(bytes);
  const FeatureForm &form = kFeatureForms[choice % kFeatureForms.size()];
  Shape shape = choice / 8 % 2 == 0 ? Shape() : Shape{2};
  Tensor padding = *Tensor::allocate(String, {});
  std::array<const Tensor *, 3> defaults{nullptr, nullptr,
                                         form.takesDefault() ? &padding : nullptr};
  auto parser = ExampleParser::create(
      {{"f", form, F32, shape}, {"i", form, I64, shape}, {"s", form, String, shape}}, form.isList);
  Tensor strings = stringsOf(bytes);
  for (const Tensor &records : {strings, strings.reshaped({}, 1)})
    std::ignore =
        parser->parse(records, defaults, [](int64_t count, auto body) { body(0, count); });
}

void fuzzValues(std::string_view bytes) {
  int choice = takeByte(bytes);
  ElementType element = *elementTypeNumbered(1 + (choice % static_cast<int>(String)));
  Tensor whole = stringsOf(bytes).reshaped({1}, 1);
  std::ignore = parseNumbers(whole, element);
  std::ignore = orOutOfMemory([&] { return parseTensorProto(bytes, element); });
  if (element == String)
    return;
  std::ignore = decodeRaw(whole, element, std::nullopt, choice > 127);
  std::ignore = decodeRaw(stringsOf(bytes), element, 8, choice > 127);
}

void fuzzImage(std::string_view bytes) {
  int choice = takeByte(bytes);
  ImageOptions options{std::array{U8, U16, F32}[choice % 3], std::array{0, 1, 3, 4}[choice / 3 % 4],
                       choice / 12 % 2 == 0 ? 1 : 4};
  options.recovers = choice / 24 % 2 == 1;
  if (choice / 48 % 2 == 1)
    options.window = {choice / 96, choice % 11, 2, 1 + (choice % 5)};
  std::ignore = decodeImage(bytes, options);
}
