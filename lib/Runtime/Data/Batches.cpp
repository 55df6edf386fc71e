// Stages that stack elements, and take stacks apart.

#include "Stage.h"

namespace dtf {
namespace data {
namespace {

/// Puts all of `row` at `to`. It takes the strings of a row that nothing else holds.
void moveElements(const Tensor &row, std::byte *to) {
  if (row.type() == ElementType::String && row.buffer().isUnshared())
    std::ranges::move(row.values<TensorString>(), reinterpret_cast<TensorString *>(to));
  else
    copyElements(row.type(), to, row.data(), row.size());
}

void fill(const Tensor &tensor, const Tensor &scalar) {
  size_t width = sizeOf(tensor.type());
  int64_t size = tensor.size();
  if (size > 0)
    copyElements(tensor.type(), tensor.data(), scalar.data(), 1);
  for (int64_t done = 1; done < size; done *= 2)
    copyElements(tensor.type(), tensor.data() + (done * width), tensor.data(),
                 std::min(done, size - done));
}

/// Puts `row` in the corner of the larger `shape` that begins at `to`.
void copyIntoCorner(const Tensor &row, const Shape &shape, std::byte *to) {
  size_t width = sizeOf(row.type());
  int64_t run = row.rank() == 0 ? 1 : row.shape().back();
  for (int64_t first = 0; first < row.size(); first += run) {
    int64_t offset = 0, stride = 1, rest = first;
    for (size_t axis = row.rank(); axis-- > 0; rest /= row.shape()[axis]) {
      offset += (rest % row.shape()[axis]) * stride;
      stride *= shape[axis];
    }
    copyElements(row.type(), to + (offset * width), row.data() + (first * width), run);
  }
}

class BatchCursor : public Cursor {
public:
  /// `padding` is empty, or has a scalar for each component and then perhaps a shape for each.
  BatchCursor(const DatasetPointer &input, uint64_t size, bool dropsRemainder, Element padding)
      : Cursor(input), size(size), dropsRemainder(dropsRemainder), padding(std::move(padding)) {}

  Poll next(Context &context, Element &element) override {
    while (rows.size() < size) {
      Poll poll = input().pull(context, element);
      if (poll == Poll::Ended)
        break;
      if (poll == Poll::Failed)
        rows.clear();
      if (poll != Poll::Ready)
        return poll;
      rows.push_back(std::exchange(element, {}));
    }
    if (rows.empty() || (dropsRemainder && rows.size() < size))
      return Poll::Ended;
    element.clear();
    Status status = stackAll(element);
    rows.clear();
    return status.ok() ? Poll::Ready : context.fail(status.within(info->node));
  }

  void transfer(Archive &archive) override { archive(rows); }

private:
  void clear() override { rows.clear(); }

  Status stackAll(Element &batch) const {
    std::span<const int64_t> declared = info->dims;
    for (size_t component = 0; component < rows.front().size(); ++component) {
      size_t rank = rows.front()[component].rank();
      if (declared.size() <= rank)
        return Status(StatusCode::DataLoss, "the program is damaged");
      DTF_ASSIGN(Shape shape, padding.empty()
                                  ? commonShapeOf(component)
                                  : paddedShapeOf(component, declared.subspan(1, rank)));
      declared = declared.subspan(rank + 1);
      DTF_ASSIGN(batch.emplace_back(), stack(component, shape));
    }
    return {};
  }

  Result<Shape> commonShapeOf(size_t component) const {
    const Shape &first = rows.front()[component].shape();
    for (const Element &row : rows)
      if (row[component].shape() != first)
        return invalidArgument("cannot batch tensors of the shapes ", formatShape(first), " and ",
                               formatShape(row[component].shape()), " in component ", component,
                               "; pad them");
    return first;
  }

  Result<Shape> paddedShapeOf(size_t component, std::span<const int64_t> declared) const {
    size_t count = rows.front().size();
    std::span<const int64_t> asked =
        padding.size() == 2 * count ? padding[count + component].values<const int64_t>() : declared;
    Shape shape(asked.begin(), asked.end());
    for (const Element &row : rows) {
      const Shape &own = row[component].shape();
      if (!std::ranges::equal(asked, own, [](int64_t most, int64_t size) {
            return most == kOpenDim || size <= most;
          }))
        return Status(asked.size() == own.size() ? StatusCode::DataLoss
                                                 : StatusCode::InvalidArgument,
                      "cannot pad a tensor of shape ", formatShape(own), " to ", formatShape(asked),
                      " in component ", component);
      std::ranges::transform(shape, own, shape.begin(), std::ranges::max);
    }
    return shape;
  }

  Result<Tensor> stack(size_t component, const Shape &rowShape) const {
    Shape shape = rowShape;
    shape.insert(shape.begin(), std::ssize(rows));
    DTF_ASSIGN(Tensor batch, Tensor::allocate(rows.front()[component].type(), shape));
    if (!padding.empty())
      fill(batch, padding[component]);
    size_t rowBytes = batch.byteSize() / rows.size();
    std::byte *to = batch.data();
    for (const Element &row : rows) {
      if (padding.empty() || row[component].shape() == rowShape)
        moveElements(row[component], to);
      else
        copyIntoCorner(row[component], rowShape, to);
      to += rowBytes;
    }
    return batch;
  }

  const uint64_t size;
  const bool dropsRemainder;
  const Element padding;
  Buffered<Element> rows;
};

class UnbatchCursor : public Cursor {
public:
  using Cursor::Cursor;

  Poll next(Context &context, Element &element) override {
    while (batch.empty() || std::cmp_greater_equal(index, batch[0].shape()[0])) {
      clear();
      if (Poll poll = input().pull(context, element); poll != Poll::Ready)
        return poll;
      for (const Tensor &component : element)
        if (component.shape()[0] != element[0].shape()[0])
          return refuse(context, "all components must have the same number of rows, but two have ",
                        element[0].shape()[0], " and ", component.shape()[0]);
      batch = std::exchange(element, {});
    }
    // A view would keep the whole batch for as long as a shuffle holds one of its rows.
    for (const Tensor &component : batch) {
      Result<Tensor> row = Tensor::allocate(
          component.type(), Shape(component.shape().begin() + 1, component.shape().end()));
      if (!row.ok())
        return context.fail(row.status());
      copyElements(row->type(), row->data(), component.data() + (index * row->byteSize()),
                   row->size());
      element.push_back(std::move(*row));
    }
    ++index;
    return Poll::Ready;
  }

  void transfer(Archive &archive) override { archive(batch, index); }

private:
  void clear() override {
    batch.clear();
    index = 0;
  }

  Element batch;
  uint64_t index = 0;
};

Result<Opener> describeBatch(const StageInputs &inputs) {
  DTF_TRY(checkSetting("the batch's size", inputs.settings[0], 1));
  return openerOf<BatchCursor>(inputs.dataset(), inputs.settings[0], inputs.settings[1] != 0,
                               inputs.operandsFrom(1));
}

Result<Opener> describeUnbatch(const StageInputs &inputs) {
  return openerOf<UnbatchCursor>(inputs.dataset());
}

} // namespace
} // namespace data

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::DataBatch &attributes) {
  return data::StageMaker(setup, attributes, data::describeBatch).intoKernel(setup, 1, 2);
}

Result<KernelPointer> createKernel(const KernelSetup &setup, const instr::DataUnbatch &attributes) {
  return data::StageMaker(setup, attributes, data::describeUnbatch).intoKernel(setup, 1);
}

} // namespace dtf
