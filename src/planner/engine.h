// What a session or an eager context owns: threads, devices, resources and compiled operations.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/attrs.h"
#include "base/session_config.h"
#include "base/tensor.h"

namespace runnel {

class FunctionLibrary;
class ResourceStore;

struct DeviceDescription {
  std::string name;  // "/job:localhost/replica:0/task:0/device:CPU:0"
  std::string type;  // "CPU" or "GPU"
  int64_t memory_bytes = 0;
};

// Thread-safe.
class Engine {
 public:
  // Fails on a bad configuration or environment variable, or without the CPU plug-in.
  explicit Engine(const SessionConfig& config);
  ~Engine();

  ResourceStore& resources();

  // The CPU comes first.
  const std::vector<DeviceDescription>& devices() const;
  // The position in `devices()` of a full or partial name such as "/gpu:0". Fails if there is no such device.
  int find_device(std::string_view name) const;
  const DeviceDescription& describe(const Device* device) const;
  Tensor move_to_device(Tensor tensor, int device);

  // Runs one op, or one function of `library`, at once. `attrs` must have its type attributes; see `infer_attrs`.
  // `device` may be empty. The results may be on a GPU.
  std::vector<Tensor> run_op(const std::shared_ptr<FunctionLibrary>& library, const std::string& op, const Attrs& attrs,
                             const std::string& device, std::span<const Tensor> inputs);
  // Forgets what `run_op` compiled.
  void clear_op_cache();
  // The same, and also the state that ops keep between calls, so that seeded random streams start again.
  void reset_ops();

  struct State;
  State& state() { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

}  // namespace runnel
