// Summaries of images, sounds and whole tensors.

#include "dtf/Formats/Events.h"

#include "dtf/Formats/WireTensors.h"
#include "dtf/tensorflow_logs.pb.h"

#include <png.h>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace dtf {

using Entry = logs::Summary::Value;

/// TensorBoard groups by the part before the slash. The number is there if several were asked for.
static Entry &addItem(logs::Summary &summary, const std::string &tag, std::string_view kind,
                      int64_t limit) {
  std::string number = limit > 1 ? strCat("/", summary.values_size()) : "";
  Entry &entry = *summary.add_values();
  entry.set_tag(strCat(tag, "/", kind, number));
  return entry;
}

static Result<std::string> serialize(const logs::Summary &summary) {
  if (summary.ByteSizeLong() > INT_MAX)
    return Status(StatusCode::ResourceExhausted, "a summary cannot be larger than 2 GiB");
  return summary.SerializeAsString();
}

static Result<std::string> encodePng(const uint8_t *pixels, int64_t height, int64_t width,
                                     int64_t depth) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.height = height;
  image.width = width;
  image.format = depth == 1 ? PNG_FORMAT_GRAY : depth == 3 ? PNG_FORMAT_RGB : PNG_FORMAT_RGBA;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (!png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels, 0, nullptr))
    return invalidArgument("cannot encode a PNG of ", height, " by ", width, ": ", image.message);
  bytes.resize(size);
  return bytes;
}

/// As in TensorFlow, an image without negative values is stretched over 0 to 255, and any other
/// has its zero at 128. Pixels that are not finite do not count.
template <typename T>
static void scaleToBytes(std::span<const T> values, std::span<const uint8_t> badColor,
                         std::span<uint8_t> bytes) {
  size_t depth = badColor.size();
  auto isSound = [&](size_t first) {
    return std::ranges::all_of(values.subspan(first, depth),
                               [](T value) { return std::isfinite(static_cast<double>(value)); });
  };
  float least = 0, most = 0;
  for (size_t first = 0; first < values.size(); first += depth) {
    for (T value : values.subspan(first, isSound(first) ? depth : 0)) {
      least = std::min(least, static_cast<float>(value));
      most = std::max(most, static_cast<float>(value));
    }
  }
  constexpr float negligible = 1e-6F;
  float reach = std::max(most, -least);
  auto scale = static_cast<T>(reach < negligible ? 0 : (least < 0 ? 127 : 255) / reach);
  auto zero = static_cast<T>(least < 0 ? 128 : 0);
  for (size_t first = 0; first < values.size(); first += depth) {
    if (!isSound(first)) {
      std::ranges::copy(badColor, &bytes[first]);
      continue;
    }
    for (size_t i = first; i < first + depth; ++i) {
      // The product is rounded before the sum.
      auto scaled = static_cast<T>(values[i] * scale);
      auto level = static_cast<double>(static_cast<T>(scaled + zero));
      bytes[i] = static_cast<uint8_t>(std::fmin(std::fmax(level, 0), 255));
    }
  }
}

Result<std::string> imageSummary(const std::string &tag, const Tensor &images, int64_t limit,
                                 std::span<const int64_t> badColor) {
  const Shape &shape = images.shape();
  if (shape.size() != 4 || (shape[3] != 1 && shape[3] != 3 && shape[3] != 4) ||
      shape[1] * shape[2] == 0)
    return invalidArgument("images must be [batch, height, width, 1, 3 or 4] and have pixels, but "
                           "are ",
                           formatShape(shape));
  int64_t height = shape[1], width = shape[2], depth = shape[3], size = height * width * depth;
  bool isScaled = images.type() != ElementType::U8;
  if (isScaled && std::ssize(badColor) < depth)
    return invalidArgument("the bad color has ", badColor.size(), " channels, but the images have ",
                           depth);
  std::vector<uint8_t> color(badColor.begin(), badColor.begin() + (isScaled ? depth : 0));
  logs::Summary summary;
  for (int64_t index = 0; index < std::min(limit, shape[0]); ++index) {
    Tensor pixels = images.reshaped({size}, index * size);
    if (isScaled) {
      const Tensor given = pixels;
      DTF_ASSIGN(pixels, Tensor::allocate(ElementType::U8, {size}));
      std::span bytes = pixels.values<uint8_t>();
      if (given.type() == ElementType::F16)
        scaleToBytes(given.values<const _Float16>(), color, bytes);
      else if (given.type() == ElementType::F32)
        scaleToBytes(given.values<const float>(), color, bytes);
      else if (given.type() == ElementType::F64)
        scaleToBytes(given.values<const double>(), color, bytes);
      else
        return invalidArgument("images cannot be of ", nameOf(given.type()));
    }
    logs::Summary::Image &image = *addItem(summary, tag, "image", limit).mutable_image();
    image.set_height(height);
    image.set_width(width);
    image.set_channels(depth);
    DTF_ASSIGN(*image.mutable_png(),
               encodePng(pixels.values<uint8_t>().data(), height, width, depth));
  }
  return serialize(summary);
}

/// A RIFF file of 16-bit samples.
static std::string encodeWav(std::span<const float> samples, uint16_t channels, uint32_t rate) {
  constexpr uint32_t formatBytes = 16, bytesAfterSize = 36;
  constexpr uint16_t pcm = 1, bits = 16;
  auto dataBytes = static_cast<uint32_t>(samples.size() * sizeof(int16_t));
  auto frameBytes = static_cast<uint16_t>(channels * sizeof(int16_t));
  std::string bytes = "RIFF";
  auto put = [&](auto... numbers) {
    (bytes.append(reinterpret_cast<const char *>(&numbers), sizeof(numbers)), ...);
  };
  put(bytesAfterSize + dataBytes);
  bytes += "WAVEfmt ";
  put(formatBytes, pcm, channels, rate, rate * frameBytes, frameBytes, bits);
  bytes += "data";
  put(dataBytes);
  for (float sample : samples)
    put(static_cast<int16_t>(std::fmin(std::fmax(std::round(sample * 32768), -32768), 32767)));
  return bytes;
}

Result<std::string> audioSummary(const std::string &tag, const Tensor &sounds, int64_t limit,
                                 double sampleRate) {
  const Shape &shape = sounds.shape();
  int64_t channels = shape.size() == 3 ? shape[2] : 1;
  if (sounds.type() != ElementType::F32 || shape.size() < 2 || shape.size() > 3 || channels < 1 ||
      channels > INT16_MAX || shape[1] * channels > INT32_MAX / 2)
    return invalidArgument("sounds must be f32[batch, frames] or f32[batch, frames, channels], and "
                           "fit a WAV file, but are ",
                           sounds.tensorType().str());
  if (!(sampleRate > 0) || sampleRate > INT32_MAX)
    return invalidArgument("the sample rate must be positive, but is ", sampleRate);
  logs::Summary summary;
  int64_t size = shape[1] * channels;
  for (int64_t index = 0; index < std::min(limit, shape[0]); ++index) {
    logs::Summary::Audio &audio = *addItem(summary, tag, "audio", limit).mutable_audio();
    audio.set_sample_rate(static_cast<float>(sampleRate));
    audio.set_channels(channels);
    audio.set_frames(shape[1]);
    audio.set_content_type("audio/wav");
    audio.set_encoded(encodeWav(sounds.values<const float>().subspan(index * size, size), channels,
                                std::max(std::lrint(sampleRate), 1L)));
  }
  return serialize(summary);
}

Result<std::string> tensorSummary(const std::string &tag, const Tensor &value,
                                  const std::optional<std::string> &metadata) {
  logs::Summary summary;
  Entry &entry = *summary.add_values();
  entry.set_tag(tag);
  toWire(value, *entry.mutable_tensor());
  if (metadata) {
    entry.set_metadata(*metadata);
  } else if (value.type() == ElementType::String) {
    logs::Summary::Metadata forDashboard;
    forDashboard.mutable_plugin()->set_name("text");
    entry.set_metadata(forDashboard.SerializeAsString());
  }
  return serialize(summary);
}

} // namespace dtf
