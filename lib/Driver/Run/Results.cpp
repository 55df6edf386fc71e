#include "Results.h"

#include "Terminal.h"

#include "dtf/Formats/TensorText.h"
#include "dtf/Support/Files.h"

#include <algorithm>
#include <set>

namespace dtf {

static Status print(const std::vector<NamedTensor> &fetches) {
  std::string text;
  for (const auto &[name, value] : fetches)
    text += strCat(name, " = ", formatTensor(value), "\n");
  return writeFile("-", text);
}

Status deliver(std::vector<NamedTensor> fetches, const std::string &path) {
  if (path.empty())
    return print(fetches);
  std::set<std::string> names;
  std::erase_if(fetches,
                [&](const NamedTensor &fetch) { return !names.insert(fetch.name).second; });
  for (const auto &[name, value] : fetches)
    if (value.type() == ElementType::String &&
        std::ranges::any_of(value.values<std::string>(),
                            [](const std::string &text) { return text.ends_with('\0'); }))
      tell("warning: NumPy drops the trailing NULs of strings in '" + name + "'");
  DTF_ASSIGN(std::string bytes, encodeNpz(fetches));
  return writeFile(path, bytes);
}

} // namespace dtf
