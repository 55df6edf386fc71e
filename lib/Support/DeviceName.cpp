#include "dtf/Support/DeviceName.h"

#include <algorithm>
#include <climits>

namespace dtf {

static std::optional<int> parseIndex(std::string_view text) {
  std::optional<int64_t> value = parseInteger(text);
  if (!value || *value < 0 || *value > INT_MAX)
    return std::nullopt;
  return static_cast<int>(*value);
}

bool isJobName(std::string_view name) {
  return !name.empty() && std::isalpha(static_cast<unsigned char>(name[0])) &&
         std::ranges::all_of(
             name, [](unsigned char c) { return std::isalnum(c) || c == '_' || c == '-'; });
}

Result<TaskId> TaskId::parse(std::string_view text) {
  std::vector<std::string> parts = strSplit(text, ':');
  std::optional<int> index = parts.size() == 2 ? parseIndex(parts[1]) : std::nullopt;
  if (!index || !isJobName(parts[0]))
    return invalidArgument("'", text, "' is not a task; write JOB:INDEX, as in worker:0");
  return TaskId{parts[0], *index};
}

/// Reads one part between slashes into `name`, and returns what is wrong with it, if anything.
static std::string parsePart(std::string_view part, DeviceName &name) {
  std::vector<std::string> words = strSplit(part, ':');
  std::string key = words[0];
  if (toUpper(key) == "CPU" || toUpper(key) == "GPU") {
    key = "device";
    words.insert(words.begin(), key);
  }
  auto setIndex = [&](std::optional<int> &field, const std::string &word) -> std::string {
    if (field)
      return strCat("the ", key, " is given twice");
    field = parseIndex(word);
    return field || word == "*" ? "" : strCat("expected a number or '*' after '", key, ":'");
  };
  auto setWord = [&](std::optional<std::string> &field, const std::string &word) -> std::string {
    if (field)
      return strCat("the ", key, " is given twice");
    if (word != "*")
      field = word;
    return word == "*" || isJobName(word) ? ""
                                          : strCat("expected a name or '*' after '", key, ":'");
  };
  if (key == "device") {
    if (words.size() != 2 && words.size() != 3)
      return "expected device:TYPE:N";
    std::string fault = setWord(name.type, toUpper(words[1]));
    return fault.empty() && words.size() == 3 ? setIndex(name.index, words[2]) : fault;
  }
  if (key != "job" && key != "replica" && key != "task")
    return "expected job:, replica:, task:, device:, cpu: or gpu:";
  if (words.size() != 2)
    return strCat("expected one value after '", key, ":'");
  if (key == "job")
    return setWord(name.job, words[1]);
  return setIndex(key == "task" ? name.task : name.replica, words[1]);
}

Result<DeviceName> DeviceName::parse(std::string_view text) {
  DeviceName name;
  size_t column = 0;
  for (const std::string &part : strSplit(text, '/')) {
    std::string fault = part.empty() ? "" : parsePart(part, name);
    if (!fault.empty())
      return invalidArgument("malformed device name: ", fault, "\n  ", text, "\n  ",
                             std::string(column, ' '), "^", std::string(part.size() - 1, '~'));
    column += part.size() + 1;
  }
  return name;
}

std::string DeviceName::str() const {
  std::string text;
  if (job)
    text += "/job:" + *job;
  if (replica)
    text += "/replica:" + std::to_string(*replica);
  if (task)
    text += "/task:" + std::to_string(*task);
  if (type || index)
    text += "/device:" + type.value_or("*") + ":" + (index ? std::to_string(*index) : "*");
  return text;
}

/// Calls `visit` on each pair of like parts.
template <typename Name, typename Visitor>
static void zipParts(Name &a, const DeviceName &b, Visitor visit) {
  visit(a.job, b.job);
  visit(a.replica, b.replica);
  visit(a.task, b.task);
  visit(a.type, b.type);
  visit(a.index, b.index);
}

DeviceName DeviceName::inside(const DeviceName &outer) const {
  DeviceName merged = *this;
  zipParts(merged, outer, [](auto &own, const auto &other) { own = own ? own : other; });
  return merged;
}

bool DeviceName::agreesWith(const DeviceName &other) const {
  bool agrees = true;
  zipParts(*this, other, [&](const auto &a, const auto &b) { agrees &= !a || !b || a == b; });
  return agrees;
}

DeviceName DeviceName::without(const DeviceName &parts) const {
  DeviceName rest = *this;
  zipParts(rest, parts, [](auto &own, const auto &other) {
    if (other)
      own.reset();
  });
  return rest;
}

} // namespace dtf
