#pragma once

#include "runnel/runnel.hpp"

namespace runnel::cli {

struct SessionSettings {
  static constexpr int kAnyDevice = -2;  // as the library chooses
  static constexpr int kCpu = -1;

  int threads = 0;          // 0 for as many as the process may use
  int device = kAnyDevice;  // or a card's number
  bool optimizes = true;
  bool places_softly = true;  // a node that asks for a device may run on another
  bool allows_files = false;

  // All but `allows_files`, in the form that every libtensorflow takes.
  std::string config_proto() const;
  // Unless `allows_files`, the session can only read, and only in `folder`.
  std::unique_ptr<TF_SessionOptions, void (*)(TF_SessionOptions*)> session_options(const std::string& folder) const;
};

// "auto", "cpu", "gpu" or "gpu:N". Throws UsageError for other names, and std::runtime_error if there is no such card.
int parse_device(const std::string& name);

struct Gpus {
  std::vector<std::string> models;
  std::string why_none;
};
Gpus find_gpus();

}  // namespace runnel::cli
