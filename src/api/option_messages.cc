// Small option messages for programs without protobuf. The numbers are the fields' in TensorFlow's config.proto.
#include "api/buffer.h"
#include "formats/bytes.h"
#include "tensorflow/c/c_api_experimental.h"

using namespace runnel;
using namespace runnel::api;

namespace {

std::string integer(int number, int64_t value) {
  std::string field;
  append_varint(field, number << 3);
  append_varint(field, value);
  return field;
}

std::string nested(int number, std::string_view contents) {
  std::string field;
  append_field(field, number, contents);
  return field;
}

}  // namespace

TF_Buffer* TF_CreateConfig(unsigned char enable_xla_compilation, unsigned char gpu_memory_allow_growth,
                           unsigned int num_cpu_devices) {
  return guarded(nullptr, [&] {
    const std::string device_count = nested(1, nested(1, "CPU") + integer(2, static_cast<int32_t>(num_cpu_devices)));
    const std::string inter_op_threads = integer(5, 1);
    const std::string allow_growth = nested(6, gpu_memory_allow_growth ? integer(4, 1) : "");
    const std::string jit_level = nested(10, nested(3, integer(5, enable_xla_compilation ? 1 : -1)));
    return new_buffer(cat(device_count, inter_op_threads, allow_growth, jit_level)).release();
  });
}

TF_Buffer* TF_CreateRunOptions(unsigned char enable_full_trace) {
  constexpr int kFullTrace = 3;
  return guarded(nullptr, [&] { return new_buffer(enable_full_trace ? integer(1, kFullTrace) : "").release(); });
}
