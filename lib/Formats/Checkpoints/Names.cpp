#include "Names.h"

#include "dtf/Support/Files.h"

#include <filesystem>
#include <regex>

namespace dtf {

namespace fs = std::filesystem;

std::string jobCheckpointName(int64_t step, int copy) {
  return strCat("model.", copy > 1 ? strCat(copy, ".") : "", "ckpt-", step);
}

bool isJobCheckpointName(const std::string &prefix) {
  // Checkpoint format 1 has the copy's number last.
  static const std::regex pattern(R"(model\.(\d+\.)?ckpt--?\d+(_\d+)?)");
  return std::regex_match(fs::path(prefix).filename().string(), pattern);
}

std::optional<std::string> prefixOfFile(const std::string &path) {
  static const std::regex pattern(R"(\.(index|data-\d+-of-\d+))");
  if (!std::regex_match(fs::path(path).extension().string(), pattern))
    return std::nullopt;
  return fs::path(path).replace_extension();
}

std::optional<std::string> destinationOfPartial(const std::string &path) {
  static const std::regex tag(R"(\.[0-9a-f]+)");
  fs::path tagged = fs::path(path).replace_extension();
  if (!path.ends_with(kPartialSuffix) || !std::regex_match(tagged.extension().string(), tag))
    return std::nullopt;
  return tagged.replace_extension();
}

std::vector<std::string> filesIn(const std::string &folder) {
  std::vector<std::string> paths;
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; !error && file != end;
       file.increment(error))
    paths.push_back(file->path());
  return paths;
}

} // namespace dtf
