// Cutting strings into pieces, and putting pieces together.

#include "Strings.h"

#include <bitset>

namespace dtf {
namespace {

class Splitter {
public:
  Splitter(const instr::SplitStrings &how, std::string_view separator)
      : how(how), separator(separator) {
    for (char byte : how.anyOf ? separator : strings::kWhiteSpace)
      cuts.set(static_cast<uint8_t>(byte));
  }

  void forEachPiece(std::string_view text, const auto &visit) const {
    auto give = [&](std::string_view piece) {
      if (!piece.empty() || !how.skipsEmpty)
        visit(piece);
    };
    if (how.anyOf && text.empty())
      return;
    bool cutsAtSpace = !how.anyOf && separator.empty();
    for (int64_t left = how.limit.value_or(INT64_MAX); left > 0; --left) {
      if (cutsAtSpace)
        text = trimmed(text);
      if (cutsAtSpace && text.empty())
        return;
      auto [place, width] = nextCut(text);
      if (place >= text.size() && !cutsAtSpace)
        break;
      give(text.substr(0, place));
      text = cutsAtSpace ? trimmed(text.substr(place)) : text.substr(place + width);
    }
    give(text);
  }

private:
  /// Where the next separator begins, and its length.
  std::pair<size_t, size_t> nextCut(std::string_view text) const {
    if (how.anyOf && separator.empty())
      return {1, 0};
    if (!how.anyOf && !separator.empty())
      return {text.find(separator), separator.size()};
    return {std::ranges::find_if(text, [&](uint8_t byte) { return cuts[byte]; }) - text.begin(), 1};
  }

  std::string_view trimmed(std::string_view text) const {
    return {std::ranges::find_if(text, [&](uint8_t byte) { return !cuts[byte]; }), text.end()};
  }

  const instr::SplitStrings &how;
  std::string_view separator;
  std::bitset<256> cuts;
};

Status splitEach(const Call &call, const instr::SplitStrings &how) {
  std::span<TensorString> texts = call.input(0).values<TensorString>();
  Splitter splitter(how, strings::textInput(call, 1));
  int64_t total = 0, widest = 0;
  for (const TensorString &text : texts) {
    int64_t before = total;
    splitter.forEachPiece(text, [&](std::string_view) { ++total; });
    widest = std::max(widest, total - before);
  }
  DTF_TRY(strings::allocateSparseMatrix(call, total, std::ssize(texts), widest));
  int64_t *index = call.output(0).values<int64_t>().data();
  TensorString *value = call.output(1).values<TensorString>().data();
  for (int64_t row = 0; row < std::ssize(texts); ++row) {
    int64_t place = 0;
    splitter.forEachPiece(texts[row], [&](std::string_view piece) {
      *index++ = row;
      *index++ = place++;
      *value++ = piece;
    });
  }
  return {};
}

Status joinSegments(const Call &call, std::string_view separator) {
  const Tensor &input = call.input(0);
  std::span<int64_t> segments = call.input(1).values<int64_t>();
  int64_t count = call.input(2).integerAt(0), width = input.shape()[1];
  if (std::ssize(segments) != input.shape()[0])
    return invalidArgument("there are ", input.shape()[0], " rows, but ", segments.size(),
                           " segment numbers");
  DTF_TRY(call.allocateOutput(0, {count, width}));
  DTF_TRY(checkIndices(call.input(1), count));
  if (width == 0)
    return {};
  std::vector<bool> isBegun(count);
  const TensorString *part = input.values<TensorString>().data();
  for (int64_t segment : segments) {
    for (TensorString &joined :
         call.output(0).values<TensorString>().subspan(segment * width, width)) {
      if (isBegun[segment])
        joined += separator;
      joined += *part++;
    }
    isBegun[segment] = true;
  }
  return {};
}

/// The runs of one width in one row.
struct Runs {
  int64_t width, padding, count;
};

Status forEachRuns(const instr::Ngrams &how, int64_t numWords,
                   absl::FunctionRef<void(Runs)> visit) {
  bool hasAny = false;
  for (int64_t width : how.widths) {
    int64_t padding = how.padding < 0 ? width - 1 : std::min(how.padding, width - 1);
    if (int64_t count = numWords + (2 * padding) - width + 1; count > 0) {
      visit({width, padding, count});
      hasAny = true;
    }
  }
  if (hasAny || numWords == 0 || !how.keepsShort)
    return {};
  if (how.padding < 0)
    return invalidArgument("without widths, a short row cannot have the padding ", how.padding);
  visit({numWords + (2 * how.padding), how.padding, 1});
  return {};
}

/// `first` is negative in the left padding.
void writeNgram(const instr::Ngrams &how, std::span<const TensorString> words, int64_t first,
                int64_t width, TensorString &ngram) {
  // Padding that adds no bytes takes no time.
  bool isBlank = how.separator.empty();
  int64_t begin = isBlank && how.left.empty() ? std::max<int64_t>(first, 0) : first;
  int64_t end = first + width;
  if (isBlank && how.right.empty())
    end = std::min(end, std::ssize(words));
  for (int64_t i = begin; i < end; ++i) {
    if (i > first)
      ngram += how.separator;
    ngram += i < 0 ? how.left : i < std::ssize(words) ? std::string_view(words[i]) : how.right;
  }
}

Status makeNgrams(const Call &call, const instr::Ngrams &how) {
  std::span<TensorString> words = call.input(0).values<TensorString>();
  std::span<int64_t> splits = call.input(1).values<int64_t>();
  DTF_TRY(call.allocateOutput(1, {std::ssize(splits)}));
  std::span<int64_t> ends = call.output(1).values<int64_t>();
  std::ranges::fill(ends, 0);
  if (!splits.empty())
    DTF_TRY(strings::checkSplits(splits, std::ssize(words)));
  // As in TensorFlow, padding alone makes no n-grams if there are no words at all.
  if (splits.empty() || words.empty())
    return call.allocateOutput(0, {0});

  double leastBytes = 0;
  auto perWord =
      static_cast<double>(how.separator.size() + std::min(how.left.size(), how.right.size()));
  for (size_t row = 1; row < splits.size(); ++row) {
    int64_t numWords = splits[row] - splits[row - 1];
    ends[row] = ends[row - 1];
    DTF_TRY(forEachRuns(how, numWords, [&](Runs runs) {
      ends[row] += runs.count;
      leastBytes += static_cast<double>(runs.count) * perWord *
                    static_cast<double>(std::max<int64_t>(runs.width - numWords - 1, 0));
    }));
  }
  if (leastBytes > 0)
    DTF_TRY(checkMemoryFor(static_cast<uint64_t>(std::min(leastBytes, 0x1p62))));
  DTF_TRY(call.allocateOutput(0, {ends.back()}));
  TensorString *ngram = call.output(0).values<TensorString>().data();
  for (size_t row = 1; row < splits.size(); ++row) {
    auto own = words.subspan(splits[row - 1], splits[row] - splits[row - 1]);
    DTF_TRY(forEachRuns(how, std::ssize(own), [&](Runs runs) {
      for (int64_t i = 0; i < runs.count; ++i)
        writeNgram(how, own, i - runs.padding, runs.width, *ngram++);
    }));
  }
  return {};
}

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &, const instr::SplitStrings &attributes) {
  return makeKernel(Effort::PerElement,
                    [attributes](const Call &call) { return splitEach(call, attributes); });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::JoinSegments &attributes) {
  return makeKernel(Effort::PerElement, [separator = attributes.separator](const Call &call) {
    return joinSegments(call, separator);
  });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Ngrams &attributes) {
  instr::Ngrams how = attributes;
  how.padding = std::min<int64_t>(how.padding, INT32_MAX);
  return makeKernel(Effort::PerElement, [how](const Call &call) { return makeNgrams(call, how); });
}

} // namespace dtf
