// The things that dtf-run does.

#ifndef DTF_DRIVER_RUN_MODES_H
#define DTF_DRIVER_RUN_MODES_H

#include "RunFlags.h"
#include "Signals.h"

namespace dtf {

Status runProgram(RunFlags &flags, StopSignals &signals);
Status serve(RunFlags &flags, StopSignals &signals);
Status administer(const RunFlags &flags);
Status calibrate(RunFlags &flags);
Status listDevices(const RunFlags &flags);

} // namespace dtf

#endif // DTF_DRIVER_RUN_MODES_H
