#include "Sequence.h"

#include <set>

namespace dtf {

void Sequence::begin(uint64_t step, uint64_t position) {
  std::scoped_lock lock(mutex);
  if (position != latestPosition)
    given = position == latestPosition + 1 ? std::move(left) : Tensors();
  left.clear();
  latestStep = step;
  latestPosition = position;
}

Result<Tensor> Sequence::carried(uint64_t step, const std::string &key) {
  std::scoped_lock lock(mutex);
  if (step != latestStep)
    return Status(StatusCode::Aborted, "a later step of its sequence has begun");
  if (auto found = given.find(key); found != given.end())
    return found->second;
  if (latestPosition == 0)
    return Tensor();
  return Status(StatusCode::DataLoss, "the sequence has lost '", key,
                "', as it does when a task restarts; begin a new sequence");
}

void Sequence::carry(uint64_t step, const std::string &key, Tensor value) {
  if (std::scoped_lock lock(mutex); step == latestStep)
    left[key] = std::move(value);
}

Resource::Report Sequence::report() {
  std::scoped_lock lock(mutex);
  Resource::Report report{strCat("sequence; at step ", latestPosition + 1)};
  std::set<const std::byte *> counted;
  for (const Tensors *tensors : {&given, &left})
    for (const auto &[key, value] : *tensors)
      if (value.buffer() && counted.insert(value.buffer().data()).second)
        report.bytes += value.buffer().size();
  return report;
}

} // namespace dtf
