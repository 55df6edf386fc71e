#ifndef DTF_SERVING_GRPCMETHODS_H
#define DTF_SERVING_GRPCMETHODS_H

#include "Service.h"

namespace dtf::serving {

/// Answers a method of the protocol, or gRPC's health check. It does not block.
void serveGrpc(Service &service, ForeignCall call);

} // namespace dtf::serving

#endif // DTF_SERVING_GRPCMETHODS_H
