#include "Devices.h"

#include "dtf/Support/Document.h"

#include <nlohmann/json.hpp>

namespace dtf::gpu {

Device &Devices::at(int index) {
  std::scoped_lock lock(mutex);
  return devices.try_emplace(index, index, options).first->second;
}

std::vector<Device *> Devices::opened() {
  std::scoped_lock lock(mutex);
  std::vector<Device *> all;
  for (auto &[index, device] : devices)
    if (device.isOpen())
      all.push_back(&device);
  return all;
}

void Devices::trim() {
  for (Device *device : opened())
    device->trim();
}

void Devices::stop() {
  for (Device *device : opened())
    device->queue().stop();
}

std::string Devices::report() {
  nlohmann::json gpus = nlohmann::json::array();
  for (Device *device : opened())
    gpus.push_back(device->report());
  return quoteValue({{"gpus", gpus}}) + "\n";
}

} // namespace dtf::gpu
