#include "Decoders.h"

#include <csetjmp>
#include <cstdio>
#include <cstring>

#include <jpeglib.h>
// It needs the header above.
#include <jerror.h>

namespace dtf {
namespace {

class JpegDecoder {
public:
  explicit JpegDecoder(const ImageOptions &options) : options(options) {
    jpeg.err = jpeg_std_error(&errors);
    jpeg.client_data = this;
    errors.error_exit = onError;
    errors.emit_message = onMessage;
  }
  JpegDecoder(const JpegDecoder &) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&jpeg); }

  Result<Tensor> decode(std::string_view bytes) {
    if (options.channels == 4)
      return invalidArgument("a JPEG cannot be decoded to 4 channels");
    DTF_TRY(guarded([&] { readHeader(bytes); }));
    DTF_TRY(checkImageSize(jpeg.image_height, jpeg.image_width, jpeg.num_components));
    int64_t height = jpeg.output_height, width = jpeg.output_width;
    window = options.window.value_or(ImageOptions::Window{0, 0, height, width});
    if (window.top < 0 || window.left < 0 || window.height <= 0 || window.width <= 0 ||
        window.height > height - window.top || window.width > width - window.left)
      return invalidArgument("the window [", window.top, ", ", window.left, ", ", window.height,
                             ", ", window.width, "] is not within the image of ", height, " by ",
                             width, " pixels");
    DTF_ASSIGN(Tensor image,
               Tensor::allocate(ElementType::U8, {window.height, window.width,
                                                  std::min(jpeg.output_components, 3)}));
    row.resize(width * jpeg.output_components);
    DTF_TRY(guarded([&] { readPixels(image.values<uint8_t>().data()); }));
    return image;
  }

private:
  /// The library reports an error by jumping out of `work`, which must have nothing to destroy.
  template <typename Work>
  Status guarded(const Work &work) {
    if (setjmp(landing) != 0)
      return invalidArgument("the JPEG cannot be decoded: ", message.data());
    work();
    return {};
  }

  [[noreturn]] static void onError(j_common_ptr common) {
    auto &self = *static_cast<JpegDecoder *>(common->client_data);
    common->err->format_message(common, self.message.data());
    std::longjmp(self.landing, 1);
  }

  /// The library only warns when the data ends early, and goes on with grey.
  static void onMessage(j_common_ptr common, int level) {
    if (level < 0 && common->err->msg_code == JWRN_JPEG_EOF &&
        !static_cast<JpegDecoder *>(common->client_data)->options.recovers)
      onError(common);
  }

  void readHeader(std::string_view bytes) {
    jpeg_create_decompress(&jpeg);
    jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char *>(bytes.data()), bytes.size());
    jpeg_read_header(&jpeg, TRUE);
    bool hasInks = jpeg.jpeg_color_space == JCS_CMYK || jpeg.jpeg_color_space == JCS_YCCK;
    if ((options.channels > 0 ? options.channels : jpeg.num_components) == 1)
      jpeg.out_color_space = JCS_GRAYSCALE;
    else
      jpeg.out_color_space = hasInks ? JCS_CMYK : JCS_RGB;
    jpeg.scale_num = 1;
    jpeg.scale_denom = options.ratio;
    jpeg.dct_method = options.isAccurate ? JDCT_ISLOW : JDCT_IFAST;
    jpeg.do_fancy_upsampling = options.isBlocky ? FALSE : TRUE;
    jpeg_calc_output_dimensions(&jpeg);
  }

  void readPixels(uint8_t *to) {
    jpeg_start_decompress(&jpeg);
    // The library widens a window to the left, to the edge of a block.
    auto left = static_cast<JDIMENSION>(window.left), width = static_cast<JDIMENSION>(window.width);
    if (options.window) {
      jpeg_crop_scanline(&jpeg, &left, &width);
      jpeg_skip_scanlines(&jpeg, window.top);
    }
    const uint8_t *from = row.data() + ((window.left - left) * jpeg.output_components);
    int64_t rowBytes = window.width * std::min(jpeg.output_components, 3);
    for (int64_t y = 0; y < window.height; ++y, to += rowBytes) {
      uint8_t *line = row.data();
      jpeg_read_scanlines(&jpeg, &line, 1);
      if (jpeg.out_color_space == JCS_CMYK)
        inksToRgb(from, to);
      else
        std::memcpy(to, from, rowBytes);
    }
    if (jpeg.output_scanline == jpeg.output_height)
      jpeg_finish_decompress(&jpeg);
  }

  void inksToRgb(const uint8_t *from, uint8_t *to) const {
    // Adobe's programs store the light that each ink leaves, and others the ink.
    auto light = [&](uint8_t sample) { return jpeg.saw_Adobe_marker ? sample : 255 - sample; };
    for (int64_t x = 0; x < window.width; ++x, from += 4)
      for (int colour = 0; colour < 3; ++colour)
        *to++ = light(from[colour]) * light(from[3]) / 255;
  }

  const ImageOptions &options;
  ImageOptions::Window window{};
  jpeg_decompress_struct jpeg{};
  jpeg_error_mgr errors{};
  std::jmp_buf landing{};
  std::array<char, JMSG_LENGTH_MAX> message{};
  std::vector<uint8_t> row;
};

} // namespace

Result<Tensor> decodeJpeg(std::string_view bytes, const ImageOptions &options) {
  return JpegDecoder(options).decode(bytes);
}

} // namespace dtf
