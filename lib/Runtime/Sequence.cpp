#include "Sequence.h"

#include <ranges>

namespace dtf {

void Sequence::begin(const SequenceStep &step) {
  std::scoped_lock lock(mutex);
  if (step.position != latest.position)
    given = step.position == latest.position + 1 ? std::move(left) : Tensors();
  left.clear();
  bytesLeft = 0;
  latest = step;
}

Result<Tensor> Sequence::carried(uint64_t step, const std::string &key) {
  std::scoped_lock lock(mutex);
  if (step != latest.id)
    return Status(StatusCode::Aborted, "a later step of its sequence has begun");
  if (auto found = given.find(key); found != given.end())
    return found->second;
  if (latest.position == 0)
    return Tensor();
  return Status(StatusCode::DataLoss, "the sequence has lost '", key,
                "', as it does when a task restarts; begin a new sequence");
}

Status Sequence::carry(uint64_t step, const std::string &key, Tensor value) {
  std::scoped_lock lock(mutex);
  if (step != latest.id)
    return {};
  bytesLeft += value.byteSize();
  if (latest.maxBytes > 0 && bytesLeft > latest.maxBytes)
    return Status(StatusCode::ResourceExhausted, "the sequence would carry more than its limit of ",
                  formatBytes(latest.maxBytes), " on one task");
  left[key] = std::move(value);
  return {};
}

Resource::Report Sequence::report() {
  std::scoped_lock lock(mutex);
  Resource::Report report{strCat("sequence; at step ", latest.position + 1)};
  std::map<const std::byte *, size_t> buffers;
  for (const Tensors *tensors : {&given, &left})
    for (const auto &[key, value] : *tensors)
      if (value.buffer())
        buffers[value.buffer().data()] = value.device() ? value.byteSize() : value.buffer().size();
  for (size_t bytes : std::views::values(buffers))
    report.bytes += bytes;
  return report;
}

} // namespace dtf
