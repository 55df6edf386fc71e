// Staging areas. They also keep the sparse tensors whose keys go through a batching queue.

#include "../State/Shared.h"

#include <list>

namespace dtf {
namespace {

struct AreaSettings {
  size_t capacity;
  uint64_t maxBytes;
  bool isKeyed;
};

uint64_t bytesIn(const Values &item) {
  uint64_t bytes = 0;
  for (const Tensor &field : item) {
    if (field.type() == ElementType::String)
      for (const TensorString &text : field.values<TensorString>())
        bytes += text.size();
    bytes += field.type() == ElementType::None ? 0 : field.byteSize();
  }
  return bytes;
}

bool isSet(const Tensor &field) { return field.type() != ElementType::None; }

/// A field that has not been put in yet, or has been taken out, is of type `None`.
class StagingArea : public SharedResource {
public:
  struct Put {
    Call call;
    std::optional<int64_t> key;
    Values item;
  };
  struct Take {
    Call call;
    std::optional<int64_t> key;
    const instr::Unstage *how;
  };

  StagingArea(std::string name, std::string declaration, const AreaSettings &settings)
      : SharedResource(std::move(name), std::move(declaration)), settings(settings) {}

  Status put(Put request) {
    if (request.key.has_value() != settings.isKeyed)
      return invalidArgument("'", name, request.key ? "' takes no key" : "' needs a key");
    if (uint64_t own = bytesIn(request.item); own > settings.maxBytes)
      return Status(StatusCode::ResourceExhausted, "an item of ", own, " bytes can never fit in '",
                    name, "', whose limit is ", settings.maxBytes);
    std::scoped_lock lock(mutex);
    puts.push_back(std::move(request));
    return {};
  }

  Status take(const Take &request) {
    if (!settings.isKeyed && request.key.value_or(0) < 0)
      return invalidArgument("'", name, "' has no position ", *request.key);
    std::scoped_lock lock(mutex);
    takes.push_back(request);
    return {};
  }

  /// These two neither wait nor heed the limits.
  int64_t keep(Values item) {
    std::scoped_lock lock(mutex);
    bytes += bytesIn(item);
    complete.emplace(nextKey, std::move(item));
    return nextKey++;
  }

  Result<Values> release(int64_t key) {
    std::scoped_lock lock(mutex);
    auto entry = complete.extract(key);
    if (!entry)
      return invalidArgument("'", name, "' has nothing under the key ", key);
    bytes -= bytesIn(entry.mapped());
    return std::move(entry.mapped());
  }

  std::array<size_t, 2> completeAndNot() {
    std::scoped_lock lock(mutex);
    return {complete.size(), incomplete.size()};
  }

private:
  int64_t size() const override { return std::ssize(complete); }
  Report contents() const override { return {strCat("with ", size(), " items"), bytes}; }

  void listWaiters(std::vector<Call> &calls) const override {
    for (const Put &waiter : puts)
      calls.push_back(waiter.call);
    for (const Take &waiter : takes)
      calls.push_back(waiter.call);
  }

  void clear() override {
    complete.clear();
    incomplete.clear();
    bytes = 0;
  }

  void progress(Outcomes &outcomes) override {
    auto ends = [&](auto &waiter) {
      std::optional<Status> outcome = waiter.call.step().hasFailed() ? Status() : attempt(waiter);
      if (outcome)
        outcomes.emplace_back(waiter.call, *outcome);
      return outcome.has_value();
    };
    while (puts.remove_if(ends) + takes.remove_if(ends) > 0) {
    }
  }

  /// Both give nothing if the call must wait.
  std::optional<Status> attempt(const Put &request) {
    uint64_t own = bytesIn(request.item);
    int64_t key = request.key.value_or(nextKey);
    Values item = request.item;
    auto earlier = std::ranges::all_of(item, isSet) ? incomplete.end() : incomplete.find(key);
    for (size_t i = 0; earlier != incomplete.end() && i < item.size(); ++i) {
      if (earlier->second.size() != item.size() || (isSet(item[i]) && isSet(earlier->second[i])))
        return invalidArgument("field ", i, " of the key ", key, " is in '", name, "' already");
      item[i] = isSet(item[i]) ? item[i] : earlier->second[i];
    }
    bool isComplete = std::ranges::all_of(item, isSet);
    if (bytes + own > settings.maxBytes || (isComplete && complete.size() >= settings.capacity))
      return std::nullopt;
    if (earlier != incomplete.end())
      incomplete.erase(earlier);
    bytes += own;
    // As in TensorFlow, the first item of a key stays.
    if (!(isComplete ? complete : incomplete).try_emplace(key, item).second)
      bytes -= bytesIn(item);
    nextKey += request.key ? 0 : 1;
    return Status();
  }

  std::optional<Status> attempt(const Take &request) {
    auto entry = complete.begin();
    if (request.key && settings.isKeyed)
      entry = complete.find(*request.key);
    else if (request.key)
      std::advance(entry, std::min(*request.key, size()));
    if (entry == complete.end())
      return std::nullopt;
    Status status = deliver(request, entry->first, entry->second);
    if (std::ranges::none_of(entry->second, isSet))
      complete.erase(entry);
    return status;
  }

  Status deliver(const Take &request, int64_t key, Values &item) {
    const Call &call = request.call;
    const Shape &fields = request.how->fields;
    size_t count = call.numOutputs() - 1;
    if (fields.empty() && count != item.size())
      return invalidArgument("the item has ", item.size(), " tensors, but ", count,
                             " were expected");
    auto fieldOf = [&](size_t i) { return fields.empty() ? i : static_cast<size_t>(fields[i]); };
    for (size_t i = 0; i < count; ++i) {
      if (fieldOf(i) >= item.size() || !isSet(item[fieldOf(i)]))
        return invalidArgument("field ", fieldOf(i), " of the key ", key, " is not in '", name,
                               "', or has been taken already");
      const Tensor &value = item[fieldOf(i)];
      const TensorType &type = call.outputType(i + 1);
      if (value.type() != type.element || !type.admits(value.shape()))
        return invalidArgument("field ", fieldOf(i), " is ", value.tensorType().str(), ", but ",
                               type.str(), " was expected");
    }
    DTF_TRY(call.allocateOutput(0, {}));
    call.output(0).values<int64_t>()[0] = key;
    bytes -= bytesIn(item);
    for (size_t i = 0; i < count; ++i)
      call.output(i + 1) =
          request.how->peeks ? item[fieldOf(i)] : std::exchange(item[fieldOf(i)], {});
    bytes += bytesIn(item);
    return {};
  }

  const AreaSettings settings;
  std::map<int64_t, Values> complete, incomplete;
  std::list<Put> puts;
  std::list<Take> takes;
  int64_t nextKey = 0;
  uint64_t bytes = 0;
};

/// Each row of a sparse tensor as one of its own, without the first axis.
Result<std::vector<Values>> splitRows(const Tensor &indices, const Tensor &values,
                                      const Tensor &shape) {
  int64_t rank = shape.size();
  int64_t numRows = rank > 1 ? shape.integerAt(0) : -1;
  if (numRows < 0)
    return invalidArgument("a sparse tensor of the shape [", strJoin(shape.values<int64_t>()),
                           "] has no rows to split");
  DTF_TRY(checkMemoryFor(std::min<int64_t>(numRows, INT32_MAX) * sizeof(Values)));
  std::span<const int64_t> all = indices.values<int64_t>();
  std::vector<Values> rows;
  int64_t first = 0;
  for (int64_t row = 0; row < numRows; ++row) {
    int64_t count = 0;
    while (first + count < values.size() && all[(first + count) * rank] == row)
      ++count;
    DTF_ASSIGN(Tensor own, Tensor::allocate(ElementType::I64, {count, rank - 1}));
    for (int64_t i = 0; i < count; ++i)
      std::copy_n(&all[((first + i) * rank) + 1], rank - 1, &own.values<int64_t>()[i * (rank - 1)]);
    rows.push_back({own, values.reshaped({count}, first), shape.reshaped({rank - 1}, 1)});
    first += count;
  }
  if (first < values.size())
    return invalidArgument("index ", first,
                           " of the sparse tensor is out of order or out of range");
  return rows;
}

Status stageSparse(const Call &call) {
  const Tensor &indices = call.input(1), &values = call.input(2), &shape = call.input(3);
  if (indices.shape() != Shape{values.size(), shape.size()})
    return invalidArgument("the indices have the shape ", formatShape(indices.shape()),
                           ", but there are ", values.size(), " values and ", shape.size(),
                           " axes");
  std::vector<Values> items{{indices, values, shape}};
  bool splits = !call.outputType(0).dims.empty();
  if (splits) {
    DTF_ASSIGN(items, splitRows(indices, values, shape));
  }
  DTF_TRY(call.allocateOutput(0, Shape(splits ? 1 : 0, std::ssize(items))));
  std::ranges::transform(items, call.output(0).values<int64_t>().begin(), [&](const Values &item) {
    return sharedInput<StagingArea>(call).keep(item);
  });
  return {};
}

Status unstageSparse(const Call &call) {
  std::vector<Values> items;
  int64_t count = 0;
  ElementType element = call.outputType(1).element;
  for (int64_t key : call.input(1).values<int64_t>()) {
    DTF_ASSIGN(Values item, sharedInput<StagingArea>(call).release(key));
    if (item.size() != 3 || item[0].type() != ElementType::I64 || item[1].type() != element ||
        item[2].type() != ElementType::I64 ||
        item[0].shape() != Shape{item[1].size(), item[2].size()} ||
        (!items.empty() && item[2].size() != items.front()[2].size()))
      return invalidArgument("the key ", key, " is not that of a sparse tensor of ", element,
                             " with the rank of the others");
    count += item[1].size();
    items.push_back(std::move(item));
  }
  if (items.empty())
    return invalidArgument("it needs at least one key");
  int64_t rank = items.front()[2].size();
  DTF_TRY(call.allocateOutput(0, {count, rank + 1}));
  DTF_TRY(call.allocateOutput(1, {count}));
  DTF_TRY(call.allocateOutput(2, {rank + 1}));
  int64_t *index = call.output(0).values<int64_t>().data();
  std::byte *value = call.output(1).data();
  std::span<int64_t> shape = call.output(2).values<int64_t>();
  std::ranges::fill(shape, 0);
  for (const Values &item : items) {
    for (int64_t i = 0; i < item[1].size(); ++i) {
      *index++ = shape[0];
      index = std::copy_n(item[0].values<int64_t>().data() + (i * rank), rank, index);
    }
    copyElements(element, value, item[1].data(), item[1].size());
    value += item[1].byteSize();
    std::ranges::transform(item[2].values<int64_t>(), shape.subspan(1), shape.begin() + 1,
                           std::ranges::max);
    ++shape[0];
  }
  return {};
}

} // namespace

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::StagingArea &attributes) {
  auto limit = [](int64_t given) { return given > 0 ? static_cast<uint64_t>(given) : UINT64_MAX; };
  std::string declaration = attributes.keyed ? "a keyed staging area" : "a staging area";
  if (attributes.capacity > 0)
    declaration += strCat(" of capacity ", attributes.capacity);
  if (attributes.bytes > 0)
    declaration += strCat(" for ", attributes.bytes, " bytes");
  return declareShared<StagingArea>(
      setup, attributes, declaration,
      AreaSettings{limit(attributes.capacity), limit(attributes.bytes), attributes.keyed});
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::Stage &attributes) {
  size_t first = attributes.hasKey ? 2 : 1;
  if (!attributes.fields.empty() &&
      (attributes.fields.size() + first != setup.instruction.inputs.size() ||
       std::ranges::min(attributes.fields) < 0 ||
       std::ranges::max(attributes.fields) >= attributes.width))
    return invalidArgument("its fields do not agree with its values");
  return makeWaitingKernel([attributes, first](const Call &call) {
    const Shape &fields = attributes.fields;
    StagingArea::Put request{
        call, {}, Values(fields.empty() ? call.numInputs() - first : attributes.width)};
    if (attributes.hasKey)
      request.key = call.input(1).integerAt(0);
    for (size_t i = 0; first + i < call.numInputs(); ++i)
      request.item[fields.empty() ? i : fields[i]] = call.input(first + i);
    return sharedInput<StagingArea>(call).put(std::move(request));
  });
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::Unstage &attributes) {
  if (!attributes.fields.empty() &&
      attributes.fields.size() + 1 != setup.instruction.outputs.size())
    return invalidArgument("its fields do not agree with its results");
  return makeWaitingKernel([attributes](const Call &call) {
    StagingArea::Take request{call, {}, &attributes};
    if (call.numInputs() > 1)
      request.key = call.input(1).integerAt(0);
    return sharedInput<StagingArea>(call).take(request);
  });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::StagedCount &) {
  return makeKernel(Effort::Constant, [](const Call &call) -> Status {
    std::array<size_t, 2> counts = sharedInput<StagingArea>(call).completeAndNot();
    for (size_t i : {0, 1}) {
      DTF_TRY(call.allocateOutput(i, {}));
      call.output(i).values<int64_t>()[0] = static_cast<int64_t>(counts[i]);
    }
    return {};
  });
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::StageSparse &) {
  return makeKernel(Effort::PerElement, stageSparse);
}

Result<KernelPointer> createKernel(const KernelSetup &, const instr::UnstageSparse &) {
  return makeKernel(Effort::PerElement, unstageSparse);
}

} // namespace dtf
