#include "kernels/cuda/device/device_api.h"

#include <cstdio>
#include <vector>

#include "backend/status.h"
#include "kernels/cuda/device/architectures.h"
#include "kernels/cuda/device/block_cache.h"
#include "kernels/cuda/device/card.h"
#include "kernels/cuda/device/copy_together.h"
#include "kernels/cuda/device/driver.h"
#include "kernels/cuda/device/run.h"

namespace runnel::cuda {
namespace {

// Whether the driver can load our kernels for a card: it may lack their machine code, and be too old for their PTX.
bool loads_kernels(int ordinal) {
  CUdevice device = 0;
  if (driver().device(&device, ordinal) != CUDA_SUCCESS) return false;
#if CUDART_VERSION >= 12'080
  cudaKernel_t kernel = nullptr;
  int version = 0;
  const cudaError_t found = cudaGetKernel(&kernel, probe_kernel());
  ignore(found);
  return found == cudaSuccess &&
         driver().kernel_attribute(&version, CU_FUNC_ATTRIBUTE_PTX_VERSION, kernel, device) == CUDA_SUCCESS;
#else
  // Here cudaGetKernel gives no handle that the driver knows, so ask in a context. The runtime's own would stay.
  CUcontext context = nullptr;
  if (driver().create_context(&context, 0, device) != CUDA_SUCCESS) return false;
  cudaFuncAttributes attributes{};
  const cudaError_t found = cudaFuncGetAttributes(&attributes, probe_kernel());
  ignore(found);
  driver().destroy_context(context);
  return found == cudaSuccess;
#endif
}

// CUDA's ordinals of the cards that this build can use. Asking leaves no context, and so holds no card's memory.
std::vector<int> find_usable_cards() {
  int count = 0;
  const cudaError_t result = cudaGetDeviceCount(&count);
  if (int driver = 0; result == cudaErrorInsufficientDriver && cudaDriverGetVersion(&driver) == cudaSuccess) {
    fail(Code::kUnavailable, "the NVIDIA driver supports CUDA ", driver / 1000, '.', driver % 1000 / 10,
         ", but the plug-in was built with CUDA ", CUDART_VERSION / 1000, "; update the driver, or rebuild Runnel");
  }
  if (result != cudaSuccess) {
    fail(Code::kUnavailable, "CUDA ", CUDART_VERSION / 1000, " found no card: ", cudaGetErrorString(result));
  }
  driver();
  std::vector<int> usable;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    if (card_attribute(ordinal, cudaDevAttrMemoryPoolsSupported) != 0 && loads_kernels(ordinal)) {
      usable.push_back(ordinal);
    }
  }
  if (usable.empty()) {
    fail(Code::kUnavailable, "none of the ", count, " cards has memory pools and kernels that the driver can load; ",
         "update the driver, or name the card in CMAKE_CUDA_ARCHITECTURES");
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

// Kernels see only the Card.
struct OpenCard : Card {
  using Card::Card;
  BlockCache blocks{*this};
};

OpenCard& as_card(void* device) { return static_cast<OpenCard&>(*static_cast<Card*>(device)); }
Run& as_run(void* run) { return *static_cast<Run*>(run); }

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
  return guarded(status, [&]() -> Card* { return new OpenCard(cuda_ordinal(ordinal)); });
}

void* allocate(void* device, size_t size, RnStatus* status) {
  return guarded(status, [&] { return as_card(device).blocks.allocate(size); });
}

void deallocate(void* device, void* memory) { as_card(device).blocks.deallocate(memory); }

void hold_at_most(void* device, size_t size, RnStatus* status) {
  guarded(status, [&] {
    as_card(device).blocks.release();
    as_card(device).hold_at_most(size);
  });
}

void copy(void* device, void* target, const void* source, size_t size, int32_t direction, const RnHostCopier* copier,
          RnStatus* status) {
  guarded(status, [&] { as_card(device).copy(target, source, size, static_cast<RnCopyDirection>(direction), copier); });
}

void copy_all(void* device, const RnCopy* copies, size_t count, RnStatus* status) {
  guarded(status, [&] { copy_together(as_card(device), {copies, count}); });
}

void synchronize(void* device, RnStatus* status) {
  guarded(status, [&] { as_card(device).synchronize(); });
}

void* begin_run(void* device, RnStatus* status) {
  return guarded(status, [&] { return new Run(as_card(device)); });
}

void copy_unless_failed(void* run, void* target, const void* source, size_t size, RnStatus* status) {
  guarded(status, [&] { as_run(run).copy_unless_failed(target, source, size); });
}

void fetch_and_check(void* run, const RnCopy* copies, size_t count, RnStatus* status) {
  guarded(status, [&] { as_run(run).fetch_and_check({copies, count}); });
}

void end_run(void* run) { delete &as_run(run); }

template <void (Run::*kAction)()>
void on_run(void* run, RnStatus* status) {
  guarded(status, [&] { (as_run(run).*kAction)(); });
}

template <void (Run::*kAction)(int)>
void on_stage(void* run, int32_t number, RnStatus* status) {
  guarded(status, [&] { (as_run(run).*kAction)(number); });
}

}  // namespace

const RnDeviceApi& device_api() {
  static constexpr RnDeviceApi kApi = {
      .count = count,
      .describe = describe,
      .open = open,
      .synchronize = synchronize,
      .allocate = allocate,
      .deallocate = deallocate,
      .hold_at_most = hold_at_most,
      .copy = copy,
      .copy_together = copy_all,
      .begin_run = begin_run,
      .check_run = on_run<&Run::throw_if_failed>,
      .fetch_and_check = fetch_and_check,
      .copy_unless_failed = copy_unless_failed,
      .end_run = end_run,
      .step_aside = on_run<&Run::step_aside>,
      .step_back = on_run<&Run::step_back>,
      .start_recording = on_run<&Run::start_recording>,
      .finish_recording = on_run<&Run::finish_recording>,
      .start_stage = on_stage<&Run::start_stage>,
      .await_stage = on_stage<&Run::await_stage>,
      .replay = on_run<&Run::replay>,
  };
  return kApi;
}

}  // namespace runnel::cuda
