#include "api/device_list.h"

#include "api/guard.h"

using namespace runnel;
using namespace runnel::api;

namespace {

const DeviceDescription& device_at(const TF_DeviceList* list, int index) {
  const auto& devices = deref(list, "the device list").devices;
  require(index >= 0 && index < std::ssize(devices), "there is no device ", index, " in a list of ", devices.size());
  return devices[index];
}

}  // namespace

void TF_DeleteDeviceList(TF_DeviceList* list) { delete list; }

int TF_DeviceListCount(const TF_DeviceList* list) { return list ? static_cast<int>(list->devices.size()) : 0; }

const char* TF_DeviceListName(const TF_DeviceList* list, int index, TF_Status* status) {
  return guarded(status, [&] { return device_at(list, index).name.c_str(); });
}

const char* TF_DeviceListType(const TF_DeviceList* list, int index, TF_Status* status) {
  return guarded(status, [&] { return device_at(list, index).type.c_str(); });
}

int64_t TF_DeviceListMemoryBytes(const TF_DeviceList* list, int index, TF_Status* status) {
  return guarded(status, -1, [&] { return device_at(list, index).memory_bytes; });
}

uint64_t TF_DeviceListIncarnation(const TF_DeviceList* list, int index, TF_Status* status) {
  return guarded(status, [&] {
    device_at(list, index);
    return static_cast<uint64_t>(index) + 1;
  });
}
