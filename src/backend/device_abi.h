/* The part of the plug-in boundary (see abi.h) that only accelerators implement. */
#ifndef RUNNEL_BACKEND_DEVICE_ABI_H_
#define RUNNEL_BACKEND_DEVICE_ABI_H_

#include "backend/abi.h"

#ifdef __cplusplus
extern "C" {
#endif

enum RnCopyDirection { RN_COPY_TO_DEVICE, RN_COPY_TO_HOST, RN_COPY_ON_DEVICE };

enum { RN_SMALL_COPY_BYTES = 2048, RN_SMALL_FETCH_BYTES = 32768, RN_RECORDING_LANES = 4 };

/* One from the host has at most RN_SMALL_COPY_BYTES. */
struct RnCopy {
  void* target;
  const void* source;
  size_t size;
  int32_t is_from_host;
};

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
 * queued, except as said below. */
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
  /* Copies to the device, in any order, at the cost of about one. Even those from the host can be recorded. */
  void (*copy_together)(void* device, const struct RnCopy* copies, size_t count, struct RnStatus* status);

  /* A run collects the errors that its kernels find on the device, such as a bad index. */
  void* (*begin_run)(void* device, struct RnStatus* status);
  /* Reports the run's first such error. Waits only if a kernel that may find one was queued since the last check. */
  void (*check_run)(void* run, struct RnStatus* status);
  /* The same, after copies to the host of at most RN_SMALL_FETCH_BYTES in all. It waits once. */
  void (*fetch_and_check)(void* run, const struct RnCopy* copies, size_t count, struct RnStatus* status);
  /* Queues a copy on the device that does nothing if the run has found an error by then. */
  void (*copy_unless_failed)(void* run, void* target, const void* source, size_t size, struct RnStatus* status);
  void (*end_run)(void* run);
  /* Between these two, what this thread queues follows all earlier work, but runs beside later work. It must neither
   * allocate memory nor let any be freed that it uses. The second waits for it. */
  void (*step_aside)(void* run, struct RnStatus* status);
  void (*step_back)(void* run, struct RnStatus* status);

  /* Until `finish_recording` or `end_run`, what this thread queues is stored in a fresh run instead of being done.
   * Waiting, and copying to or from the host, fail meanwhile. */
  void (*start_recording)(void* run, struct RnStatus* status);
  void (*finish_recording)(void* run, struct RnStatus* status);
  /* Stored work comes in stages, numbered from 0, the first of which is on lane 0. It follows only the earlier work of
   * its lane, and the stages that were awaited there. */
  void (*start_stage)(void* run, int32_t lane, struct RnStatus* status);
  void (*await_stage)(void* run, int32_t stage, struct RnStatus* status);
  /* Queues the stored work, at the addresses that it was recorded with. The run starts again without errors. */
  void (*replay)(void* run, struct RnStatus* status);
};

#ifdef __cplusplus
}
#endif

#endif
