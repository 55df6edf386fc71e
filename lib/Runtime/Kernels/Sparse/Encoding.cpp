// Boxed tensors as strings, which is how TensorFlow serializes the parts of a sparse tensor.

#include "../Kernels.h"

#include "dtf/Formats/WireTensors.h"

namespace dtf {

static Status encodeItems(const Call &call) {
  DTF_TRY(call.allocateOutput(0, call.input(0).shape()));
  std::span<Tensor> items = call.input(0).values<Tensor>();
  std::span<TensorString> texts = call.output(0).values<TensorString>();
  for (size_t i = 0; i < items.size(); ++i) {
    if (!isPlain(items[i].type()) && items[i].type() != ElementType::String)
      return invalidArgument("item ", i, " is unset, or holds neither numbers nor strings");
    DTF_ASSIGN(Tensor item, items[i].toHost());
    logs::Tensor encoded;
    toWire(item, encoded);
    size_t size = encoded.ByteSizeLong();
    if (size > INT32_MAX)
      return invalidArgument("item ", i, " would take ", size, " bytes, and 2 GiB is the limit");
    texts[i].resize(size);
    encoded.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t *>(texts[i].data()));
  }
  return {};
}

/// A `TensorProto` may list fewer elements than it has, and so be tiny for any size. TensorFlow
/// does not write those of a sparse tensor so.
static Result<Tensor> decodeItem(const TensorString &text) {
  logs::Tensor encoded;
  if (text.size() > INT32_MAX ||
      !encoded.ParseFromArray(text.data(), static_cast<int>(text.size())))
    return invalidArgument("it is not a TensorProto");
  Shape shape;
  for (const logs::Shape::Dim &dim : encoded.shape().dim())
    shape.push_back(dim.size());
  constexpr int64_t mostRepeats = 1 << 16;
  if (checkedProduct(shape) > std::ssize(text) + mostRepeats)
    return invalidArgument("its ", text.size(), " bytes cannot hold the shape ",
                           formatShape(shape));
  return fromWire(encoded);
}

static Status decodeItems(const Call &call) {
  DTF_TRY(call.allocateOutput(0, call.input(0).shape()));
  std::span<TensorString> texts = call.input(0).values<TensorString>();
  std::span<Tensor> items = call.output(0).values<Tensor>();
  for (size_t i = 0; i < texts.size(); ++i) {
    DTF_ASSIGN(items[i], decodeItem(texts[i]).within("string ", i));
  }
  return {};
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::EncodeItems &) {
  return makeKernel(Effort::PerElement, encodeItems);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::DecodeItems &) {
  return makeKernel(Effort::PerElement, decodeItems);
}

} // namespace dtf
