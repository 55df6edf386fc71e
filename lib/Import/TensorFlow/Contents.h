// TensorFlow's lists, tensor arrays, stacks and optionals do not say what they hold: often not even
// its rank. The importer learns it from what is put in, anywhere in the graph.

#ifndef DTF_IMPORT_TENSORFLOW_CONTENTS_H
#define DTF_IMPORT_TENSORFLOW_CONTENTS_H

#include "dtf/Dialect/Expr.h"

#include <deque>

namespace dtf::import::tensorflow {

struct Contents {
  /// The most exact type of an item; null if nothing tells its rank.
  mlir::RankedTensorType itemType() const;

  /// What the graph promises of every item, and what all that were put in have in common.
  mlir::RankedTensorType declared, written;
  bool ranksDiffer = false;
  /// If items are shapes or axes, the elements that are the same in all of them.
  llvm::SmallVector<std::optional<int64_t>> known;
  /// An item may be zeros that nothing put there.
  bool hasBlanks = false;
  /// What the items hold, if they are lists or arrays themselves.
  Contents *inner = nullptr;
  /// TensorFlow reads an unset item as zeros only if it knows their shape. It may know more than
  /// `declared` says; and `shape`, if that is not null, is what it knows.
  bool mayKnowShape = false;
  mlir::Value shape;
  /// For an array: TensorFlow takes that shape from the first item written.
  bool learnsShape = false;
  /// For an optional, one for each node that may have filled it.
  llvm::SmallVector<Contents *, 0> forms;
  /// For one of those, or for a queue: each of the tensors that make an item.
  llvm::SmallVector<Contents *, 0> fields;
  /// For one of those, the side of a branch that its node is on.
  std::string side;
  /// For an array, the node that makes it.
  mlir::StringAttr home;
  /// An op has been typed by the above.
  bool wasRead = false;
  /// Set once it is one with another.
  Contents *leader = nullptr;
};

class ContentsTable {
public:
  /// The same for each turn of a loop that is written again.
  Contents &named(llvm::StringRef name);
  static Contents &current(Contents &contents);

  /// Notes an item, and what it holds itself, which may be null.
  void put(Contents &contents, Expr item, Contents *inner);
  /// For two lists that flow into one place. Either may be null.
  Contents *unite(Contents *first, Contents *second);
  void allowBlanks(Contents &contents);
  /// Notes that `contents` may hold whatever `other` does.
  void widen(Contents &contents, const Contents &other);

  /// Counts the changes to what had been read already. A loop is written until there are none.
  int revisions = 0;

private:
  llvm::StringMap<Contents> byName;
};

/// The type of all imported lists.
mlir::RankedTensorType listType(mlir::MLIRContext *context);

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_CONTENTS_H
