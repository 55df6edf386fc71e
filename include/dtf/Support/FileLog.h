#ifndef DTF_SUPPORT_FILELOG_H
#define DTF_SUPPORT_FILELOG_H

#include <string>
#include <string_view>

namespace dtf {

/// While it lives, it lists the files that its thread reads through `readFile`, with a hash of
/// each. Whoever keeps what was made from them can then tell whether that is out of date.
class FileLog {
public:
  FileLog();
  FileLog(const FileLog &) = delete;
  ~FileLog();

  /// For each file, its hash or nothing if it was absent, a space, its path and a NUL.
  const std::string &text() const { return records; }

  static void noteRead(const std::string &path, std::string_view contents);
  /// For a file that other code reads, or whose absence makes a difference.
  static void noteUse(const std::string &path);

private:
  FileLog *outer;
  std::string records;
};

/// Whether all files in the text of a log are still as they were. It compares their contents, since
/// a file can change without a new size or time.
bool areFilesUnchanged(std::string_view log);

} // namespace dtf

#endif // DTF_SUPPORT_FILELOG_H
