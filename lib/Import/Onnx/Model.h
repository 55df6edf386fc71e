#ifndef DTF_IMPORT_ONNX_MODEL_H
#define DTF_IMPORT_ONNX_MODEL_H

#include "../Common/WireReader.h"

#include "dtf/onnx.pb.h"

#include <map>

namespace dtf::import::onnx {

using Opsets = google::protobuf::RepeatedPtrField<ox::Opset>;
using Nodes = google::protobuf::RepeatedPtrField<ox::Node>;

constexpr int64_t kOldestOpset = 7, kNewestOpset = 29;

/// The version of the standard's own ops; zero if there is none.
int64_t standardVersionIn(const Opsets &opsets);
/// As in `Conv`, or for an op outside the standard, `com.microsoft.Gelu`.
std::string qualifiedOpOf(const ox::Node &node);
/// What errors, rules and the placement log call a node.
std::string nameOf(const ox::Node &node);

/// A parsed file, whose large tensors have stayed there.
class Model {
public:
  /// Whether the file begins as a model does, or is named as one.
  static bool isMeantBy(const SourceFile &source);
  /// `source` must outlive it.
  static Result<std::unique_ptr<Model>> parse(const SourceFile &source);
  explicit Model(const SourceFile &source);

  /// Fails for a version whose ops may mean something else.
  Status checkOpsets() const;
  /// Null unless the node calls one of the model's own.
  const ox::Function *functionFor(const ox::Node &node) const;

  const SourceFile &source;
  const WireReader reader;
  ox::Model proto;

private:
  /// By domain, name and overload.
  std::map<std::array<std::string_view, 3>, const ox::Function *> functions;
};

} // namespace dtf::import::onnx

#endif // DTF_IMPORT_ONNX_MODEL_H
