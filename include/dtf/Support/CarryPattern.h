#ifndef DTF_SUPPORT_CARRYPATTERN_H
#define DTF_SUPPORT_CARRYPATTERN_H

#include "dtf/Support/Status.h"

namespace dtf {

/// Pairs a step's outputs with the next step's inputs, as in `present.*=past_key_values.*`.
struct CarryPattern {
  static Result<CarryPattern> parse(std::string_view text);

  /// The input that an output becomes; nothing if the pattern does not match it.
  std::optional<std::string> inputFor(std::string_view name) const;
  std::string str() const { return output + "=" + input; }

  std::string output, input;
};

} // namespace dtf

#endif // DTF_SUPPORT_CARRYPATTERN_H
