#ifndef DTF_SUPPORT_CUDAFOLDERS_H
#define DTF_SUPPORT_CUDAFOLDERS_H

#include <filesystem>
#include <vector>

namespace dtf {

constexpr const char *kUsualCudaHome = "/usr/local/cuda";

/// The folders that may have CUDA's `bin`, `lib` and `nvvm`, with the best first:
/// - `home`, or if that is empty, CUDA_HOME;
/// - NVIDIA's pip wheels, in the Python environments that the process seems to belong to;
/// - the active conda environment;
/// - the usual home, unless another was named.
std::vector<std::filesystem::path> cudaFolders(std::string home = {});

/// The absolute entries of an environment variable such as PATH.
std::vector<std::filesystem::path> foldersInVariable(const char *name);

} // namespace dtf

#endif // DTF_SUPPORT_CUDAFOLDERS_H
