// Whole files. Failures are thrown as std::runtime_error, with the path.
#pragma once

#include <string>
#include <string_view>

namespace runnel::cli {

std::string read_file(const std::string& path);
void write_file(const std::string& path, std::string_view contents);

}  // namespace runnel::cli
