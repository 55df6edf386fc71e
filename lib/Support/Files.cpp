#include "dtf/Support/Files.h"

#include "dtf/Support/FileLog.h"
#include "dtf/Support/LargeFiles.h"

#include <array>
#include <cerrno>
#include <csignal>
#include <fcntl.h>
#include <filesystem>
#include <poll.h>
#include <random>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

namespace dtf {

namespace fs = std::filesystem;

Status fileFailure(std::string_view action, std::string_view path, int error) {
  return Status(error == ENOENT ? StatusCode::NotFound : StatusCode::FailedPrecondition, "cannot ",
                action, " '", path, "': ", std::generic_category().message(error));
}

Status checkLocal(const std::string &path) {
  for (const char *scheme : {"gs://", "s3://", "hdfs://"})
    if (path.starts_with(scheme))
      return Status(StatusCode::Unimplemented, "cannot use '", path, "': ", scheme,
                    " paths are not supported; copy the files to this machine, or mount them");
  return {};
}

bool isRegularFile(const std::string &path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

Status createFolder(const std::string &path) {
  DTF_TRY(checkLocal(path));
  std::error_code error;
  if (!path.empty())
    fs::create_directories(path, error);
  return error ? fileFailure("create the folder", path, error.value()) : Status();
}

Status createPrivateFolder(const std::string &path) {
  DTF_TRY(checkLocal(path));
  fs::path folder = path.substr(0, path.find_last_not_of('/') + 1);
  DTF_TRY(createFolder(folder.parent_path()));
  return mkdir(path.c_str(), S_IRWXU) == 0 ? Status() : createFolder(path);
}

std::string partialNameOf(const std::string &path) {
  // The file's own name may be as long as a name can be.
  constexpr size_t keptBytes = NAME_MAX - 32;
  return strCat(path.substr(0, path.rfind('/') + 1 + keptBytes), ".", std::hex,
                std::random_device()(), kPartialSuffix);
}

bool writeAll(int file, std::string_view contents) {
  while (!contents.empty()) {
    ssize_t count = TEMP_FAILURE_RETRY(write(file, contents.data(), contents.size()));
    if (count < 0)
      return false;
    contents.remove_prefix(count);
  }
  return true;
}

Result<std::string> readFile(const std::string &path) {
  DTF_TRY(checkLocal(path));
  int file = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0)
    return fileFailure("read", path);
  std::string contents;
  if (struct stat info{}; fstat(file, &info) == 0 && S_ISREG(info.st_mode))
    contents.reserve(info.st_size);
  std::array<char, 1 << 16> chunk;
  ssize_t count = 0;
  while ((count = TEMP_FAILURE_RETRY(read(file, chunk.data(), chunk.size()))) > 0)
    contents.append(chunk.data(), count);
  Status status = count < 0 ? fileFailure("read", path) : Status();
  close(file);
  DTF_TRY(status);
  FileLog::noteRead(path, contents);
  return contents;
}

namespace {

/// Where the bytes for a path go.
struct Destination {
  /// After links.
  fs::path file;
  /// A pipe or a device, which renaming would replace, or a descriptor.
  bool isStream = false;
  /// Set for one of this process, whose position and append mode must be kept.
  std::optional<int64_t> descriptor;
};

} // namespace

static Result<Destination> findDestination(const std::string &path) {
  if (path == "-")
    return Destination{path, /*isStream=*/true, STDOUT_FILENO};
  DTF_TRY(checkLocal(path));
  // This also lets the kernel refuse loops, and the links that it would not follow.
  struct stat info{};
  bool exists = stat(path.c_str(), &info) == 0;
  if (!exists && errno != ENOENT)
    return fileFailure("write", path);
  if (exists && S_ISDIR(info.st_mode))
    return fileFailure("write", path, EISDIR);
  std::error_code error;
  fs::path file = path;
  for (int hops = 0; hops < MAXSYMLINKS && fs::is_symlink(file, error); ++hops) {
    if (fs::equivalent(file.parent_path(), "/proc/self/fd", error))
      return Destination{path, /*isStream=*/true, parseInteger(file.filename().string())};
    file = file.parent_path() / fs::read_symlink(file, error);
  }
  if (exists && !S_ISREG(info.st_mode))
    return Destination{path, /*isStream=*/true};
  return Destination{file};
}

static Status produce(const FileContents &contents, const ByteSink &sink) {
  return contents.produce ? contents.produce(sink) : sink(contents.bytes);
}

static Status writeInPlace(const Destination &to, const FileContents &contents) {
  int file = to.descriptor ? fcntl(static_cast<int>(*to.descriptor), F_DUPFD_CLOEXEC, 0)
                           : open(to.file.c_str(), O_WRONLY | O_CLOEXEC);
  auto failure = [&] { return fileFailure("write", to.file.native()); };
  if (file < 0)
    return failure();
  Status status = produce(contents, [&](std::string_view bytes) {
    return writeAll(file, bytes) ? Status() : failure();
  });
  return close(file) != 0 && status.ok() ? failure() : status;
}

Status writeFiles(const std::vector<FileContents> &files) {
  std::vector<OutputFile> written;
  std::vector<std::pair<Destination, const FileContents *>> streams;
  for (const FileContents &contents : files) {
    DTF_ASSIGN(Destination to, findDestination(contents.path));
    if (to.isStream) {
      streams.emplace_back(to, &contents);
      continue;
    }
    DTF_ASSIGN(OutputFile file, OutputFile::create(to.file));
    DTF_TRY(produce(contents, [&](std::string_view bytes) { return file.append(bytes); }));
    // A power cut must not leave an empty file in place of the old one.
    DTF_TRY(file.finish(/*syncs=*/isRegularFile(to.file)));
    written.push_back(std::move(file));
  }
  for (OutputFile &file : written)
    DTF_TRY(file.rename());
  for (const auto &[to, contents] : streams)
    DTF_TRY(writeInPlace(to, *contents));
  return {};
}

Status writeFile(const std::string &path, std::string_view contents) {
  return writeFiles({{path, contents}});
}

bool isStream(const std::string &path) {
  Result<Destination> to = findDestination(path);
  return to.ok() && to->isStream;
}

Status checkWritable(const std::string &path) {
  DTF_ASSIGN(Destination to, findDestination(path));
  if (to.descriptor)
    return (fcntl(static_cast<int>(*to.descriptor), F_GETFL) & O_ACCMODE) == O_RDONLY
               ? fileFailure("write", path, EBADF)
               : Status();
  if (access((to.isStream ? to.file : to.file.parent_path() / ".").c_str(), W_OK) != 0)
    return fileFailure("write", path);
  return {};
}

/// Whether two paths lead to one regular file, which need not exist yet.
static bool isSameFile(const std::string &left, const std::string &right) {
  std::error_code error;
  if (fs::exists(left, error) || fs::exists(right, error))
    return isRegularFile(left) && fs::equivalent(left, right, error);
  Result<Destination> one = findDestination(left), other = findDestination(right);
  return one.ok() && other.ok() && one->file.filename() == other->file.filename() &&
         fs::equivalent(one->file.parent_path() / ".", other->file.parent_path() / ".", error);
}

Status checkOutputs(const std::vector<std::string> &outputs,
                    const std::vector<std::string> &inputs) {
  std::vector<std::string> earlier;
  for (const std::string &output : outputs) {
    if (output.empty())
      continue;
    DTF_TRY(checkWritable(output));
    if (output == "-")
      continue;
    for (const std::string &input : inputs)
      if (isRegularFile(output) && isSameFile(output, input == "-" ? "/dev/stdin" : input))
        return invalidArgument("cannot write '", output, "': that would replace the input '", input,
                               "'; choose another name");
    for (const std::string &other : earlier)
      if (!(isStream(output) && isStream(other)) && isSameFile(output, other))
        return invalidArgument("cannot write '", output, "': the output '", other,
                               "' is the same file; give each its own name");
    earlier.push_back(output);
  }
  return {};
}

void reserveStandardStreams() {
  std::array<pollfd, 3> streams{{{STDIN_FILENO}, {STDOUT_FILENO}, {STDERR_FILENO}}};
  poll(streams.data(), streams.size(), 0);
  for (const pollfd &stream : streams) {
    if (!(stream.revents & POLLNVAL))
      continue;
    // A new descriptor gets the lowest free number. Only messages may be lost in silence.
    int file = open("/dev/null", stream.fd == STDOUT_FILENO ? O_RDONLY : O_WRONLY);
    if (file > STDERR_FILENO)
      close(file);
  }
}

void prepareTool() {
  reserveStandardStreams();
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

Result<TemporaryFolder> TemporaryFolder::create() {
  std::error_code error;
  fs::path parent = fs::temp_directory_path(error);
  std::string root = (error ? fs::path("/tmp") : parent) / "dtf-XXXXXX";
  if (!mkdtemp(root.data()))
    return fileFailure("create the temporary folder", root);
  return TemporaryFolder(root);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  if (!root.empty())
    fs::remove_all(root, ignored);
}

} // namespace dtf
