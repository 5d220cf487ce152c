#include "kernels/cuda/compiled/embedded_ptx.h"

#include <unordered_map>

#include "base/error.h"

#define RUNNEL_EMBED(symbol, file)                                                                                \
  asm(".pushsection .rodata\n" #symbol ":\n.incbin \"" RUNNEL_PTX_DIRECTORY "/" file "\"\n.byte 0\n.popsection"); \
  extern "C" [[gnu::visibility("hidden")]] const char symbol[]

RUNNEL_EMBED(runnel_functions_ptx, "functions.ptx");
RUNNEL_EMBED(runnel_attention_ptx, "attention.ptx");

namespace runnel::cuda {
namespace {

using Definitions = std::unordered_map<std::string_view, std::string_view>;

// Each begins a line, has its name before the first parenthesis, and ends with a line of one brace.
const Definitions* find_definitions(std::string_view text) {
  constexpr std::string_view kStart = "\n.visible ";
  constexpr std::string_view kEnd = "\n}\n";
  auto* found = new Definitions;
  for (size_t start = text.find(kStart); start != std::string_view::npos; start = text.find(kStart, start + 1)) {
    const std::string_view rest = text.substr(start + kStart.size());
    const std::string_view head = rest.substr(0, rest.find('('));
    found->emplace(head.substr(head.rfind(' ') + 1), rest.substr(0, rest.find(kEnd) + kEnd.size()));
  }
  return found;
}

}  // namespace

std::string_view ptx_function(std::string_view name) {
  constexpr std::string_view kMangledName = "_Z";
  static const Definitions* const functions = find_definitions(runnel_functions_ptx);
  const auto found = functions->find(name);
  if (found == functions->end() || found->second.find(kMangledName) != std::string_view::npos) return {};
  return found->second.substr(found->second.find('{'));
}

std::string_view ptx_attention_kernel(std::string_view name) {
  static const Definitions* const kernels = find_definitions(runnel_attention_ptx);
  const auto found = kernels->find(name);
  if (found == kernels->end()) fail(Code::kInternal, "the CUDA plug-in lacks the kernel ", name);
  return found->second;
}

std::string_view ptx_version() {
  std::string_view text = runnel_functions_ptx;
  text = text.substr(text.find(".version"));
  return text.substr(0, text.find('\n'));
}

}  // namespace runnel::cuda
