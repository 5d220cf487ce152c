// Writes straight-line PTX. Asking twice for the same value gives the same register, and writes nothing.
#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/dtype.h"
#include "base/error.h"

namespace runnel::cuda {

using Register = std::string;

std::string replaced(std::string_view text, std::string_view mark, std::string_view replacement);

class PtxWriter {
 public:
  enum Kind { kWord, kAddress, kTest };

  // `architecture` is as in Card::code_architecture.
  explicit PtxWriter(int architecture) : architecture_(architecture) {}

  // The result of one instruction.
  template <class... Operands>
  Register value(Kind kind, std::string_view instruction, const Operands&... operands) {
    return value_of(kind, cat(instruction, " #", cat(", ", operands)..., ';'));
  }
  template <class... Operands>
  Register word(std::string_view instruction, const Operands&... operands) {
    return value(kWord, instruction, operands...);
  }
  template <class... Parts>
  void line(const Parts&... parts) {
    code_ += cat(parts..., '\n');
  }

  // Of functions.ptx.cu.
  Register call(const std::string& function, std::span<const Register> operands, float parameter = 0);

  // Neighbouring elements of `bytes` each, in the low bits of their registers. Where the `guard` is false, a load gives
  // zeros and a store does nothing; an empty one is true. `space` is "global" or "shared".
  std::vector<Register> load(std::string_view space, const std::string& address, int bytes, int count,
                             const Register& guard);
  void store(std::string_view space, const std::string& address, int bytes, std::span<const Register> elements,
             const Register& guard);

  // Between an element as it is stored and as it is computed with; see functions.ptx.cu.
  Register widened(DType dtype, const Register& stored);
  Register rounded(DType dtype, const Register& result);
  // For a rounded result. It makes a NaN canonical.
  Register narrowed(DType dtype, const Register& result);

  // Two results, rounded to a half type, in one word. A NaN may get any bits. Needs Ampere.
  Register paired(DType dtype, const Register& low, const Register& high);

  // The first lines of a module.
  std::string preamble() const;
  // In braces of its own.
  std::string code() const;

 private:
  // Each '#' stands for the new register.
  Register value_of(Kind kind, const std::string& pattern);
  Register fresh(Kind kind);

  int architecture_;
  int counts_[kTest + 1] = {};
  std::string code_;
  std::unordered_map<std::string, Register> values_;
  std::unordered_map<std::string, std::vector<Register>> loads_;
};

}  // namespace runnel::cuda
