#ifndef DTF_RUNTIME_TRANSPORT_CERTIFICATES_H
#define DTF_RUNTIME_TRANSPORT_CERTIFICATES_H

#include "dtf/Support/Status.h"

namespace dtf {

/// Every member of a cluster has this name in its certificate, whatever its host is called. What
/// tells clusters apart is the authority that signed it.
constexpr const char *kCertifiedName = "dtf-cluster";

/// In PEM.
struct Certificates {
  std::string authority, own, key;
};

/// Checks that the three belong together and are valid now, since a failed handshake does not say
/// why.
Result<Certificates> readCertificates(const std::string &folder);

} // namespace dtf

#endif // DTF_RUNTIME_TRANSPORT_CERTIFICATES_H
