#include "dtf/Support/Document.h"

#include <absl/strings/str_replace.h>
#include <iconv.h>
#include <nlohmann/json.hpp>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <cstring>

namespace dtf {
namespace {

using Json = nlohmann::json;

constexpr const char *kByteOrderMark = "\xef\xbb\xbf";

/// Builds from the parser's events. `YAML::Load` would ignore whatever follows the first value.
class JsonBuilder : public YAML::EventHandler {
public:
  explicit JsonBuilder(Json &root) : root(root) {}

  void OnDocumentStart(const YAML::Mark &) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark &mark, YAML::anchor_t) override { add(mark, nullptr); }
  void OnAlias(const YAML::Mark &mark, YAML::anchor_t) override {
    throw YAML::Exception(mark, "a value that begins with * needs quotes");
  }
  void OnScalar(const YAML::Mark &mark, const std::string &tag, YAML::anchor_t,
                const std::string &text) override {
    if (awaitsKey()) {
      if (open.back()->contains(text))
        throw YAML::Exception(mark, "'" + text + "' is given twice");
      key = text;
      return;
    }
    // The tag of a scalar without quotes.
    Json number = tag == "?" ? Json::parse(text, nullptr, /*allow_exceptions=*/false) : Json();
    add(mark, number.is_number() ? number : Json(text));
  }
  void OnSequenceStart(const YAML::Mark &mark, const std::string &, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {
    open.push_back(&add(mark, Json::array()));
  }
  void OnSequenceEnd() override { open.pop_back(); }
  void OnMapStart(const YAML::Mark &mark, const std::string &, YAML::anchor_t,
                  YAML::EmitterStyle::value) override {
    open.push_back(&add(mark, Json::object()));
  }
  void OnMapEnd() override { open.pop_back(); }

private:
  bool awaitsKey() const { return !open.empty() && open.back()->is_object() && !key; }

  Json &add(const YAML::Mark &mark, Json value) {
    constexpr size_t maxDepth = 32;
    if (awaitsKey())
      throw YAML::Exception(mark, "expected a name, or a bracket is not closed");
    if (open.size() > maxDepth)
      throw YAML::Exception(mark, strCat("it is nested more than ", maxDepth, " deep"));
    if (open.empty())
      return root = std::move(value);
    if (!key)
      return open.back()->emplace_back(std::move(value));
    Json &field = (*open.back())[*key] = std::move(value);
    key.reset();
    return field;
  }

  Json &root;
  std::vector<Json *> open;
  std::optional<std::string> key;
};

/// Outside quotes, turns round brackets into square ones and blanks comments. All keeps its place.
void removeWhatYamlLacks(std::string &text) {
  for (size_t i = 0; i < text.size(); ++i) {
    std::string_view rest = std::string_view(text).substr(i);
    if (char quote = text[i]; quote == '"' || quote == '\'') {
      for (++i; i < text.size() && text[i] != quote; ++i)
        i += quote == '"' && text[i] == '\\';
    } else if (text[i] == '(' || text[i] == ')') {
      text[i] = text[i] == '(' ? '[' : ']';
    } else if (rest.starts_with('#') || rest.starts_with("/*") ||
               (rest.starts_with("//") && (i == 0 || text[i - 1] != ':'))) {
      std::string_view close = rest.starts_with("/*") ? "*/" : "\n";
      size_t length = std::min(rest.find(close, 1), rest.size() - close.size()) + close.size();
      auto comment = text.begin() + static_cast<ptrdiff_t>(i);
      std::replace_if(
          comment, comment + static_cast<ptrdiff_t>(length), [](char c) { return c != '\n'; }, ' ');
      i += length - 1;
    }
  }
}

} // namespace

std::string_view withoutByteOrderMark(std::string_view text) {
  return text.substr(text.starts_with(kByteOrderMark) ? std::strlen(kByteOrderMark) : 0);
}

Result<std::string> decodeText(std::string_view bytes) {
  std::string text(bytes);
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    text.resize(2 * bytes.size());
    char *from = const_cast<char *>(bytes.data()), *to = text.data();
    size_t left = bytes.size(), room = text.size();
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    iconv(converter, &from, &left, &to, &room);
    iconv_close(converter);
    if (left > 0)
      return invalidArgument("its UTF-16 is damaged at byte ", bytes.size() - left);
    text.resize(text.size() - room);
  }
  if (text.find('\0') != std::string::npos)
    return invalidArgument("it has NUL bytes; save it as UTF-8");
  return absl::StrReplaceAll(
      text, {{kByteOrderMark, ""}, {"\r\n", "\n"}, {"\r", "\n"}, {"\xc2\xa0", " "}});
}

Result<Json> parseDocument(std::string_view bytes) {
  DTF_ASSIGN(std::string text, decodeText(bytes));
  removeWhatYamlLacks(text);
  std::istringstream stream(text);
  Json root;
  JsonBuilder builder(root);
  try {
    YAML::Parser parser(stream);
    parser.HandleNextDocument(builder);
    if (parser)
      return invalidArgument("there is more after the first value; are the brackets balanced?");
  } catch (const YAML::Exception &error) {
    return invalidArgument("line ", error.mark.line + 1, ", column ", error.mark.column + 1, ": ",
                           error.msg);
  }
  return root;
}

std::string quoteValue(const Json &value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

} // namespace dtf
