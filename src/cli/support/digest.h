#pragma once

#include <cstdint>
#include <span>

namespace runnel::cli {

// FNV-1a.
class Digest {
 public:
  template <class Range>
  void add(const Range& items) {
    for (const std::byte byte : std::as_bytes(std::span(items))) {
      value_ = (value_ ^ std::to_integer<uint64_t>(byte)) * 0x100000001b3U;
    }
  }
  uint64_t value() const { return value_; }

 private:
  uint64_t value_ = 0xcbf29ce484222325U;
};

}  // namespace runnel::cli
