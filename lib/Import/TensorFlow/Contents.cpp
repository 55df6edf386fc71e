#include "Contents.h"

#include "../Common/ShapeArithmetic.h"
#include "Flow.h"

using namespace mlir;

namespace dtf::import::tensorflow {

RankedTensorType listType(MLIRContext *context) {
  return RankedTensorType::get({ShapedType::kDynamic}, BoxType::get(context, {}));
}

RankedTensorType Contents::itemType() const {
  if (!written || !declared || !mayBeEqual(written, declared))
    return ranksDiffer || !written ? declared : written;
  SmallVector<int64_t> shape;
  for (auto [first, second] : llvm::zip(written.getShape(), declared.getShape()))
    shape.push_back(ShapedType::isDynamic(first) ? second : first);
  return written.clone(shape);
}

Contents &ContentsTable::current(Contents &contents) {
  Contents *last = &contents;
  while (last->leader)
    last = last->leader;
  return *last;
}

Contents &ContentsTable::named(StringRef name) { return current(byName[name]); }

void ContentsTable::widen(Contents &contents, const Contents &other) {
  auto facts = [&] {
    return std::tuple(contents.itemType(), contents.known, contents.forms.size(),
                      contents.hasBlanks && !contents.forms.empty());
  };
  auto before = facts();
  contents.ranksDiffer |= other.ranksDiffer;
  contents.hasBlanks |= other.hasBlanks;
  if (!contents.written) {
    contents.written = other.written;
    contents.known = other.known;
  } else if (other.written) {
    if (Type common = commonType(contents.written, other.written))
      contents.written = cast<RankedTensorType>(common);
    else
      contents.ranksDiffer = true;
    if (contents.known.size() != other.known.size())
      contents.known.clear();
    for (auto [own, theirs] : llvm::zip(contents.known, other.known))
      own = own == theirs ? own : std::nullopt;
  }
  if (contents.hasBlanks || contents.ranksDiffer)
    contents.known.clear();
  for (Contents *form : other.forms)
    if (!llvm::is_contained(contents.forms, form))
      contents.forms.push_back(form);
  revisions += contents.wasRead && facts() != before;
  contents.inner = unite(contents.inner, other.inner);
}

void ContentsTable::allowBlanks(Contents &contents) {
  widen(current(contents), {.hasBlanks = true});
}

void ContentsTable::put(Contents &contents, Expr item, Contents *inner) {
  Contents one{.written = item.type(), .inner = inner};
  if (isShortIntegers(item))
    one.known = llvm::map_to_vector(scalarsOf(item), [](Expr x) { return splatIntegerOf(x); });
  widen(current(contents), one);
}

Contents *ContentsTable::unite(Contents *first, Contents *second) {
  if (!first || !second)
    return first ? first : second;
  Contents &kept = current(*first);
  Contents &merged = current(*second);
  if (&kept == &merged)
    return &kept;
  merged.leader = &kept;
  revisions += kept.wasRead || merged.wasRead;
  kept.wasRead |= merged.wasRead;
  kept.mayKnowShape |= merged.mayKnowShape || kept.declared != merged.declared;
  kept.shape = kept.shape == merged.shape ? kept.shape : Value();
  kept.learnsShape |= merged.learnsShape;
  if (kept.declared && merged.declared)
    kept.declared = cast_if_present<RankedTensorType>(commonType(kept.declared, merged.declared));
  else if (merged.declared ? !kept.written : merged.written != nullptr)
    // One side's promise does not bind what was put into the other.
    kept.declared = merged.declared;
  widen(kept, merged);
  return &kept;
}

} // namespace dtf::import::tensorflow
