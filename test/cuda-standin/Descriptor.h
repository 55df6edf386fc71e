// A descriptor of cuDNN's backend API. Like a real one it copies the descriptors that it is given,
// so those may be destroyed at once.

#ifndef DTF_TEST_CUDA_STANDIN_DESCRIPTOR_H
#define DTF_TEST_CUDA_STANDIN_DESCRIPTOR_H

#include "Convolution.h"

#include <cstring>

namespace standin {

/// A fault with a status that no code of the driver stands for.
struct DnnFault : Fault {
  template <typename... Parts>
  explicit DnnFault(cudnnStatus_t status, const Parts &...parts)
      : Fault(CUDA_ERROR_INVALID_VALUE, parts...), status(status) {}

  cudnnStatus_t status;
};

struct DnnHandle {
  static constexpr const char *kName = "handle";

  CUcontext context;
  CUstream stream = nullptr;
};

/// Real sizes are not round either.
constexpr int64_t kDnnWorkspaceBytes = 131;

class Descriptor {
public:
  static constexpr const char *kName = "descriptor";
  using Name = cudnnBackendAttributeName_t;

  explicit Descriptor(cudnnBackendDescriptorType_t type);

  void set(Name name, cudnnBackendAttributeType_t given, int64_t count, const void *elements);
  void finalize();
  /// Returns how many elements it wrote or, if there is no room for any, how many there may be.
  int64_t get(Name name, cudnnBackendAttributeType_t wanted, int64_t room, void *elements) const;

  /// Fails unless it is finalized and of that type.
  const Descriptor &as(cudnnBackendDescriptorType_t wanted) const;

  /// What has been set, which may be nothing.
  template <typename Element>
  std::vector<Element> list(Name name) const {
    auto found = attributes.find(name);
    std::vector<Element> elements(found == attributes.end() ? 0 : found->second.count);
    if (!elements.empty())
      std::memcpy(static_cast<void *>(elements.data()), found->second.bytes.data(),
                  found->second.bytes.size());
    return elements;
  }

  // An operation has the first once it is finalized, and passes it on to what is made from it.
  Convolution convolution{};
  Engine engine = Engine::Sound;
  CUcontext context = nullptr;

private:
  struct Attribute {
    cudnnBackendAttributeType_t type;
    int64_t count;
    std::vector<std::byte> bytes;
    std::shared_ptr<const Descriptor> part;
  };

  template <typename Element>
  Element one(Name name) const {
    return list<Element>(name).front();
  }
  const Descriptor &part(Name name) const { return *attributes.at(name).part; }

  void finalizeTensor() const;
  void finalizeConvolution() const;
  void finalizeOperation();
  void finalizeGraph();
  void finalizePlan();
  Tensor tensor() const;
  /// Makes the caller's descriptor one for an engine of this convolution.
  void fill(cudnnBackendDescriptor_t handle, cudnnBackendDescriptorType_t wanted,
            Engine chosen) const;
  int64_t getResults(int64_t room, const cudnnBackendDescriptor_t *configs) const;

  cudnnBackendDescriptorType_t type;
  bool isFinal = false;
  std::map<Name, Attribute> attributes;
};

} // namespace standin

#endif // DTF_TEST_CUDA_STANDIN_DESCRIPTOR_H
