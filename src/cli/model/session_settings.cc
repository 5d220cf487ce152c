#include "cli/model/session_settings.h"

#include <charconv>

#include "cli/support/text.h"
#include "cli/support/usage_error.h"

namespace runnel::cli {
namespace {

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string integer(int field, int64_t value) { return varint(field << 3) + varint(value); }
std::string nested(int field, const std::string& bytes) {
  return varint(field << 3 | 2) + varint(bytes.size()) + bytes;
}

}  // namespace

// The numbers are the fields' in TensorFlow's config.proto.
std::string SessionSettings::config_proto() const {
  const std::string intra_and_inter_op_threads = integer(2, threads) + integer(5, threads);
  const std::string gpu_count = device == kCpu ? nested(1, nested(1, "GPU") + integer(2, 0)) : "";
  const std::string visible_device_list = device >= 0 ? nested(6, nested(5, std::to_string(device))) : "";
  const std::string allow_soft_placement = integer(7, places_softly);
  const std::string opt_level = optimizes ? "" : nested(10, nested(3, integer(3, -1)));
  return intra_and_inter_op_threads + gpu_count + visible_device_list + allow_soft_placement + opt_level;
}

std::unique_ptr<TF_SessionOptions, void (*)(TF_SessionOptions*)> SessionSettings::session_options(
    const std::string& folder) const {
  auto options = detail::own(TF_NewSessionOptions(), TF_DeleteSessionOptions);
  const std::string config = config_proto();
  detail::checked(TF_SetConfig, options.get(), config.data(), config.size());
  if (!allows_files) RN_ConfineFiles(options.get(), folder.c_str());
  return options;
}

int parse_device(const std::string& name) {
  const std::string text = lower_case(name);
  if (text == "auto") return SessionSettings::kAnyDevice;
  if (text == "cpu" || text == "cpu:0") return SessionSettings::kCpu;
  int card = text == "gpu" ? 0 : -1;
  const char* const end = text.data() + text.size();
  if (text.starts_with("gpu:") && std::from_chars(text.data() + 4, end, card).ptr != end) card = -1;
  if (card < 0) throw UsageError("'" + name + "' is not a device; use auto, cpu, gpu or gpu:N");
  const Gpus gpus = find_gpus();
  if (card < std::ssize(gpus.models)) return card;
  throw std::runtime_error(
      "cannot use " + name + ": " +
      (gpus.models.empty() ? gpus.why_none : "this machine has " + counted(gpus.models.size(), "card")));
}

Gpus find_gpus() {
  Gpus gpus;
  const Status status;
  while (const char* name = RN_GpuName(static_cast<int>(gpus.models.size()), status.get()))
    gpus.models.emplace_back(name);
  if (gpus.models.empty()) gpus.why_none = TF_Message(status.get());
  return gpus;
}

}  // namespace runnel::cli
