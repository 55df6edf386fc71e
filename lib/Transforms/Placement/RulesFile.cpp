#include "dtf/Support/Document.h"
#include "dtf/Transforms/Placement.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/GlobPattern.h"

#include <nlohmann/json.hpp>

using llvm::StringRef;

namespace dtf {

using Json = nlohmann::json;
using Fields = std::vector<std::pair<StringRef, StringRef>>;

static Result<PlacementRule> makeRule(const Fields &fields) {
  PlacementRule rule;
  bool hasDevice = false;
  for (auto [word, value] : fields) {
    if (!llvm::is_contained({"kind", "name", "on"}, word) || value.empty())
      return invalidArgument("expected 'kind GLOB', 'name GLOB' or 'on DEVICE', but got '",
                             word.str(), "'");
    if (word == "on") {
      DTF_ASSIGN(rule.device, DeviceName::parse(value));
      hasDevice = true;
    } else if (errorToBool(
                   llvm::GlobPattern::create(value, PlacementRule::kMaxAlternatives).takeError())) {
      return invalidArgument("'", value.str(), "' is not a valid glob");
    } else {
      (word == "kind" ? rule.kind : rule.name) = value;
    }
  }
  if (!hasDevice)
    return invalidArgument("the rule lacks 'on DEVICE'");
  return rule;
}

static llvm::SmallVector<StringRef> wordsOf(StringRef line) {
  llvm::SmallVector<StringRef> words;
  llvm::SplitString(line.split('#').first, words);
  words.erase(llvm::find_if(words, [](StringRef word) { return word.starts_with("//"); }),
              words.end());
  return words;
}

static Result<PlacementRule> parseLine(StringRef line) {
  llvm::SmallVector<StringRef> words = wordsOf(line);
  Fields fields;
  for (size_t i = 0; i < words.size(); i += 2)
    fields.emplace_back(words[i], i + 1 < words.size() ? words[i + 1].trim("\"'") : "");
  return makeRule(fields);
}

static Result<PlacementRule> parseItem(const Json &item) {
  if (item.is_string())
    return parseLine(item.get_ref<const std::string &>());
  if (!item.is_object())
    return invalidArgument("expected a string, or an object with kind, name and on, not ",
                           quoteValue(item));
  Fields fields;
  for (const auto &[word, value] : item.get_ref<const Json::object_t &>()) {
    if (!value.is_string())
      return invalidArgument("'", word, "' must be a string, not ", quoteValue(value));
    fields.emplace_back(word, value.get_ref<const std::string &>());
  }
  return makeRule(fields);
}

static Result<std::vector<PlacementRule>> parseList(const std::string &text) {
  DTF_ASSIGN(Json list, parseDocument(text));
  std::vector<PlacementRule> rules;
  for (const Json &item : list.is_object() ? Json::array({list}) : list) {
    DTF_ASSIGN(rules.emplace_back(), parseItem(item).within("rule ", rules.size() + 1));
  }
  return rules;
}

Result<std::vector<PlacementRule>> parsePlacementRules(std::string_view bytes) {
  DTF_ASSIGN(std::string text, decodeText(bytes));
  std::vector<PlacementRule> rules;
  size_t number = 0;
  for (StringRef line : llvm::split(text, '\n')) {
    ++number;
    llvm::SmallVector<StringRef> words = wordsOf(line);
    if (words.empty())
      continue;
    if (rules.empty() && (StringRef("[{(-").contains(words[0][0]) || words[0].starts_with("/*")))
      return parseList(text);
    DTF_ASSIGN(rules.emplace_back(), parseLine(line).within("line ", number));
  }
  return rules;
}

} // namespace dtf
