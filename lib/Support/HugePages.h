#ifndef DTF_SUPPORT_HUGEPAGES_H
#define DTF_SUPPORT_HUGEPAGES_H

#include <cstddef>

namespace dtf {

constexpr size_t kHugePage = size_t{2} << 20;

/// Memory for weights. Blocks lie side by side, so that small ones share huge pages too: a step
/// reads all of them, which with small pages costs a tenth more time. Null if there is none.
void *mapSideBySide(size_t bytes);
void unmapBlock(void *block, size_t bytes);

} // namespace dtf

#endif // DTF_SUPPORT_HUGEPAGES_H
