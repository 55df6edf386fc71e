#include "../Records/Values.h"
#include "Decoders.h"

namespace dtf {

Status checkImageSize(int64_t height, int64_t width, int64_t channels) {
  constexpr int64_t mostSamples = int64_t{1} << 29;
  int64_t samples = checkedProduct(Shape{height, width, channels}).value_or(mostSamples);
  if (samples >= mostSamples)
    return invalidArgument("an image of ", height, " by ", width, " pixels is too large");
  return checkMemoryFor(samples).within("an image of ", height, " by ", width, " pixels");
}

/// `wideFactor` takes a byte to 16 bits. TensorFlow has 256 for JPEGs, and 257 for PNGs.
static Result<Tensor> widen(const Tensor &image, ElementType element, int wideFactor) {
  if (image.type() == element)
    return image;
  DTF_ASSIGN(Tensor result, Tensor::allocate(element, image.shape()));
  auto convert = [&]<typename From>(std::span<From> samples) {
    int factor = sizeof(From) == 1 ? wideFactor : 1;
    auto scale = static_cast<float>(1.0 / (sizeof(From) == 1 ? UINT8_MAX * factor : UINT16_MAX));
    if (element == ElementType::U16)
      std::ranges::transform(samples, result.values<uint16_t>().begin(),
                             [&](From sample) { return sample * factor; });
    else
      std::ranges::transform(samples, result.values<float>().begin(), [&](From sample) {
        return static_cast<float>(sample * factor) * scale;
      });
  };
  image.type() == ElementType::U8 ? convert(image.values<uint8_t>())
                                  : convert(image.values<uint16_t>());
  return result;
}

Result<Tensor> decodeImage(std::string_view bytes, const ImageOptions &options) {
  if (bytes.starts_with("\xff\xd8\xff")) {
    DTF_ASSIGN(Tensor image, decodeJpeg(bytes, options));
    return widen(image, options.element, 256);
  }
  if (bytes.starts_with("\x89PNG\r\n\x1a\n")) {
    if (options.window)
      return invalidArgument("only a JPEG can be cropped as it is decoded, but this is a PNG");
    DTF_ASSIGN(Tensor image, decodePng(bytes, options));
    return widen(image, options.element, 257);
  }
  for (auto [magic, format] : {std::pair{"GIF8", "GIF"}, {"BM", "BMP"}, {"RIFF", "WebP"}})
    if (bytes.starts_with(magic))
      return Status(StatusCode::Unimplemented, format,
                    " images are not supported; convert the file to PNG or JPEG");
  return invalidArgument("the image is neither a JPEG nor a PNG: it ",
                         bytes.empty() ? "is empty" : "begins with " + excerptOf(bytes));
}

} // namespace dtf
