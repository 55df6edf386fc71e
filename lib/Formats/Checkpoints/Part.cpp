#include "dtf/Formats/Part.h"

#include <bit>

namespace dtf {

static bool fitsItsWhole(const Part &part) {
  if (!checkedProduct(part.whole) || part.starts.size() != part.whole.size())
    return false;
  Shape shape = part.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (part.starts[axis] < 0 || shape[axis] < 0 ||
        shape[axis] > part.whole[axis] - part.starts[axis])
      return false;
  return true;
}

Result<Part> Part::parse(std::string_view text) {
  constexpr int64_t invalid = -2;
  std::vector<std::string> words = strSplit(strTrim(text), ' ');
  Part part;
  for (size_t i = 0; i + 1 < words.size(); ++i)
    part.whole.push_back(parseInteger(words[i]).value_or(invalid));
  for (const std::string &range : strSplit(words.empty() ? "" : words.back(), ':')) {
    std::vector<std::string> numbers = strSplit(range, ',');
    auto number = [&](size_t index) {
      std::optional<int64_t> value =
          numbers.size() == 2 ? parseInteger(numbers[index]) : std::nullopt;
      return value >= 0 ? *value : invalid;
    };
    part.starts.push_back(range == "-" ? 0 : number(0));
    part.lengths.push_back(range == "-" ? kOpenDim : number(1));
  }
  if (!fitsItsWhole(part))
    return invalidArgument("'", text, "' is not a part of a tensor, such as '10 4 5,5:-'");
  return part;
}

Result<Part> Part::of(const logs::Slice &slice, const Shape &whole) {
  Part part{whole};
  for (const logs::Slice::Extent &extent : slice.extent()) {
    part.starts.push_back(extent.start());
    part.lengths.push_back(extent.has_length() ? extent.length() : kOpenDim);
  }
  if (!fitsItsWhole(part))
    return Status(StatusCode::DataLoss, "one of its slices lies outside it");
  return part;
}

Part Part::allOf(const Shape &whole) {
  return {whole, Shape(whole.size(), 0), Shape(whole.size(), kOpenDim)};
}

Shape Part::shape() const {
  Shape sizes = lengths;
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    if (sizes[axis] == kOpenDim)
      sizes[axis] = whole[axis];
  return sizes;
}

logs::Slice Part::slice() const {
  logs::Slice encoded;
  for (size_t axis = 0; axis < starts.size(); ++axis) {
    logs::Slice::Extent &extent = *encoded.add_extent();
    extent.set_start(starts[axis]);
    if (lengths[axis] != kOpenDim)
      extent.set_length(lengths[axis]);
  }
  return encoded;
}

// Keys are in an encoding whose bytes sort as its values do.

/// A count of bytes, and then those bytes from the highest.
static void appendUnsigned(std::string &key, uint64_t value) {
  int count = static_cast<int>(std::bit_width(value) + 7) / 8;
  key += static_cast<char>(count);
  while (count--)
    key += static_cast<char>(value >> (8 * count));
}

/// The two's complement in as few bytes as leave one leading bit for each, and those bits inverted.
static void appendSigned(std::string &key, int64_t value) {
  int count = (static_cast<int>(std::bit_width<uint64_t>(value < 0 ? ~value : value)) / 7) + 1;
  __int128 bits = value ^ (((__int128{1} << count) - 1) << (7 * count));
  while (count--)
    key += static_cast<char>(bits >> (8 * count));
}

std::string Part::keyFor(std::string_view name) const {
  std::string key;
  appendUnsigned(key, 0);
  for (char c : name) {
    key += c;
    if (c == '\0' || c == '\xff')
      key += static_cast<char>(~c);
  }
  key.append({'\0', '\1'});
  appendUnsigned(key, starts.size());
  for (size_t axis = 0; axis < starts.size(); ++axis) {
    appendSigned(key, starts[axis]);
    appendSigned(key, lengths[axis]);
  }
  return key;
}

static Part intersect(const Part &left, const Part &right) {
  Part both{left.whole};
  Shape leftShape = left.shape();
  Shape rightShape = right.shape();
  for (size_t axis = 0; axis < left.whole.size(); ++axis) {
    int64_t end =
        std::min(left.starts[axis] + leftShape[axis], right.starts[axis] + rightShape[axis]);
    both.starts.push_back(std::max(left.starts[axis], right.starts[axis]));
    both.lengths.push_back(std::max<int64_t>(end - both.starts.back(), 0));
  }
  return both;
}

int64_t overlapOf(const Part &left, const Part &right) {
  return product(intersect(left, right).lengths);
}

SharedRuns::SharedRuns(const Part &from, const Part &to)
    : from{from.whole, from.starts, from.shape()}, to{to.whole, to.starts, to.shape()},
      both(intersect(from, to)) {
  for (size_t axis = both.lengths.size(); axis-- > 0;) {
    length *= both.lengths[axis];
    if (both.lengths[axis] != this->from.lengths[axis] ||
        both.lengths[axis] != this->to.lengths[axis])
      break;
  }
  count = length == 0 ? 0 : product(both.lengths) / length;
}

int64_t SharedRuns::startIn(const Part &part, int64_t run) const {
  int64_t element = run * length;
  int64_t offset = 0;
  int64_t stride = 1;
  for (size_t axis = both.lengths.size(); axis-- > 0; element /= both.lengths[axis]) {
    offset += (both.starts[axis] - part.starts[axis] + (element % both.lengths[axis])) * stride;
    stride *= part.lengths[axis];
  }
  return offset;
}

void copyOverlap(const Tensor &from, const Part &fromPart, const Tensor &to, const Part &toPart) {
  SharedRuns runs(fromPart, toPart);
  size_t size = sizeOf(to.type());
  for (int64_t run = 0; run < runs.count; ++run)
    copyElements(to.type(), to.data() + (runs.startInTo(run) * size),
                 from.data() + (runs.startInFrom(run) * size), runs.length);
}

} // namespace dtf
