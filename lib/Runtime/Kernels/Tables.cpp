#include "Shared.h"

namespace dtf {
namespace {

class Table : public SharedResource {
public:
  Table(std::string name, std::string declaration, Shape valueShape)
      : SharedResource(std::move(name), std::move(declaration)), valueShape(std::move(valueShape)) {
  }

  Status insert(const Tensor &keys, const Tensor &values, bool replaces) {
    DTF_TRY(checkValues(keys, values));
    // Copies, so that a value keeps neither its whole batch nor an arena alive.
    std::vector<Entry> added(keys.size());
    for (int64_t i = 0; i < keys.size(); ++i) {
      DTF_ASSIGN(added[i].key, copyOf(keys.reshaped({}, i)));
      DTF_ASSIGN(added[i].value, copyOf(values.reshaped(valueShape, i * product(valueShape))));
    }
    std::scoped_lock lock(mutex);
    if (replaces)
      clear();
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
    copyEntries(call.output(0), call.output(1));
    return {};
  }

  Result<std::vector<Tensor>> save() override {
    std::scoped_lock lock(mutex);
    if (entries.empty())
      return std::vector<Tensor>();
    DTF_ASSIGN(Tensor keys, Tensor::allocate(entries[0].key.type(), {size()}));
    DTF_ASSIGN(Tensor values, Tensor::allocate(entries[0].value.type(), stacked({size()})));
    copyEntries(keys, values);
    return std::vector{keys, values};
  }

  Status restore(std::span<const Tensor> tensors) override {
    return insert(tensors[0], tensors[1], /*replaces=*/true);
  }

private:
  struct Entry {
    Tensor key, value;
  };

  int64_t size() const override { return std::ssize(entries); }

  Report contents() const override {
    size_t each = entries.empty() ? 0 : entries[0].key.byteSize() + entries[0].value.byteSize();
    return {strCat("with ", size(), " keys"), entries.size() * each, !entries.empty()};
  }

  void clear() override {
    entries.clear();
    positions.clear();
  }

  void copyEntries(const Tensor &keys, const Tensor &values) const {
    for (int64_t i = 0; i < size(); ++i) {
      setRow(keys, i, entries[i].key);
      setRow(values, i, entries[i].value);
    }
  }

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

Result<KernelPointer> createInsert(const KernelSetup &setup) {
  return makeKernel(
      Effort::PerElement, [replaces = setup.integer("replaces") != 0](const Call &call) {
        return sharedInput<Table>(call).insert(call.input(1), call.input(2), replaces);
      });
}
Status lookup(const Call &call) { return sharedInput<Table>(call).lookup(call); }
Status list(const Call &call) { return sharedInput<Table>(call).list(call); }

} // namespace

Result<std::shared_ptr<Resource>> openTable(ResourceTable &table, const std::string &key,
                                            const std::string &declaration,
                                            const Shape &valueShape) {
  DTF_ASSIGN(std::shared_ptr<Resource> opened,
             openShared<Table>(table, key, declaration, valueShape));
  return opened;
}

void addTableKernels(KernelTable &table) {
  table["table"] = [](const KernelSetup &setup) {
    return declareShared<Table>(setup, "", setup.integers("shape"));
  };
  table["insert"] = createInsert;
  table["lookup"] = createSimple<Effort::PerElement, lookup>;
  table["entries"] = createSimple<Effort::PerElement, list>;
}

} // namespace dtf
