#include "Loads.h"

namespace dtf::planner {

Loads::Loads(const Units &units, Assignment start)
    : amounts(static_cast<size_t>(kParts) * units.machine.size()), units(units),
      devices(std::move(start)) {
  for (UnitId unit = 0; unit < units.size(); ++unit)
    place(unit, 1);
  for (int32_t net = 0; net < std::ssize(units.nets); ++net) {
    cuts.push_back({static_cast<int32_t>(readers.size())});
    readers.resize(readers.size() + units.sinks[net].size());
    for (UnitId sink : units.sinks[net])
      addReader(net, devices[sink], 1);
  }
  changed.clear();
}

void Loads::place(UnitId unit, double sign) {
  add(devices[unit], kComputing, sign * units.secondsOn(unit, devices[unit]));
  add(devices[unit], kMemory, sign * units.memory[unit]);
}

void Loads::addTransfer(int32_t id, DeviceId from, DeviceId to, int sign) {
  if (from == to)
    return;
  const Machine &machine = units.machine;
  const Units::Net &net = units.nets[id];
  const Link &link = machine.link(from, to);
  double copying =
      sign * ((net.messages * link.secondsPerMessage) + (net.bytes * link.secondsPerByte));
  double travelling = sign * net.bytes / link.bandwidth;
  bool isOnly = (cuts[id].remote += sign) == (sign > 0);
  if (isOnly || !machine.broadcasts) {
    add(from, kComputing, machine.devices[from].copies ? copying : 0);
    add(from, kSending, travelling);
  }
  add(to, kComputing, machine.devices[to].copies ? copying : 0);
  add(to, kReceiving, travelling);
  add(to, kMemory, sign * net.memory);
}

void Loads::addReader(int32_t net, DeviceId device, int sign) {
  Cut &cut = cuts[net];
  Readers *first = &readers[cut.start], *entry = first;
  while (entry != first + cut.size && entry->device != device)
    ++entry;
  work += 1 + ((entry - first) / 8);
  if (entry == first + cut.size) {
    *entry = {device, 1};
    ++cut.size;
  } else if (entry->count + sign == 0) {
    *entry = first[--cut.size];
  } else {
    entry->count += sign;
    return;
  }
  addTransfer(net, devices[units.nets[net].source], device, sign);
}

void Loads::move(UnitId unit, DeviceId to) {
  DeviceId from = devices[unit];
  place(unit, -1);
  devices[unit] = to;
  place(unit, 1);
  ++work;
  for (int32_t net : units.sent[unit]) {
    for (const Readers &entry : std::span(&readers[cuts[net].start], cuts[net].size))
      addTransfer(net, from, entry.device, -1);
    for (const Readers &entry : std::span(&readers[cuts[net].start], cuts[net].size))
      addTransfer(net, to, entry.device, 1);
    work += int64_t{2} * cuts[net].size;
  }
  for (int32_t net : units.read[unit]) {
    addReader(net, from, -1);
    addReader(net, to, 1);
  }
}

Balance Loads::balance(std::span<const double> room) const {
  Balance balance;
  for (size_t index = 0; index < amounts.size(); ++index) {
    if (index % kParts == kMemory)
      balance.excess += std::max((amounts[index] / room[index / kParts]) - 1, 0.0);
    else
      balance.bottleneck = std::max(balance.bottleneck, amounts[index]);
  }
  return balance;
}

Balance balanceOf(const Units &units, const Assignment &assignment, std::span<const double> room) {
  return Loads(units, assignment).balance(room);
}

std::vector<double> memoryOf(const Units &units, const Assignment &assignment) {
  Loads loads(units, assignment);
  std::vector<double> memory;
  for (size_t index = Loads::kMemory; index < loads.amounts.size(); index += Loads::kParts)
    memory.push_back(loads.amounts[index]);
  return memory;
}

} // namespace dtf::planner
