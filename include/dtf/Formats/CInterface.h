// Between the C libraries' values and ours.

#ifndef DTF_FORMATS_CINTERFACE_H
#define DTF_FORMATS_CINTERFACE_H

#include "dtf-c/Base.h"
#include "dtf/Support/Files.h"
#include "dtf/Support/OutOfMemory.h"
#include "dtf/Support/Tensor.h"

#include <vector>

namespace dtf {

/// Checks the view, and copies it.
Result<Tensor> copyFromC(const dtf_tensor &view);

/// `strings` holds the elements of the view, if they are strings.
dtf_tensor viewForC(const Tensor &tensor, std::vector<dtf_string> &strings);
dtf_tensor viewForC(const TensorType &type);

/// Runs the body of a C function, whose caller must see no exception. Returns the failure's code,
/// and leaves its message in `error`.
template <typename Work>
int runForC(std::string &error, Work &&work) {
  Status status;
  try {
    status = orOutOfMemory([&]() -> Status { return work(); });
  } catch (const std::exception &thrown) {
    status = Status(StatusCode::Internal, thrown.what());
  }
  error = status.message();
  return static_cast<int>(status.code());
}

/// A new handle, or null.
template <typename Handle, typename... Arguments>
Handle *createForC(Arguments &&...arguments) {
  reserveStandardStreams();
  try {
    return new Handle(std::forward<Arguments>(arguments)...);
  } catch (const std::bad_alloc &) {
    return nullptr;
  }
}

} // namespace dtf

#endif // DTF_FORMATS_CINTERFACE_H
