// From the strings of a tensor to other tensors. Each function is the op of its name.

#ifndef DTF_FORMATS_PARSING_H
#define DTF_FORMATS_PARSING_H

#include "dtf/Formats/Records.h"

namespace dtf {

/// Writes the rows from `begin` to `end` into `results`, which have the shape of `rows`. `defaults`
/// and `columns` are as for `parseCsvRow`, but there may be no defaults at all.
Status parseCsv(const Tensor &rows, int64_t begin, int64_t end, const CsvSyntax &syntax,
                std::span<const Tensor> defaults, std::span<const int64_t> columns,
                std::span<const Tensor> results);

Result<Tensor> parseNumbers(const Tensor &texts, ElementType element);
Result<Tensor> decodeRaw(const Tensor &strings, ElementType element, std::optional<int64_t> length,
                         bool isBigEndian);
Result<Tensor> parseTensorProto(std::string_view bytes, ElementType element);

struct ImageOptions {
  /// U8, U16 or F32.
  ElementType element = ElementType::U8;
  /// Zero for those of the file.
  int channels = 0;
  int ratio = 1;
  bool isAccurate = false, isBlocky = false, recovers = false;
  struct Window {
    int64_t top, left, height, width;
  };
  std::optional<Window> window;
};

Result<Tensor> decodeImage(std::string_view bytes, const ImageOptions &options);

} // namespace dtf

#endif // DTF_FORMATS_PARSING_H
