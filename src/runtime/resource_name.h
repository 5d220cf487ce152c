#pragma once

#include <string_view>

#include "base/attrs.h"

namespace runnel {

// The name, within its container, of the variable or table that a node makes.
inline std::string_view resource_name(const Attrs& attrs, std::string_view node_name) {
  const std::string& shared_name = attrs.get_string("shared_name");
  return shared_name.empty() ? node_name : shared_name;
}

}  // namespace runnel
