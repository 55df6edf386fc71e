// The part of cuDNN 9's graph API that dtf calls. test/Unit/CudaApiTest.cpp compares each
// declaration with cuDNN's.

#ifndef DTF_RUNTIME_GPU_DNNAPI_H
#define DTF_RUNTIME_GPU_DNNAPI_H

#include "Api.h"

namespace dtf::gpu {

struct DnnApi {
  using Handle = struct DnnHandle *;
  /// cuDNN has one type for descriptors of all kinds.
  using Descriptor = void *;

  // The kinds of descriptors.
  static constexpr int kConvolution = 1, kEngine = 2, kEngineConfig = 3, kHeuristic = 4, kPlan = 5,
                       kForward = 10, kBackwardFilter = 11, kBackwardData = 12, kGraph = 15,
                       kVariantPack = 16, kTensor = 17;
  // The types of attributes.
  static constexpr int kHandleType = 0, kDataTypeType = 1, kInt64Type = 3, kFloatType = 4,
                       kDoubleType = 5, kPointerType = 6, kConvolutionModeType = 7,
                       kHeuristicModeType = 8, kNumericalNoteType = 11, kDescriptorType = 15;
  // The attributes.
  static constexpr int kComputeType = 100, kMode = 101, kDilations = 102, kFilterStrides = 103,
                       kPostPaddings = 104, kPrePaddings = 105, kSpatialDims = 106;
  static constexpr int kHeuristicMode = 200, kHeuristicGraph = 201, kHeuristicResults = 202,
                       kConfigEngine = 300, kNumericalNotes = 1303;
  static constexpr int kPlanHandle = 400, kPlanConfig = 401, kPlanWorkspace = 402;
  static constexpr int kGraphHandle = 800, kGraphOperations = 801;
  static constexpr int kAlignment = 900, kDataType = 901, kDimensions = 902, kStrides = 903,
                       kUniqueId = 906;
  static constexpr int kPackIds = 1000, kPackPointers = 1001, kPackWorkspace = 1003;
  /// Each kind of operation has attributes of its own for the same six things.
  struct Operation {
    int kind, alpha, beta, convolution, filter, image, output;
  };
  static constexpr Operation kForwardOperation{kForward, 700, 701, 702, 703, 704, 705},
      kDataOperation{kBackwardData, 706, 707, 708, 709, 710, 711},
      kFilterOperation{kBackwardFilter, 712, 713, 714, 715, 716, 717};
  // Their values.
  static constexpr int kFloat = 0, kDouble = 1, kHalf = 2, kBfloat16 = 9;
  static constexpr int kCrossCorrelation = 1, kHeuristicModeA = 3;
  static constexpr int kTensorCore = 0, kStrictNanPropagation = 9;

  DnnApi();

  Library library;
  Entry<Handle *> create{library, "cudnnCreate"};
  Entry<Handle> destroy{library, "cudnnDestroy"};
  Entry<Handle, Stream> setStream{library, "cudnnSetStream"};
  Entry<int, Descriptor *> createDescriptor{library, "cudnnBackendCreateDescriptor"};
  Entry<Descriptor> destroyDescriptor{library, "cudnnBackendDestroyDescriptor"};
  Entry<Descriptor, int, int, int64_t, const void *> set{library, "cudnnBackendSetAttribute"};
  Entry<Descriptor, int, int, int64_t, int64_t *, void *> get{library, "cudnnBackendGetAttribute"};
  Entry<Descriptor> finalize{library, "cudnnBackendFinalize"};
  Entry<Handle, Descriptor, Descriptor> execute{library, "cudnnBackendExecute"};
};

} // namespace dtf::gpu

#endif // DTF_RUNTIME_GPU_DNNAPI_H
