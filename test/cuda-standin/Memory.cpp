#include "Memory.h"

#include <algorithm>
#include <map>

namespace standin {
namespace {

/// No x86-64 process can map this.
constexpr uint64_t kFirstDeviceAddress = uint64_t{0xD0} << 56;
constexpr uint64_t kGap = 1 << 20;
/// All that the driver promises.
constexpr std::align_val_t kAlignment{256};

struct AddressSpace {
  std::map<uint64_t, Region> regions;
  std::map<int, uint64_t> held;
  uint64_t next = kFirstDeviceAddress + static_cast<uint64_t>(kAlignment);
};

AddressSpace &space() {
  static auto &instance = *new AddressSpace;
  return instance;
}

} // namespace

Region allocate(int owner, uint64_t bytes) {
  auto *data = static_cast<std::byte *>(operator new(bytes, kAlignment));
  std::fill_n(data, bytes, kPoison);
  Region region{reinterpret_cast<uint64_t>(data), bytes, data, owner};
  if (owner != Region::kPinned) {
    region.address = space().next;
    space().next += (bytes / kGap + 2) * kGap;
  }
  space().held[owner] += bytes;
  return space().regions[region.address] = region;
}

void release(bool isPinned, uint64_t address) {
  auto found = space().regions.find(address);
  if (found == space().regions.end() || (found->second.owner == Region::kPinned) != isPinned)
    throw Fault(CUDA_ERROR_INVALID_VALUE, "0x", std::hex, address, " was not allocated that way");
  space().held[found->second.owner] -= found->second.bytes;
  operator delete(found->second.data, kAlignment);
  space().regions.erase(found);
}

uint64_t bytesHeldBy(int owner) { return space().held[owner]; }

const Region &regionOf(uint64_t address, uint64_t bytes) {
  auto after = space().regions.upper_bound(address);
  if (after == space().regions.begin() || !std::prev(after)->second.holds(address, bytes))
    throw Fault(CUDA_ERROR_ILLEGAL_ADDRESS, bytes, " bytes at 0x", std::hex, address,
                " are outside all device and pinned memory");
  return std::prev(after)->second;
}

std::byte *resolve(int owner, uint64_t address, uint64_t bytes) {
  const Region &region = regionOf(address, bytes);
  auto nameOf = [](int who) {
    return who == Region::kPinned ? "the host" : Fault::join("GPU ", who);
  };
  if (region.owner != owner)
    throw Fault(CUDA_ERROR_ILLEGAL_ADDRESS, "memory of ", nameOf(region.owner),
                " is used as that of ", nameOf(owner));
  return region.at(address);
}

Footprint *Footprint::current = nullptr;

void Footprint::add(const Region &region, uint64_t address, uint64_t bytes, bool writes) {
  auto &[first, end] = ranges.try_emplace({region.address, writes}, address, address).first->second;
  first = std::min(first, address);
  end = std::max(end, address + bytes);
}

bool Footprint::conflictsWith(const Footprint &other) const {
  for (const auto &[key, own] : ranges)
    for (const auto &[otherKey, theirs] : other.ranges)
      if ((key.second || otherKey.second) && own.first < theirs.second && theirs.first < own.second)
        return true;
  return false;
}

std::byte *touch(int owner, uint64_t address, uint64_t bytes, bool writes) {
  if (Footprint::current)
    Footprint::current->add(regionOf(address, bytes), address, bytes, writes);
  return resolve(owner, address, bytes);
}

void scribble(int device, uint64_t workspace, uint64_t bytes) {
  if (bytes > 0)
    std::fill_n(touch(device, workspace, bytes, true), std::min<uint64_t>(bytes, 4096), kPoison);
}

void checkArgument(int owner, uint64_t address, uint64_t bytes) {
  try {
    resolve(owner, address, bytes);
  } catch (const Fault &fault) {
    throw Fault(CUDA_ERROR_INVALID_VALUE, fault.what());
  }
}

} // namespace standin
