#include "dtf/Formats/NumPy.h"

#include "dtf/Support/Files.h"
#include "dtf/Support/OutOfMemory.h"

#include <array>
#include <deque>
#include <zip.h>

namespace dtf {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

/// Opens an archive in memory. The archive shares `source` with the caller.
Result<Archive> openArchive(const Source &source, int flags) {
  zip_error_t error;
  zip_error_init(&error);
  Archive archive(zip_open_from_source(source.get(), flags, &error), zip_discard);
  std::string problem = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (!archive)
    return Status(StatusCode::DataLoss, "not a sound .npz file: ", problem);
  zip_source_keep(source.get());
  return archive;
}

/// Reads to the end, trusting no size that the archive claims.
template <typename Reader>
std::optional<std::string> readAll(Reader read) {
  std::string bytes;
  std::array<char, 1 << 16> chunk;
  zip_int64_t count = 0;
  while ((count = read(chunk.data(), chunk.size())) > 0)
    bytes.append(chunk.data(), count);
  return count < 0 ? std::nullopt : std::optional(std::move(bytes));
}

std::optional<std::string> readMember(zip_t *archive, zip_int64_t index) {
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive, index, 0),
                                                          zip_fclose);
  if (!file)
    return std::nullopt;
  return readAll([&](char *to, size_t size) { return zip_fread(file.get(), to, size); });
}

} // namespace

Result<std::vector<NpzArray>> decodeEachOfNpz(std::string_view bytes) {
  Source source(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free);
  DTF_ASSIGN(Archive archive, openArchive(source, ZIP_RDONLY));
  std::vector<NpzArray> arrays;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    const char *stored = zip_get_name(archive.get(), i, 0);
    std::string name = stored ? stored : "";
    if (name.ends_with(".npy"))
      name.resize(name.size() - 4);
    if (std::optional<std::string> contents = readMember(archive.get(), i))
      arrays.push_back(
          {name, orOutOfMemory([&] { return decodeNpy(*contents); }).within("array '", name, "'"),
           findRank(*contents)});
    else
      arrays.push_back({name, Status(StatusCode::DataLoss, "array '", name, "' is damaged")});
  }
  return arrays;
}

Result<NpzFile> NpzFile::open(const std::string &path) {
  DTF_TRY(checkLocal(path));
  NpzFile opened;
  opened.file = std::fopen(path.c_str(), "rbe");
  if (!opened.file)
    return fileFailure("read", path);
  Source source(zip_source_filep_create(opened.file, 0, -1, nullptr), zip_source_free);
  if (!source) {
    std::fclose(opened.file);
    return fileFailure("read", path);
  }
  DTF_ASSIGN(opened.archive, openArchive(source, ZIP_RDONLY).within(path));
  return opened;
}

Result<NpzFile::Array> NpzFile::read(const std::string &name) const {
  zip_int64_t index = zip_name_locate(archive.get(), (name + ".npy").c_str(), 0);
  if (index < 0)
    return Status(StatusCode::NotFound, "there is no array '", name, "'");
  std::optional<std::string> contents = readMember(archive.get(), index);
  if (!contents)
    return Status(StatusCode::DataLoss, "array '", name, "' is damaged");
  DTF_ASSIGN(Tensor value, decodeNpy(*contents).within("array '", name, "'"));
  // libzip does not tell where a member is, but its reading has stopped at that one's end.
  return Array{std::move(value), static_cast<uint64_t>(std::max<off_t>(ftello(file), 0))};
}

Result<std::vector<NamedTensor>> decodeNpz(std::string_view bytes) {
  DTF_ASSIGN(std::vector<NpzArray> arrays, decodeEachOfNpz(bytes));
  std::vector<NamedTensor> tensors;
  for (auto &[name, value, rank] : arrays) {
    DTF_TRY(value.status());
    tensors.push_back({name, std::move(*value)});
  }
  return tensors;
}

Result<std::string> encodeNpz(const std::vector<NamedTensor> &tensors) {
  // libzip writes nothing for an empty archive, where NumPy expects the end record.
  if (tensors.empty())
    return std::string("PK\x05\x06").append(18, '\0');
  Source target(zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  DTF_ASSIGN(Archive archive, openArchive(target, ZIP_TRUNCATE));
  auto failure = [&] {
    return Status(StatusCode::Internal, "cannot build the .npz: ", zip_strerror(archive.get()));
  };
  std::deque<std::string> files; // libzip reads them when the archive closes.
  for (const NamedTensor &tensor : tensors) {
    DTF_ASSIGN(files.emplace_back(), encodeNpy(tensor.value).within("'", tensor.name, "'"));
    zip_source_t *file =
        zip_source_buffer(archive.get(), files.back().data(), files.back().size(), 0);
    zip_int64_t index = zip_file_add(archive.get(), (tensor.name + ".npy").c_str(), file,
                                     ZIP_FL_OVERWRITE | ZIP_FL_ENC_GUESS);
    if (index < 0) {
      zip_source_free(file);
      return failure();
    }
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
  }
  if (zip_close(archive.get()) != 0)
    return failure();
  std::ignore = archive.release();
  zip_source_open(target.get());
  std::optional<std::string> bytes =
      readAll([&](char *to, size_t size) { return zip_source_read(target.get(), to, size); });
  zip_source_close(target.get());
  if (!bytes)
    return Status(StatusCode::Internal, "cannot build the .npz");
  return std::move(*bytes);
}

} // namespace dtf
