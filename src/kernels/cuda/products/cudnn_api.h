// The part of cuDNN's graph API that convolutions need.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>

#include "kernels/cuda/products/vendor_library.h"

namespace runnel::cuda::cudnn_api {

// The numbers that cuDNN 9 gives to these.
enum ObjectKind {
  kConvolution = 1,
  kEngine = 2,
  kConfiguration = 3,
  kHeuristics = 4,
  kExecutionPlan = 5,
  kForwardOperation = 10,
  kFilterGradientOperation = 11,
  kInputGradientOperation = 12,
  kGraph = 15,
  kBindings = 16,
  kTensor = 17,
};
enum ValueKind {
  kHandle = 0,
  kDataType = 1,
  kInt64 = 3,
  kFloat = 4,
  kDouble = 5,
  kPointer = 6,
  kConvolutionMode = 7,
  kHeuristicMode = 8,
  kNumericalNote = 11,
  kObject = 15,
  kBehaviourNote = 19,
};
enum Attribute {
  kComputeType = 100,
  kMode = 101,
  kDilations = 102,
  kStrides = 103,
  kPadsAfter = 104,
  kPadsBefore = 105,
  kSpatialRank = 106,
  kHeuristicsMode = 200,
  kHeuristicsGraph = 201,
  kHeuristicsResults = 202,
  kConfigurationEngine = 300,
  kPlanHandle = 400,
  kPlanConfiguration = 401,
  kPlanWorkspaceSize = 402,
  kFirstOperationAttribute = 700,
  kGraphHandle = 800,
  kGraphOperations = 801,
  kTensorAlignment = 900,
  kTensorType = 901,
  kTensorSizes = 902,
  kTensorStrides = 903,
  kTensorId = 906,
  kBoundIds = 1000,
  kBoundAddresses = 1001,
  kBoundWorkspace = 1003,
  kEngineNumericalNotes = 1303,
  kEngineBehaviourNotes = 1305,
};
enum NumericalNote { kTensorCores, kNarrowsInputs, kNarrowsSums, kFft, kUnrepeatable, kWidestWinograd = 8 };
inline constexpr int kCompilesAtRunTime = 0;
inline constexpr int kCrossCorrelation = 1;
inline constexpr int kHeuristicModes[] = {0, 2};  // the instant one, then the list of fallbacks
inline constexpr int kDeviceAllocationFailed = 4004;

// libcudnn.so.9 only forwards to this library, and ends the process if that is missing.
struct Api : VendorLibrary {
  using VendorLibrary::VendorLibrary;

  Function<void**> create_handle = find("cudnnCreate");
  Function<void*, cudaStream_t> set_stream = find("cudnnSetStream");
  Function<int, void**> create = find("cudnnBackendCreateDescriptor");
  Function<void*> destroy = find("cudnnBackendDestroyDescriptor");
  Function<void*> finalize = find("cudnnBackendFinalize");
  Function<void*, int, int, int64_t, const void*> set = find("cudnnBackendSetAttribute");
  Function<void*, int, int, int64_t, int64_t*, void*> get = find("cudnnBackendGetAttribute");
  Function<void*, void*, void*> execute = find("cudnnBackendExecute");
};

inline const Api& api() {
  static const Api loaded({"libcudnn_graph.so.9"});
  return loaded;
}

inline void check_status(int status) {
  if (status == 0) return;
  fail(status == kDeviceAllocationFailed ? Code::kResourceExhausted : Code::kInternal, "cuDNN failed with status ",
       status);
}

// A descriptor. After a failure it is null, and so is whatever is built from it.
class Object {
 public:
  explicit Object(ObjectKind kind) {
    void* created = nullptr;
    if (api().create(kind, &created) == 0) descriptor_.reset(created);
  }

  void* get() const { return descriptor_.get(); }

  Object& set_all(int attribute, ValueKind kind, const void* values, int64_t count) {
    return unless_failed(get() ? api().set(get(), attribute, kind, count, values) : 0);
  }
  template <class Value>
  Object& set(int attribute, ValueKind kind, Value value) {
    return set_all(attribute, kind, &value, 1);
  }
  Object& set(int attribute, const Dims& values) { return set_all(attribute, kInt64, values.data(), values.size()); }
  Object& set(int attribute, const Object& other) {
    return other.get() ? set(attribute, kObject, other.get()) : unless_failed(1);
  }
  Object finalized() { return std::move(unless_failed(get() ? api().finalize(get()) : 0)); }

  // Returns how many it read, or -1. Objects are read into ones that the caller has made.
  int64_t read(int attribute, ValueKind kind, void* values, int64_t capacity) const {
    int64_t count = 0;
    return get() && api().get(get(), attribute, kind, capacity, &count, values) == 0 ? std::min(count, capacity) : -1;
  }

 private:
  Object& unless_failed(int status) {
    if (status != 0) descriptor_.reset();
    return *this;
  }

  Descriptor descriptor_{nullptr, api().destroy};
};

}  // namespace runnel::cuda::cudnn_api
