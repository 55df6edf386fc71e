#ifndef DTF_COMPAT_SCRIPT_CALLBACKS_H
#define DTF_COMPAT_SCRIPT_CALLBACKS_H

#include "dtf/Runtime/Callbacks.h"

namespace dtf::script {

/// Runs functions in the script at the other end of `channel`, which must outlive it. Each line has
/// a thread there, so a function may wait for another. Here one thread serves them all.
std::unique_ptr<CallbackHost> createCallbackHost(int channel);

} // namespace dtf::script

#endif // DTF_COMPAT_SCRIPT_CALLBACKS_H
