#ifndef DTF_TARGET_LINKER_H
#define DTF_TARGET_LINKER_H

#include "dtf/Support/Status.h"

#include <string>
#include <string_view>

namespace dtf {

/// Makes a shared object of one object file, with lld in this process.
Result<std::string> linkSharedObject(std::string_view object);

} // namespace dtf

#endif // DTF_TARGET_LINKER_H
