// Protobuf's text format, translated to the wire format that the other parsers read. Fields that Runnel does not model
// are dropped. Malformed text fails with INVALID_ARGUMENT, naming the line and column.
#pragma once

#include <string>
#include <string_view>

namespace runnel {

std::string graph_def_from_text(std::string_view text);
std::string saved_model_from_text(std::string_view text);
std::string api_defs_from_text(std::string_view text);

// Whether a file of either format is in this one.
bool looks_like_text(std::string_view contents);

}  // namespace runnel
