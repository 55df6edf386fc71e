#ifndef DTF_TRAINING_WHOLEVARIABLE_H
#define DTF_TRAINING_WHOLEVARIABLE_H

#include "dtf/Training/StateClient.h"

namespace dtf {

/// A variable as its program declared it, before the compiler may have split it.
class WholeVariable {
public:
  /// Those that the entry uses, apart from dtf's own.
  static Result<std::vector<WholeVariable>> allOf(const proto::Entry &entry);

  Result<Tensor> read(const StateClient &client) const;
  Status assign(const StateClient &client, const Tensor &value) const;

  std::string name;
  TensorType type;
  /// Its task. If it is split, each part's task and range.
  std::string home;

private:
  std::vector<proto::State> parts;
};

} // namespace dtf

#endif // DTF_TRAINING_WHOLEVARIABLE_H
