#pragma once

#include <string_view>

#include "base/attrs.h"

namespace runnel {

// The shared name with which eager clients ask for a new variable on every run.
inline constexpr std::string_view kAnonymousName = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

// The name, within its container, of the variable or table that a node makes.
inline std::string_view resource_name(const Attrs& attrs, std::string_view node_name) {
  const std::string& shared_name = attrs.get_string("shared_name");
  return shared_name.empty() ? node_name : shared_name;
}

}  // namespace runnel
