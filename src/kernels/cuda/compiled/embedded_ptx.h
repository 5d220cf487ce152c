// The PTX that the build made from the *.ptx.cu files, out of which kernels are put together at run time.
#pragma once

#include <string_view>

namespace runnel::cuda {

// Its body, in braces. Empty if there is none, or if it needs a table or another function.
std::string_view ptx_function(std::string_view name);
// Its whole definition.
std::string_view ptx_attention_kernel(std::string_view name);

// The line that names their version of PTX.
std::string_view ptx_version();

}  // namespace runnel::cuda
