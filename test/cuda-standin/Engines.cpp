// Which convolutions there are engines for. The rules on types and alignment, and the length of the
// list, are what cuDNN 9.19 answers when it is given the properties of an H100.

#include "Convolution.h"

namespace standin {
namespace {

/// So a caller that reads only the head of the list finds no engine in full f32.
constexpr size_t kNumTf32Engines = 30;

bool isPackedWithChannelsLast(const Tensor &tensor) {
  auto [images, channels, height, width] = tensor.sizes;
  return tensor.strides ==
         std::array<int64_t, 4>{height * width * channels, 1, width * channels, channels};
}

bool suits(cudnnDataType_t compute, cudnnDataType_t type) {
  if (type == CUDNN_DATA_HALF)
    return compute == CUDNN_DATA_FLOAT || compute == CUDNN_DATA_HALF;
  if (type == CUDNN_DATA_FLOAT || type == CUDNN_DATA_BFLOAT16)
    return compute == CUDNN_DATA_FLOAT;
  return type == CUDNN_DATA_DOUBLE && compute == type;
}

} // namespace

Type Tensor::element() const {
  if (type == CUDNN_DATA_BFLOAT16)
    return {Type::BFloat, 16};
  return {Type::Float, type == CUDNN_DATA_DOUBLE ? 64 : type == CUDNN_DATA_HALF ? 16 : 32};
}

void Convolution::check() const {
  const auto &[x, w, y] = tensors;
  require(x.count() > 0 && w.count() > 0 && y.count() > 0, "a tensor is empty");
  require(x.sizes[1] % w.sizes[1] == 0 && w.sizes[0] % (x.sizes[1] / w.sizes[1]) == 0,
          "the channels do not divide into groups");
  require(y.sizes[0] == x.sizes[0] && y.sizes[1] == w.sizes[0],
          "the output has the wrong number of images or channels");
  for (int axis = 0; axis < 2; ++axis) {
    int64_t room = x.sizes[2 + axis] + before[axis] + after[axis] -
                   (((w.sizes[2 + axis] - 1) * dilations[axis]) + 1);
    require(room >= 0, "the filter is larger than the padded image");
    int64_t size = (room / strides[axis]) + 1;
    require(y.sizes[2 + axis] == size, "axis ", 2 + axis, " of the output has size ",
            y.sizes[2 + axis], ", but should have ", size);
  }
}

std::vector<Engine> Convolution::engines(cudnnBackendHeurMode_t mode) const {
  const Tensor &x = tensors[0];
  if (setting("CUDA_STANDIN_CUDNN", 1) == 2 || before != after || !suits(compute, x.type))
    return {};
  bool isShort = x.element().bits == 16, isFallback = mode == CUDNN_HEUR_MODE_FALLBACK;
  for (const Tensor &tensor : tensors)
    if (tensor.type != x.type || !isPackedWithChannelsLast(tensor) ||
        (isShort && !isFallback && tensor.alignment < 16))
      return {};
  if (isFallback)
    return {Engine::Sound};

  std::vector<Engine> list = {Engine::Unplannable};
  if (x.type == CUDNN_DATA_FLOAT) {
    list.push_back(Engine::DownConverting);
    list.insert(list.end(), kNumTf32Engines, Engine::Tf32);
  }
  if (isShort)
    list.push_back(Engine::Reduced);
  list.insert(list.end(), {Engine::Winograd, Engine::Fft});
  if (kind == Filter)
    list.push_back(Engine::Nondeterministic);
  list.push_back(Engine::Sound);
  return list;
}

std::vector<cudnnBackendNumericalNote_t> Convolution::notesOf(Engine engine) const {
  std::vector<cudnnBackendNumericalNote_t> notes;
  // The real one for filters has no note at all.
  if (engine == Engine::Winograd && kind == Filter)
    return notes;
  if (engine == Engine::Sound && kind == Filter)
    notes.push_back(CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP);
  if (engine == Engine::Tf32 || tensors[0].element().bits == 16)
    notes.push_back(CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
  if (engine == Engine::DownConverting)
    notes.insert(notes.end(),
                 {CUDNN_NUMERICAL_NOTE_TENSOR_CORE, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS});
  if (engine == Engine::Reduced)
    notes.push_back(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION);
  if (engine == Engine::Winograd)
    notes.insert(notes.end(),
                 {CUDNN_NUMERICAL_NOTE_WINOGRAD, CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_4x4});
  if (engine == Engine::Fft)
    notes.push_back(CUDNN_NUMERICAL_NOTE_FFT);
  if (engine == Engine::Nondeterministic)
    notes.push_back(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC);
  return notes;
}

std::string Convolution::describe(Engine engine) const {
  std::array kinds = {"data", "filter", "forward"};
  std::array names = {"unplannable", "downconverting",   "tf32", "reduced", "winograd",
                      "fft",         "nondeterministic", "sound"};
  Type element = tensors[0].element();
  return Fault::join("convolution ", kinds[kind], element.kind == Type::BFloat ? " bf" : " f",
                     element.bits, " ", names[static_cast<int>(engine)]);
}

} // namespace standin
