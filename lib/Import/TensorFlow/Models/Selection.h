#ifndef DTF_IMPORT_TENSORFLOW_MODELS_SELECTION_H
#define DTF_IMPORT_TENSORFLOW_MODELS_SELECTION_H

#include "Model.h"

#include "dtf/Import/Request.h"

namespace dtf::import::tensorflow {

/// What becomes one entry. Its feeds and fetches have the user's names, and the graph's.
struct Selection {
  struct Port {
    std::string name, tensor;
    /// For a feed: what settles a rank that the graph leaves open.
    std::optional<Shape> shape;
  };

  std::string name;
  std::vector<Port> feeds, fetches;
  std::vector<std::string> targets;
  /// Its job restores and saves all of the model's state.
  bool isSupervised = false;
};

/// The model's signatures by name, without those that TensorFlow keeps for itself.
std::map<std::string, const tf::SignatureDef *> signaturesOf(const Model &model);

/// The entry that was asked for, and then those that initialize its state or work beside it.
Result<std::vector<Selection>> selectEntries(const Model &model, const ImportRequest &request);

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_MODELS_SELECTION_H
