#ifndef DTF_FORMATS_IMAGES_DECODERS_H
#define DTF_FORMATS_IMAGES_DECODERS_H

#include "dtf/Formats/Parsing.h"

namespace dtf {

/// Gives bytes, whatever the options ask for.
Result<Tensor> decodeJpeg(std::string_view bytes, const ImageOptions &options);
/// Gives 16 bits only if the file has them, and the options ask for more than bytes.
Result<Tensor> decodePng(std::string_view bytes, const ImageOptions &options);

/// A few bytes of header can claim any size. This refuses what TensorFlow does, and what does not
/// fit in memory.
Status checkImageSize(int64_t height, int64_t width, int64_t channels);

} // namespace dtf

#endif // DTF_FORMATS_IMAGES_DECODERS_H
