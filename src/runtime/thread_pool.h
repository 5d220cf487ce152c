// Runs a kernel's tasks. Workers start on first use, spin briefly between jobs, and then sleep.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <vector>

namespace runnel {

class ThreadPool {
 public:
  using Task = void (*)(void* user, int64_t index, int32_t worker);

  // The calling thread counts as one of `thread_count`.
  explicit ThreadPool(int thread_count);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int thread_count() const { return static_cast<int>(shares_.size()); }

  // Tasks must not throw. A caller that finds the pool busy runs all its tasks itself.
  void parallel_for(int64_t count, Task task, void* user) noexcept;

 private:
  // Each thread starts on a contiguous share, so that successive kernels find their data in the same core's cache,
  // and then helps with the others'.
  // A cache line can take 200 ns to cross between cores, so a share has all that its thread needs in order to start.
  struct alignas(64) Share {
    std::atomic<uint32_t> job{0};  // counts them
    std::atomic<bool> helps_others{false};
    std::atomic<int64_t> unclaimed{0};
    int64_t end = 0;
    Task task = nullptr;
    std::atomic<void*> user{nullptr};
    ThreadPool* pool = nullptr;
    pthread_t thread{};
  };

  void start_workers() noexcept;
  void wake_sleepers();
  void await_job(const Share& share, uint32_t seen);
  void serve(int worker);
  int64_t drain(Share& share, int worker);  // returns how many tasks it ran

  std::vector<Share> shares_;
  int started_ = 1;
  std::atomic<bool> stopping_{false};
  alignas(64) std::atomic_flag busy_ = ATOMIC_FLAG_INIT;
  int64_t delegated_ = 0;  // the tasks, of all jobs so far, that callers have left to the workers
  alignas(64) std::atomic<uint32_t> wake_count_{0};
  std::atomic<int> sleepers_{0};
  alignas(64) std::atomic<int64_t> finished_{0};  // of those delegated
};

}  // namespace runnel
