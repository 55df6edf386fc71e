#include "Utf8.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>

namespace dtf::utf8 {

int32_t take(std::string_view &text) {
  auto lead = static_cast<uint8_t>(text.front());
  text.remove_prefix(1);
  if (lead < 0x80)
    return lead;
  if (lead < 0xC2 || lead > 0xF4)
    return kMalformed;
  int following = lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;
  // The second byte rules out overlong forms, surrogates and what lies beyond U+10FFFF.
  int least = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  int most = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  int32_t point = lead & (0x3F >> following);
  for (; following > 0; --following, least = 0x80, most = 0xBF) {
    int byte = text.empty() ? 0 : static_cast<uint8_t>(text.front());
    if (byte < least || byte > most)
      return kMalformed;
    point = (point << 6) | (byte & 0x3F);
    text.remove_prefix(1);
  }
  return point;
}

void append(TensorString &text, int32_t point) {
  std::array<utf8proc_uint8_t, 4> bytes;
  auto count =
      utf8proc_encode_char(utf8proc_codepoint_valid(point) ? point : kReplacement, bytes.data());
  text.append(reinterpret_cast<const char *>(bytes.data()), count);
}

static int32_t takeOrReplace(std::string_view &text) {
  int32_t point = take(text);
  return point == kMalformed ? kReplacement : point;
}

static bool hasCase(int32_t point) {
  utf8proc_category_t category = utf8proc_category(point);
  return category == UTF8PROC_CATEGORY_LU || category == UTF8PROC_CATEGORY_LL ||
         category == UTF8PROC_CATEGORY_LT || utf8proc_tolower(point) != utf8proc_toupper(point);
}

/// Marks, modifiers, and the punctuation that occurs inside words.
static bool isIgnoredForCase(int32_t point) {
  constexpr std::array categories{UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME, UTF8PROC_CATEGORY_CF,
                                  UTF8PROC_CATEGORY_LM, UTF8PROC_CATEGORY_SK};
  constexpr std::u32string_view punctuation =
      U"'.:\u00B7\u0387\u055F\u05F4\u2018\u2019\u2024\u2027\uFE13\uFE52\uFE55\uFF07\uFF0E\uFF1A";
  return std::ranges::count(categories, utf8proc_category(point)) > 0 ||
         std::ranges::count(punctuation, static_cast<char32_t>(point)) > 0;
}

static bool beginsWithLetter(std::string_view text) {
  while (!text.empty())
    if (int32_t point = takeOrReplace(text); !isIgnoredForCase(point))
      return hasCase(point);
  return false;
}

TensorString toLower(std::string_view text) {
  constexpr int32_t dottedI = 0x130, dotAbove = 0x307, sigma = 0x3A3, finalSigma = 0x3C2;
  TensorString lower;
  for (bool followsLetter = false; !text.empty();) {
    int32_t point = takeOrReplace(text);
    bool endsWord = point == sigma && followsLetter && !beginsWithLetter(text);
    append(lower, endsWord ? finalSigma : utf8proc_tolower(point));
    if (point == dottedI)
      append(lower, dotAbove);
    if (!isIgnoredForCase(point))
      followsLetter = hasCase(point);
  }
  return lower;
}

TensorString toUpper(std::string_view text) {
  TensorString upper;
  while (!text.empty()) {
    // utf8proc maps one character to one. The letters whose capitals are several, such as the sharp
    // s and the ligatures, are those that it folds to several.
    int32_t point = takeOrReplace(text);
    std::array<int32_t, 4> parts{};
    auto count =
        utf8proc_decompose_char(point, parts.data(), parts.size(), UTF8PROC_CASEFOLD, nullptr);
    if (count < 2 || count > std::ssize(parts) ||
        utf8proc_category(point) == UTF8PROC_CATEGORY_LU) {
      parts[0] = point;
      count = 1;
    }
    for (int32_t part : std::span(parts).first(count))
      append(upper, utf8proc_toupper(part));
  }
  return upper;
}

} // namespace dtf::utf8
