// Between strings and rows of code points.

#include "Strings.h"
#include "Utf8.h"

namespace dtf {

using instr::UnicodeErrors;

/// Calls `visit` with each code point that is kept, and the byte at which it starts.
static Status forEachPoint(std::string_view text, const instr::DecodeUtf8 &how, const auto &visit) {
  for (std::string_view rest = text; !rest.empty();) {
    int64_t start = rest.data() - text.data();
    int32_t point = utf8::take(rest);
    if (point == utf8::kMalformed && how.errors == UnicodeErrors::Strict)
      return invalidArgument("the UTF-8 at byte ", start, " is malformed");
    if (point != utf8::kMalformed && (!how.controls || point >= ' '))
      visit(point, start);
    else if (how.errors != UnicodeErrors::Ignore)
      visit(static_cast<int32_t>(how.replacement), start);
  }
  return {};
}

static Status decodeEach(const Call &call, const instr::DecodeUtf8 &how) {
  std::span<TensorString> texts = call.input(0).values<TensorString>();
  DTF_TRY(call.allocateOutput(0, {std::ssize(texts) + 1}));
  std::span<int64_t> splits = call.output(0).values<int64_t>();
  int64_t total = splits[0] = 0;
  for (size_t i = 0; i < texts.size(); ++i) {
    DTF_TRY(forEachPoint(texts[i], how, [&](int32_t, int64_t) { ++total; }).within("string ", i));
    splits[i + 1] = total;
  }
  DTF_TRY(call.allocateOutput(1, {total}));
  DTF_TRY(call.allocateOutput(2, {total}));
  int32_t *points = call.output(1).values<int32_t>().data();
  int64_t *starts = call.output(2).values<int64_t>().data();
  for (const TensorString &text : texts)
    DTF_TRY(forEachPoint(text, how, [&](int32_t point, int64_t start) {
      *points++ = point;
      *starts++ = start;
    }));
  return {};
}

/// Neither a surrogate, nor one of the code points that Unicode has sworn never to assign.
static bool isCharacter(int32_t point) {
  return point >= 0 && point <= 0x10FFFF && (point < 0xD800 || point > 0xDFFF) &&
         (point < 0xFDD0 || point > 0xFDEF) && (point & 0xFFFE) != 0xFFFE;
}

static Status encodeEach(const Call &call, const instr::EncodeUtf8 &how) {
  std::span<int32_t> points = call.input(0).values<int32_t>();
  std::span<int64_t> splits = call.input(1).values<int64_t>();
  DTF_TRY(strings::checkSplits(splits, std::ssize(points)));
  DTF_TRY(call.allocateOutput(0, {std::ssize(splits) - 1}));
  std::span<TensorString> texts = call.output(0).values<TensorString>();
  for (size_t row = 0; row < texts.size(); ++row) {
    for (int32_t point : points.subspan(splits[row], splits[row + 1] - splits[row])) {
      if (isCharacter(point))
        utf8::append(texts[row], point);
      else if (how.errors == UnicodeErrors::Strict)
        return invalidArgument("row ", row, " has ", point, ", which is not a Unicode character");
      else if (how.errors == UnicodeErrors::Replace)
        utf8::append(texts[row], static_cast<int32_t>(how.replacement));
    }
  }
  return {};
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::DecodeUtf8 &attributes) {
  return makeKernel(Effort::PerElement,
                    [attributes](const Call &call) { return decodeEach(call, attributes); });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::EncodeUtf8 &attributes) {
  return makeKernel(Effort::PerElement,
                    [attributes](const Call &call) { return encodeEach(call, attributes); });
}

} // namespace dtf
