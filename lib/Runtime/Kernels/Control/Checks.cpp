// Instructions that look at values for the user's sake.

#include "../Kernels.h"

#include "dtf/Formats/TensorText.h"

#include <algorithm>
#include <cstdio>

namespace dtf {

/// The message, and then the inputs from `first` on.
static std::string describe(const std::string &message, const Call &call, size_t first) {
  std::vector<std::string> parts;
  if (!message.empty())
    parts.push_back(message);
  for (size_t i = first; i < call.numInputs(); ++i)
    parts.push_back(formatTensor(call.input(i), 100));
  return strJoin(parts, " ");
}

static Result<KernelPointer> createPrint(const KernelSetup &setup) {
  return makeKernel(Effort::Constant, [message = setup.string("message")](const Call &call) {
    std::string line = describe(message, call, 0) + "\n";
    std::fwrite(line.data(), 1, line.size(), stderr);
    return Status();
  });
}

static Result<KernelPointer> createAssert(const KernelSetup &setup) {
  return makeKernel(Effort::PerElement, [message = setup.string("message")](const Call &call) {
    if (std::ranges::all_of(call.input(0).values<bool>(), std::identity()))
      return Status();
    return invalidArgument(describe(message, call, 1));
  });
}

void addCheckKernels(KernelTable &table) {
  table["print"] = createPrint;
  table["assert"] = createAssert;
}

} // namespace dtf
