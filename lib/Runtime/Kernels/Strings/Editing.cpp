// Case, white space, lengths and substrings.

#include "Strings.h"
#include "Utf8.h"

namespace dtf {

using instr::StringEdit;

static TensorString edited(std::string_view text, const instr::EditStrings &how) {
  if (how.edit == StringEdit::Strip) {
    text.remove_prefix(std::min(text.find_first_not_of(strings::kWhiteSpace), text.size()));
    return TensorString(text.substr(0, text.find_last_not_of(strings::kWhiteSpace) + 1));
  }
  bool lowers = how.edit == StringEdit::Lower;
  if (how.utf8 && std::ranges::any_of(text, [](char byte) { return (byte & 0x80) != 0; }))
    return lowers ? utf8::toLower(text) : utf8::toUpper(text);
  TensorString changed(text);
  char first = lowers ? 'A' : 'a';
  for (char &byte : changed)
    if (byte >= first && byte < first + 26)
      byte ^= 'a' - 'A';
  return changed;
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::EditStrings &attributes) {
  return makeKernel(Effort::PerElement, [attributes](const Call &call) {
    return strings::mapEach<TensorString>(
        call, [&](std::string_view text) { return edited(text, attributes); });
  });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::StringLength &attributes) {
  return makeKernel(Effort::PerElement, [isUtf8 = attributes.utf8](const Call &call) {
    return strings::mapEach<int64_t>(call, [&](std::string_view text) {
      return std::ssize(text) - (isUtf8 ? std::ranges::count_if(text, utf8::isContinuation) : 0);
    });
  });
}

/// Moves `place` by `count` characters, which may be negative. Returns whether there were as many.
static bool advance(std::string_view text, size_t &place, int64_t count) {
  for (; count > 0 && place < text.size(); --count)
    for (++place; place < text.size() && utf8::isContinuation(text[place]);)
      ++place;
  for (; count < 0 && place > 0; ++count)
    for (--place; place > 0 && utf8::isContinuation(text[place]);)
      --place;
  return count == 0;
}

/// Nothing if the start is outside the text.
static std::optional<std::string_view> substringOf(std::string_view text, int64_t start,
                                                   int64_t length, bool isUtf8) {
  if (!isUtf8) {
    start += start < 0 ? std::ssize(text) : 0;
    if (start < 0 || start > std::ssize(text))
      return std::nullopt;
    return text.substr(start, length);
  }
  size_t begin = start < 0 ? text.size() : 0;
  if (!advance(text, begin, start) || (start < 0 && length < 0))
    return std::nullopt;
  size_t end = begin;
  advance(text, end, std::max<int64_t>(length, 0));
  return text.substr(begin, end - begin);
}

static Status takeSubstrings(const Call &call, bool isUtf8) {
  const Tensor &input = call.input(0);
  for (const Tensor &bound : {call.input(1), call.input(2)})
    if (bound.rank() > 0 && bound.shape() != input.shape())
      return invalidArgument("the strings have the shape ", formatShape(input.shape()),
                             ", but their starts or lengths ", formatShape(bound.shape()));
  DTF_TRY(call.allocateOutput(0, input.shape()));
  std::span<TensorString> texts = input.values<TensorString>();
  std::span<TensorString> parts = call.output(0).values<TensorString>();
  std::span<int64_t> starts = call.input(1).values<int64_t>();
  std::span<int64_t> lengths = call.input(2).values<int64_t>();
  for (size_t i = 0; i < texts.size(); ++i) {
    int64_t start = starts[i % starts.size()], length = lengths[i % lengths.size()];
    std::optional<std::string_view> part = substringOf(texts[i], start, length, isUtf8);
    if (!part)
      return invalidArgument("the substring from ", start, " of length ", length,
                             " is out of range for string ", i, ", which has ", texts[i].size(),
                             " bytes");
    parts[i] = *part;
  }
  return {};
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Substring &attributes) {
  return makeKernel(Effort::PerElement, [isUtf8 = attributes.utf8](const Call &call) {
    return takeSubstrings(call, isUtf8);
  });
}

} // namespace dtf
