#include "dtf/Support/SourceFile.h"

#include "dtf/Support/Document.h"
#include "dtf/Support/Files.h"
#include "dtf/Support/Hash.h"

#include <openssl/evp.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <filesystem>

namespace dtf {

/// A file's kind is told from this many bytes.
static constexpr size_t kHeadBytes = 512;

static std::string stampOf(const std::string &path) {
  struct stat info{};
  if (stat(path.c_str(), &info) != 0)
    return "";
  return strCat(info.st_dev, " ", info.st_ino, " ", info.st_size, " ", info.st_mtim.tv_sec, " ",
                info.st_mtim.tv_nsec);
}

Result<SourceFile> SourceFile::open(const std::string &path) {
  // A descriptor such as /dev/stdin may lead to a file that has no name any more.
  std::error_code error;
  std::filesystem::path lasting = std::filesystem::canonical(path, error);
  if (path != "-" && !error && isRegularFile(lasting) &&
      std::filesystem::file_size(lasting, error) >= kMinParameterBytes) {
    SourceFile source{.path = path, .contents = std::string(kHeadBytes, 0), .stamp = stampOf(path)};
    DTF_ASSIGN(InputFile file, InputFile::open(lasting));
    DTF_TRY(file.read(0, source.contents.data(), kHeadBytes));
    if (source.isBinaryModel()) {
      source.stored = std::make_shared<InputFile>(std::move(file));
      return source;
    }
    if (file.size() > INT_MAX && !path.ends_with(".mlir"))
      return invalidArgument(path, ": a graph as text cannot be larger than 2 GiB");
  }
  DTF_ASSIGN(std::string contents, readFile(path));
  return SourceFile{path, std::move(contents)};
}

bool SourceFile::isBinaryModel() const {
  auto isControl = [](unsigned char c) { return c < '\t' || (c > '\r' && c < ' '); };
  return std::ranges::any_of(std::string_view(contents).substr(0, kHeadBytes), isControl) &&
         !contents.starts_with("ML\xEFR");
}

std::string_view SourceFile::text() const { return withoutByteOrderMark(contents); }

Status SourceFile::read(ByteRange range, void *to) const {
  if (stored)
    return stored->read(range.offset, to, range.size);
  contents.copy(static_cast<char *>(to), range.size, range.offset);
  return {};
}

Status SourceFile::read(ByteRange range, ChunkReader take) const {
  return stored ? readInChunks(*stored, range.offset, range.size, take)
                : take(std::string_view(contents).substr(range.offset, range.size));
}

Result<std::string> SourceFile::digest() const {
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX *)> hash(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (!hash || !EVP_DigestInit(hash.get(), EVP_sha256()))
    throw std::bad_alloc();
  DTF_TRY(read({0, size()}, [&](std::string_view chunk) {
    EVP_DigestUpdate(hash.get(), chunk.data(), chunk.size());
    return Status();
  }));
  std::string bytes(kHashBytes, '\0');
  EVP_DigestFinal(hash.get(), reinterpret_cast<unsigned char *>(bytes.data()), nullptr);
  return bytes;
}

Status SourceFile::checkUnchanged() const {
  if (stored && stampOf(path) != stamp)
    return Status(StatusCode::DataLoss, "'", path, "' has changed since dtf began to read it");
  return {};
}

} // namespace dtf
