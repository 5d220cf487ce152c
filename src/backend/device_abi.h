/* The part of the plug-in boundary (see abi.h) that only accelerators implement. */
#ifndef RUNNEL_BACKEND_DEVICE_ABI_H_
#define RUNNEL_BACKEND_DEVICE_ABI_H_

#include "backend/abi.h"

#ifdef __cplusplus
extern "C" {
#endif

enum RnCopyDirection { RN_COPY_TO_DEVICE, RN_COPY_TO_HOST, RN_COPY_ON_DEVICE };

struct RnDeviceInfo {
  char name[256];
  int64_t memory_bytes;
};

/* Copies within host memory, on the caller's threads. */
struct RnHostCopier {
  void (*copy)(void* user, void* target, const void* source, size_t size);
  void* user;
};

/* All are thread-safe, but a run is used by one thread at a time. Work on one device runs in the order in which it was
 * queued. */
struct RnDeviceApi {
  /* 0, with the reason in the status, if there is no usable device. */
  int32_t (*count)(struct RnStatus* status);
  void (*describe)(int32_t ordinal, struct RnDeviceInfo* info, struct RnStatus* status);
  /* Called once per device; the handle is never closed. */
  void* (*open)(int32_t ordinal, struct RnStatus* status);
  void (*synchronize)(void* device, struct RnStatus* status);

  void* (*allocate)(void* device, size_t size, struct RnStatus* status);
  /* Work already queued may still use the memory. */
  void (*deallocate)(void* device, void* memory);
  /* Freed memory goes back to the driver now, and from now on whenever the device holds more than `size` in all. */
  void (*hold_at_most)(void* device, size_t size, struct RnStatus* status);
  /* The host side is free to be read or reused when this returns. `copier` may be null. */
  void (*copy)(void* device, void* target, const void* source, size_t size, int32_t direction,
               const struct RnHostCopier* copier, struct RnStatus* status);

  /* A run collects the errors that its kernels find on the device, such as a bad index. */
  void* (*begin_run)(void* device, struct RnStatus* status);
  /* Reports the run's first such error. Waits only if a kernel that may find one was queued since the last check. */
  void (*check_run)(void* run, struct RnStatus* status);
  /* Queues a copy on the device that does nothing if the run has found an error by then. */
  void (*copy_unless_failed)(void* run, void* target, const void* source, size_t size, struct RnStatus* status);
  void (*end_run)(void* run);

  /* Until `finish_recording` or `end_run`, what this thread queues is stored in a fresh run instead of being done.
   * Waiting, and copying to or from the host, fail meanwhile. */
  void (*start_recording)(void* run, struct RnStatus* status);
  void (*finish_recording)(void* run, struct RnStatus* status);
  /* Queues the stored work, at the addresses that it was recorded with. The run starts again without errors. */
  void (*replay)(void* run, struct RnStatus* status);
};

#ifdef __cplusplus
}
#endif

#endif
