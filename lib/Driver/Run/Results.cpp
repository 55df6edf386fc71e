#include "Results.h"

#include "dtf/Formats/Entries.h"
#include "dtf/Formats/TensorText.h"
#include "dtf/Support/Files.h"
#include "dtf/Support/TensorNames.h"

#include <algorithm>
#include <set>

namespace dtf {

std::vector<NamedTensor> nameFetches(const proto::Entry &entry, const Values &results,
                                     const SelectionFlags &selection) {
  std::vector<std::string> names = namesOf(entry.fetches());
  TensorNames positions(names);
  std::vector<NamedTensor> fetches;
  if (selection.fetches.empty() && selection.targets.empty())
    for (size_t i = 0; i < results.size(); ++i)
      fetches.push_back({names[i], results[i]});
  for (const std::string &name : selection.fetches)
    fetches.push_back({name, results[positions.find(name).value_or(0)]});
  return fetches;
}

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
  DTF_ASSIGN(std::string bytes, encodeNpz(fetches));
  return writeFile(path, bytes);
}

} // namespace dtf
