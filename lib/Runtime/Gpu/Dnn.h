#ifndef DTF_RUNTIME_GPU_DNN_H
#define DTF_RUNTIME_GPU_DNN_H

#include "Blas.h"
#include "DnnApi.h"

#include "dtf/Support/Window.h"

#include <map>

namespace dtf::gpu {

/// Which of a convolution's three tensors is computed from the other two.
enum class Unknown : uint8_t { Output, Image, Filter };

struct Convolution {
  Unknown unknown;
  ElementType element;
  bool allowsTf32;
  Sweep sweep;
};

struct ConvolutionOperands {
  /// The filter is [output channels, height, width, channels / groups].
  Address image = 0, filter = 0, output = 0, workspace = 0;
};

/// A plan needs the descriptors that it was made from. The last to be made is the first to go.
class Descriptors {
public:
  explicit Descriptors(const DnnApi &api) : api(api) {}
  Descriptors(const Descriptors &) = delete;
  ~Descriptors();

  struct Attribute {
    int name, type;
    const void *values;
    int64_t count = 1;
  };

  /// For cuDNN to fill in.
  Result<DnnApi::Descriptor> blank(int kind);
  Result<DnnApi::Descriptor> finalized(int kind, std::initializer_list<Attribute> attributes);
  /// The operation, and all that it refers to.
  Result<DnnApi::Descriptor> describe(const Convolution &convolution);

private:
  Result<DnnApi::Descriptor> describeTensor(int64_t id, ElementType element,
                                            std::array<int64_t, 4> channelsLast);

  const DnnApi &api;
  std::vector<DnnApi::Descriptor> all;
};

/// cuDNN on one GPU, with the engine that it has chosen for each convolution. The GPU's context
/// must be current.
class Dnn {
public:
  struct Plan {
    explicit Plan(const DnnApi &api) : parts(api) {}

    Descriptors parts;
    DnnApi::Descriptor execution = nullptr;
    int64_t workspaceBytes = 0;
  };

  static Result<std::unique_ptr<Dnn>> open(int64_t maxWorkspaceBytes);

  const std::string &path() const { return api.library.path; }
  /// Null unless cuDNN has an engine for it that is as exact as dtf's own path.
  const Plan *planFor(const Convolution &convolution);
  Status convolve(const Plan &plan, const ConvolutionOperands &operands, Stream stream);
  /// How many convolutions got a plan, and how many did not.
  std::pair<size_t, size_t> countPlans();

private:
  Dnn(const DnnApi &api, Owned<DnnApi::Handle> handle, int64_t maxWorkspaceBytes)
      : api(api), handle(std::move(handle)), maxWorkspaceBytes(maxWorkspaceBytes) {}

  /// The quickest comes first, by cuDNN's guess.
  Result<std::vector<DnnApi::Descriptor>> listEngineConfigs(const Convolution &convolution,
                                                            Descriptors &parts) const;
  Result<bool> isExact(DnnApi::Descriptor config, const Convolution &convolution,
                       Descriptors &parts) const;
  Result<std::unique_ptr<Plan>> makePlan(const Convolution &convolution) const;

  const DnnApi &api;
  const Owned<DnnApi::Handle> handle;
  const int64_t maxWorkspaceBytes;
  std::mutex mutex;
  /// None is ever dropped, since a graph may hold its kernels.
  std::map<Shape, std::unique_ptr<Plan>> plans;
};

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_DNN_H
