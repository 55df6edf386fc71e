// An inference request, whichever protocol has brought it.

#ifndef DTF_SERVING_INFERENCE_H
#define DTF_SERVING_INFERENCE_H

#include "dtf/Formats/NumPy.h"

#include <variant>

namespace dtf::serving {

/// Each model has one version, whatever it has been reloaded from.
constexpr std::string_view kModelVersion = "1";
constexpr std::string_view kServerName = "dtf-serve", kPlatform = "dtf";
constexpr std::array<std::string_view, 2> kExtensions = {"binary_tensor_data", "sequence"};

constexpr size_t kMaxRank = 32;
/// Of a request's inputs, and of the outputs that it asks for.
constexpr size_t kMaxTensors = 4096;
/// Of a request's id, a sequence's id, and any name.
constexpr size_t kMaxNameBytes = 1024;

/// A parameter's value. Nothing stands for the kinds that no known parameter takes.
using Parameter = std::variant<std::monostate, bool, uint64_t, std::string_view>;

struct WantedOutput {
  /// Those that do not change the results are ignored.
  Status set(std::string_view parameter, const Parameter &value);

  std::string name;
  std::optional<bool> isBinary;
};

struct InferRequest {
  /// Those that it does not know are ignored, as the protocol asks.
  Status set(std::string_view parameter, const Parameter &value);
  bool wantsBinary(const std::string &output) const;

  std::string model, version, id;
  std::vector<NamedTensor> inputs;
  /// Empty for all.
  std::vector<WantedOutput> outputs;
  bool areOutputsBinary = false;
  /// Empty if it belongs to none.
  std::string sequence;
  bool startsSequence = false, endsSequence = false;
  /// Zero if it sets none.
  double timeoutSeconds = 0;
};

using Outputs = std::vector<NamedTensor>;

/// A client's text in a message: in quotes, cut short, and with only printable characters.
std::string inQuotes(std::string_view text);

Result<std::string> takeName(std::string_view text, std::string_view what);
/// Fails if a list that has `count` tensors may not get another.
Status checkRoomInList(size_t count, std::string_view what);
/// Fails for the extensions that would give a request another meaning.
Status checkSupported(std::string_view tensorParameter);

} // namespace dtf::serving

#endif // DTF_SERVING_INFERENCE_H
