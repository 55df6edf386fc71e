#ifndef DTF_IMPORT_TENSORFLOW_MODELS_MODEL_H
#define DTF_IMPORT_TENSORFLOW_MODELS_MODEL_H

#include "../Graph.h"

#include "dtf/tensorflow_models.pb.h"

namespace dtf::import {

/// A graph, with whatever its file says about it.
class Model {
public:
  enum class Container : uint8_t { GraphDef, MetaGraphDef, SavedModel };

  /// Takes any of the three, binary or text. A SavedModel's other files are found from `path`.
  static Result<std::unique_ptr<Model>> parse(std::string_view contents, const std::string &path);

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

  Container container = Container::GraphDef;
  tf::MetaGraphDef meta;
  std::unique_ptr<Graph> graph;
  /// The prefix of a SavedModel's variables.
  std::string checkpoint;
};

} // namespace dtf::import

#endif // DTF_IMPORT_TENSORFLOW_MODELS_MODEL_H
