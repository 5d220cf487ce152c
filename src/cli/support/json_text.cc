#include "cli/support/json_text.h"

#include <charconv>
#include <cmath>

#include "cli/support/unicode.h"

namespace runnel::cli {

std::string json_string(std::string_view text) {
  std::string json = "\"";
  while (!text.empty()) {
    const auto lead = static_cast<unsigned char>(text[0]);
    const size_t length = character_length(text);
    const bool is_plain = length > 0 && lead >= ' ' && lead != '"' && lead != '\\';
    json += is_plain ? std::string(text.substr(0, length)) : "\\u" + hexadecimal(lead, 4);
    text.remove_prefix(is_plain ? length : 1);
  }
  return json + '"';
}

std::string json_optional(std::string_view text) { return text.empty() ? "null" : json_string(text); }

std::string json_bool(bool value) { return value ? "true" : "false"; }

std::string json_integer(int64_t value) { return std::to_string(value); }

std::string json_number(double value) {
  if (!std::isfinite(value)) return "null";
  char text[32];
  return {text, std::to_chars(text, text + sizeof text, value).ptr};
}

std::string json_object(const JsonFields& fields) {
  std::string json;
  for (const auto& [key, value] : fields) {
    json.append(json.empty() ? "" : ", ").append(json_string(key)).append(": ").append(value);
  }
  return "{" + json + "}";
}

}  // namespace runnel::cli
