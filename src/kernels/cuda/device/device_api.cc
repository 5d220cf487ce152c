#include "kernels/cuda/device/device_api.h"

#include <cstdio>
#include <vector>

#include "backend/status.h"
#include "kernels/cuda/device/card.h"
#include "kernels/cuda/device/run.h"

namespace runnel::cuda {
namespace {

// CUDA's ordinals of the cards that this build can use. Asking creates no context, and so takes no card's memory.
std::vector<int> find_usable_cards() {
  int count = 0;
  if (const cudaError_t result = cudaGetDeviceCount(&count); result != cudaSuccess) {
    fail(Code::kUnavailable, "CUDA ", CUDART_VERSION / 1000, " found no card: ", cudaGetErrorString(result));
  }
  std::vector<int> usable;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    const int architecture = 10 * card_attribute(ordinal, cudaDevAttrComputeCapabilityMajor) +
                             card_attribute(ordinal, cudaDevAttrComputeCapabilityMinor);
    if (architecture >= oldest_architecture() && card_attribute(ordinal, cudaDevAttrMemoryPoolsSupported) != 0) {
      usable.push_back(ordinal);
    }
  }
  if (usable.empty()) {
    fail(Code::kUnavailable, "none of the ", count, " cards has memory pools and architecture ", oldest_architecture(),
         " or later; see CMAKE_CUDA_ARCHITECTURES");
  }
  return usable;
}

const std::vector<int>& usable_cards() {
  static const auto* const cards = new std::vector<int>(find_usable_cards());
  return *cards;
}

int cuda_ordinal(int32_t ordinal) {
  require(ordinal >= 0 && ordinal < std::ssize(usable_cards()), "there is no GPU ", ordinal);
  return usable_cards()[ordinal];
}

Card& as_card(void* device) { return *static_cast<Card*>(device); }

int32_t count(RnStatus* status) {
  return guarded(status, [] { return static_cast<int32_t>(usable_cards().size()); });
}

void describe(int32_t ordinal, RnDeviceInfo* info, RnStatus* status) {
  guarded(status, [&] {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, cuda_ordinal(ordinal)), "describing a card");
    std::snprintf(info->name, sizeof info->name, "%s", properties.name);
    info->memory_bytes = static_cast<int64_t>(properties.totalGlobalMem);
  });
}

void* open(int32_t ordinal, RnStatus* status) {
  return guarded(status, [&] { return new Card(cuda_ordinal(ordinal)); });
}

void* allocate(void* device, size_t size, RnStatus* status) {
  return guarded(status, [&] { return as_card(device).allocate(size); });
}

void deallocate(void* device, void* memory) { as_card(device).deallocate(memory); }

void copy(void* device, void* target, const void* source, size_t size, int32_t direction, RnStatus* status) {
  guarded(status, [&] { as_card(device).copy(target, source, size, static_cast<RnCopyDirection>(direction)); });
}

void* begin_run(void* device, RnStatus* status) {
  return guarded(status, [&] { return new Run(as_card(device)); });
}

void check_run(void* /*device*/, void* run, RnStatus* status) {
  guarded(status, [&] { static_cast<Run*>(run)->throw_if_failed(); });
}

void end_run(void* /*device*/, void* run) { delete static_cast<Run*>(run); }

void synchronize(void* device, RnStatus* status) {
  guarded(status, [&] { as_card(device).synchronize(); });
}

}  // namespace

const RnDeviceApi& device_api() {
  static constexpr RnDeviceApi kApi = {count, describe,  open,      allocate, deallocate,
                                       copy,  begin_run, check_run, end_run,  synchronize};
  return kApi;
}

}  // namespace runnel::cuda
