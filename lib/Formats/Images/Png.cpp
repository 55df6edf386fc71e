#include "Decoders.h"

#include <png.h>

#include <cstdio>

namespace dtf {
namespace {

class PngDecoder {
public:
  PngDecoder(std::string_view bytes, const ImageOptions &options)
      : rest(bytes), options(options),
        png(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, onError,
                                   [](png_structp, png_const_charp) {})),
        info(png_create_info_struct(png)) {}
  PngDecoder(const PngDecoder &) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png, &info, nullptr); }

  Result<Tensor> decode() {
    if (!info)
      return Status(StatusCode::ResourceExhausted, "out of memory: cannot decode a PNG");
    DTF_TRY(guarded([&] { readHeader(); }));
    int64_t height = png_get_image_height(png, info), width = png_get_image_width(png, info);
    int64_t channels = png_get_channels(png, info);
    DTF_TRY(checkImageSize(height, width, channels));
    DTF_ASSIGN(Tensor image, Tensor::allocate(png_get_bit_depth(png, info) > 8 ? ElementType::U16
                                                                               : ElementType::U8,
                                              {height, width, channels}));
    DTF_TRY(guarded([&] {
      auto *pixels = reinterpret_cast<png_bytep>(image.data());
      for (int pass = 0; pass < numPasses; ++pass)
        for (int64_t y = 0; y < height; ++y)
          png_read_row(png, pixels + (y * (image.byteSize() / height)), nullptr);
      png_read_end(png, nullptr);
    }));
    return image;
  }

private:
  /// The library reports an error by jumping out of `work`, which must have nothing to destroy.
  template <typename Work>
  Status guarded(const Work &work) {
    if (setjmp(png_jmpbuf(png)) != 0)
      return invalidArgument("the PNG cannot be decoded: ", message.data());
    work();
    return {};
  }

  [[noreturn]] static void onError(png_structp png, png_const_charp text) {
    auto &message = static_cast<PngDecoder *>(png_get_error_ptr(png))->message;
    std::snprintf(message.data(), message.size(), "%s", text);
    png_longjmp(png, 1);
  }

  static void onRead(png_structp png, png_bytep to, size_t count) {
    std::string_view &rest = static_cast<PngDecoder *>(png_get_io_ptr(png))->rest;
    if (rest.size() < count)
      png_error(png, "it is truncated");
    rest.remove_prefix(rest.copy(reinterpret_cast<char *>(to), count));
  }

  /// Asks for the conversions that give TensorFlow's pixels.
  void readHeader() {
    png_set_read_fn(png, this, onRead);
    png_read_info(png, info);
    int type = png_get_color_type(png, info), depth = png_get_bit_depth(png, info);
    bool hasPalette = type == PNG_COLOR_TYPE_PALETTE;
    bool hasColour = (type & PNG_COLOR_MASK_COLOR) != 0;
    bool hasAlpha = (type & PNG_COLOR_MASK_ALPHA) != 0;
    bool hasClearColours = png_get_valid(png, info, PNG_INFO_tRNS) != 0;
    int channels = options.channels;
    if (channels == 0)
      channels = hasPalette ? 3 + (hasClearColours ? 1 : 0) : png_get_channels(png, info);

    if (channels % 2 == 1)
      png_set_strip_alpha(png);
    else if (!hasAlpha && hasClearColours)
      png_set_tRNS_to_alpha(png);
    else if (!hasAlpha)
      png_set_add_alpha(png, (1U << depth) - 1, PNG_FILLER_AFTER);
    if (hasPalette)
      png_set_palette_to_rgb(png);
    else if (depth < 8)
      png_set_expand_gray_1_2_4_to_8(png);
    if (depth > 8)
      options.element == ElementType::U8 ? png_set_strip_16(png) : png_set_swap(png);
    if (hasColour && channels < 3)
      png_set_rgb_to_gray(png, PNG_ERROR_ACTION_NONE, /*red=*/0.299, /*green=*/0.587);
    else if (!hasColour && channels >= 3)
      png_set_gray_to_rgb(png);
    numPasses = png_set_interlace_handling(png);
    png_read_update_info(png, info);
  }

  std::string_view rest;
  const ImageOptions &options;
  std::array<char, 200> message{};
  png_structp png;
  png_infop info;
  int numPasses = 1;
};

} // namespace

Result<Tensor> decodePng(std::string_view bytes, const ImageOptions &options) {
  return PngDecoder(bytes, options).decode();
}

} // namespace dtf
