// Writes JSON. Each function returns the text of one value.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/support/text.h"

namespace runnel::cli {

using JsonFields = std::vector<std::pair<std::string_view, std::string>>;

// A byte that is not UTF-8 is taken as Latin-1.
std::string json_string(std::string_view text);
// Null for an empty text.
std::string json_optional(std::string_view text);
std::string json_bool(bool value);
std::string json_integer(int64_t value);
// Null unless it is finite.
std::string json_number(double value);
std::string json_object(const JsonFields& fields);

template <class Range, class ToJson>
std::string json_array(const Range& items, const ToJson& to_json) {
  std::vector<std::string> values;
  for (const auto& item : items) values.push_back(to_json(item));
  return "[" + join(values) + "]";
}

}  // namespace runnel::cli
