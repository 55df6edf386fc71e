#include "HashTable.h"
#include "Shared.h"

#include "dtf/Support/OutOfMemory.h"

namespace dtf {
namespace {

class Table : public SharedResource {
public:
  Table(std::string name, std::string declaration, Shape valueShape)
      : SharedResource(std::move(name), std::move(declaration)), valueShape(std::move(valueShape)),
        entries(this->valueShape) {}

  Status insert(const Tensor &keys, const Tensor &values, bool replaces) {
    DTF_TRY(checkValues(keys, values));
    if (!replaces) {
      std::scoped_lock lock(mutex);
      return entries.insert(keys, values).within("table '", name, "'");
    }
    TableEntries fresh(valueShape);
    DTF_TRY(fresh.insert(keys, values).within("table '", name, "'"));
    std::scoped_lock lock(mutex);
    std::swap(entries, fresh);
    return {};
  }

  Status lookup(const Call &call) {
    const Tensor &keys = call.input(1);
    const Tensor &fallback = call.input(2);
    if (fallback.shape() != valueShape)
      DTF_TRY(checkValues(keys, fallback));
    DTF_TRY(call.allocateOutput(0, stacked(keys.shape())));
    std::scoped_lock lock(mutex);
    return entries.lookup(keys, fallback, call.output(0));
  }

  Status list(const Call &call) {
    std::scoped_lock lock(mutex);
    DTF_TRY(call.allocateOutput(0, {size()}));
    DTF_TRY(call.allocateOutput(1, stacked({size()})));
    for (int i = 0; i < 2 && size() > 0; ++i) {
      DTF_ASSIGN(Tensor column, i == 0 ? entries.keys() : entries.values());
      copyElements(column.type(), call.output(i).data(), column.data(), column.size());
    }
    return {};
  }

  Result<std::vector<Tensor>> save() override {
    std::scoped_lock lock(mutex);
    if (size() == 0)
      return std::vector<Tensor>();
    DTF_ASSIGN(Tensor keys, entries.keys());
    return std::vector{keys, entries.values()};
  }

  Status restore(std::span<const Tensor> tensors) override {
    return orOutOfMemory([&] { return insert(tensors[0], tensors[1], /*replaces=*/true); });
  }

private:
  int64_t size() const override { return entries.size(); }

  Report contents() const override {
    return {strCat("with ", size(), " keys"), entries.byteSize(), size() > 0};
  }

  void clear() override { entries = TableEntries(valueShape); }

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

  const Shape valueShape;
  TableEntries entries;
};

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

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::Table &attributes) {
  return declareShared<Table>(setup, attributes, attributes.type, attributes.shape);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Insert &attributes) {
  return makeKernel(Effort::PerElement, [replaces = attributes.replaces](const Call &call) {
    return sharedInput<Table>(call).insert(call.input(1), call.input(2), replaces);
  });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Lookup &) {
  return makeKernel(Effort::PerElement, lookup);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::Entries &) {
  return makeKernel(Effort::PerElement, list);
}

} // namespace dtf
