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

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Print &attributes) {
  return makeKernel(Effort::Constant, [message = attributes.message](const Call &call) {
    std::string line = describe(message, call, 0) + "\n";
    std::fwrite(line.data(), 1, line.size(), stderr);
    return Status();
  });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Assert &attributes) {
  return makeKernel(Effort::PerElement, [message = attributes.message](const Call &call) {
    if (std::ranges::all_of(call.input(0).values<bool>(), std::identity()))
      return Status();
    return invalidArgument(describe(message, call, 1));
  });
}

} // namespace dtf
