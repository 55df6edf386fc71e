#include "Lookahead.h"

#include "Frame.h"

#include <algorithm>

namespace dtf {

Lookahead &Lookahead::ofThisThread() {
  static thread_local Lookahead lookahead;
  return lookahead;
}

void Lookahead::aimAfter(const Call &send) {
  // What one core reads in about 100 µs, and a small part of any last-level cache.
  constexpr size_t mostBytes = 4 << 20;
  const Frame &frame = *send.frame;
  const Block &block = frame.block;
  auto next = std::ranges::upper_bound(block.weights, send.instruction - block.instructions.data(),
                                       {}, &Block::Weights::reader);
  spans.clear();
  for (size_t room = mostBytes;
       room > 0 && next != block.weights.end() && spans.size() < kMostSpans; ++next) {
    spans.push_back(frame.slots[next->slot].bytes().substr(0, room));
    room -= spans.back().size();
  }
  std::ranges::reverse(spans);
}

void Lookahead::fetchSome() {
  constexpr size_t pieceBytes = 64 << 10, line = 64;
  if (spans.empty())
    return;
  std::string_view piece = spans.back().substr(0, pieceBytes);
  for (size_t at = 0; at < piece.size(); at += line)
    __builtin_prefetch(piece.data() + at, 0, 2);
  spans.back().remove_prefix(piece.size());
  if (spans.back().empty())
    spans.pop_back();
}

} // namespace dtf
