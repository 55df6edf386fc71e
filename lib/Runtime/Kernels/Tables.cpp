#include "Shared.h"

namespace dtf {
namespace {

class Table : public SharedResource {
public:
  Table(std::string name, std::string declaration, Shape valueShape)
      : SharedResource(std::move(name), std::move(declaration)), valueShape(std::move(valueShape)) {
  }

  Status insert(const Tensor &keys, const Tensor &values) {
    DTF_TRY(checkValues(keys, values));
    // Copies, so that a value keeps neither its whole batch nor an arena alive.
    std::vector<Entry> added(keys.size());
    for (int64_t i = 0; i < keys.size(); ++i) {
      DTF_ASSIGN(added[i].key, copyOf(keys.reshaped({}, i)));
      DTF_ASSIGN(added[i].value, copyOf(values.reshaped(valueShape, i * product(valueShape))));
    }
    std::scoped_lock lock(mutex);
    for (Entry &entry : added) {
      auto [position, isNew] =
          positions.try_emplace(std::string(bytesAt(entry.key, 0)), entries.size());
      (isNew ? entries.emplace_back() : entries[position->second]) = std::move(entry);
    }
    return {};
  }

  Status lookup(const Call &call) {
    const Tensor &keys = call.input(1);
    const Tensor &fallback = call.input(2);
    bool isShared = fallback.shape() == valueShape;
    if (!isShared)
      DTF_TRY(checkValues(keys, fallback));
    DTF_TRY(call.allocateOutput(0, stacked(keys.shape())));
    std::scoped_lock lock(mutex);
    for (int64_t i = 0; i < keys.size(); ++i) {
      std::string_view key = bytesAt(keys, i);
      auto found = positions.find(absl::string_view(key.data(), key.size()));
      setRow(call.output(0), i,
             found != positions.end()
                 ? entries[found->second].value
                 : fallback.reshaped(valueShape, isShared ? 0 : i * product(valueShape)));
    }
    return {};
  }

  Status list(const Call &call) {
    std::scoped_lock lock(mutex);
    DTF_TRY(call.allocateOutput(0, {size()}));
    DTF_TRY(call.allocateOutput(1, stacked({size()})));
    for (int64_t i = 0; i < size(); ++i) {
      setRow(call.output(0), i, entries[i].key);
      setRow(call.output(1), i, entries[i].value);
    }
    return {};
  }

private:
  struct Entry {
    Tensor key, value;
  };

  int64_t size() const override { return std::ssize(entries); }

  Shape stacked(Shape outer) const {
    outer.insert(outer.end(), valueShape.begin(), valueShape.end());
    return outer;
  }

  Status checkValues(const Tensor &keys, const Tensor &values) const {
    if (values.shape() == stacked(keys.shape()))
      return {};
    return invalidArgument("table '", name, "' needs values of shape ",
                           formatShape(stacked(keys.shape())), " for these keys, but has ",
                           formatShape(values.shape()));
  }

  static void setRow(const Tensor &rows, int64_t index, const Tensor &row) {
    copyElements(row.type(), rows.data() + (index * row.byteSize()), row.data(), row.size());
  }

  const Shape valueShape;
  std::vector<Entry> entries;
  absl::flat_hash_map<std::string, size_t> positions;
};

Status insert(const Call &call) {
  return sharedInput<Table>(call).insert(call.input(1), call.input(2));
}
Status lookup(const Call &call) { return sharedInput<Table>(call).lookup(call); }
Status list(const Call &call) { return sharedInput<Table>(call).list(call); }

} // namespace

void addTableKernels(KernelTable &table) {
  table["table"] = [](const KernelSetup &setup) {
    return declareShared<Table>(setup, "", setup.integers("shape"));
  };
  table["insert"] = createSimple<Effort::PerElement, insert>;
  table["lookup"] = createSimple<Effort::PerElement, lookup>;
  table["entries"] = createSimple<Effort::PerElement, list>;
}

} // namespace dtf
