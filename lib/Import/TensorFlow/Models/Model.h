#ifndef DTF_IMPORT_TENSORFLOW_MODELS_MODEL_H
#define DTF_IMPORT_TENSORFLOW_MODELS_MODEL_H

#include "../../Common/LargeConstants.h"
#include "../Graph.h"

#include "dtf/tensorflow_models.pb.h"

namespace dtf::import::tensorflow {

/// Whether a text begins with a field of one of the three containers.
bool isTextModel(const SourceFile &source);

/// A graph, with whatever its file says about it.
class Model {
public:
  enum class Container : uint8_t { GraphDef, MetaGraphDef, SavedModel };

  /// Takes any of the three, binary or text. `source` must outlive the model.
  static Result<std::unique_ptr<Model>> parse(const SourceFile &source);
  explicit Model(const SourceFile &source)
      : source(source), wire(source, bulkFields()), constants(source) {}

  const tf::GraphDef &def() const { return meta.graph_def(); }
  /// The nodes or tensors that a collection lists.
  std::vector<std::string> nodesIn(const std::string &collection) const;
  template <typename Message>
  std::vector<Message> messagesIn(const std::string &collection) const {
    std::vector<Message> messages;
    if (auto found = meta.collection_def().find(collection); found != meta.collection_def().end())
      for (const std::string &bytes : found->second.bytes_list().value())
        if (Message message; message.ParseFromString(bytes))
          messages.push_back(message);
    return messages;
  }

  const SourceFile &source;
  /// It finds the large tensors, for which `meta` has only stand-ins.
  const WireReader wire;
  mutable LargeConstants constants;
  Container container = Container::GraphDef;
  tf::MetaGraphDef meta;
  std::unique_ptr<Graph> graph;
  /// The prefix of a SavedModel's variables.
  std::string checkpoint;
};

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_MODELS_MODEL_H
