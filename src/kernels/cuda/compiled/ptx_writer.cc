#include "kernels/cuda/compiled/ptx_writer.h"

#include <algorithm>

#include "base/scalar_types.h"
#include "kernels/cuda/compiled/embedded_ptx.h"

namespace runnel::cuda {
namespace {

constexpr int kWordBytes = 4;
constexpr int kAmpere = 80;
constexpr int kHopper = 90;
constexpr const char* kPrefixes[] = {"%word", "%address", "%test"};

std::string guarded_by(const Register& guard) { return guard.empty() ? "" : cat('@', guard, ' '); }

std::string access_type(int bytes) {
  return bytes < kWordBytes    ? cat(".u", 8 * bytes)
         : bytes == kWordBytes ? ".b32"
                               : cat(".v", bytes / kWordBytes, ".b32");
}

std::string listed(const std::vector<Register>& words) {
  return words.size() == 1 ? words[0] : cat('{', join(words, ", "), '}');
}

}  // namespace

std::string replaced(std::string_view text, std::string_view mark, std::string_view replacement) {
  std::string result;
  for (size_t at = text.find(mark); at != std::string_view::npos; at = text.find(mark)) {
    result.append(text.substr(0, at)).append(replacement);
    text.remove_prefix(at + mark.size());
  }
  return result.append(text);
}

Register PtxWriter::fresh(Kind kind) { return cat(kPrefixes[kind], counts_[kind]++); }

Register PtxWriter::value_of(Kind kind, const std::string& pattern) {
  Register& result = values_[pattern];
  if (!result.empty()) return result;
  result = fresh(kind);
  line(replaced(pattern, "#", result));
  return result;
}

// Its body is pasted in, because the driver's compiler would make real calls.
Register PtxWriter::call(const std::string& function, std::span<const Register> operands, float parameter) {
  std::string bindings = cat("mov.b32 parameter, ", bits_as<uint32_t>(parameter), ';');
  for (size_t k = 0; k < operands.size(); ++k) bindings += cat(" mov.b32 operand", k, ", ", operands[k], ';');
  Register& result = values_[function + bindings];
  if (!result.empty()) return result;
  result = fresh(kWord);
  line("{ .reg .b32 operand<3>, parameter, result; ", bindings);
  line(replaced(ptx_function(function), "\tret;", "\tbra done;"), "done: mov.b32 ", result, ", result; }");
  return result;
}

std::vector<Register> PtxWriter::load(std::string_view space, const std::string& address, int bytes, int count,
                                      const Register& guard) {
  std::vector<Register>& elements = loads_[cat(address, access_type(bytes * count), guard)];
  if (!elements.empty()) return elements;
  std::vector<Register> words(std::max(bytes * count / kWordBytes, 1));
  for (Register& each : words) {
    each = fresh(kWord);
    if (!guard.empty()) line("mov.b32 ", each, ", 0;");
  }
  line(guarded_by(guard), "ld.", space, access_type(bytes * count), ' ', listed(words), ", [", address, "];");
  for (int at = 0; at < bytes * count; at += bytes) {
    const Register& whole = words[at / kWordBytes];
    const bool is_alone = bytes == kWordBytes || count == 1;
    elements.push_back(is_alone ? whole : word("bfe.u32", whole, at % kWordBytes * 8, bytes * 8));
  }
  return elements;
}

void PtxWriter::store(std::string_view space, const std::string& address, int bytes, std::span<const Register> elements,
                      const Register& guard) {
  std::vector<Register> words;
  int at = 0;
  for (const Register& element : elements) {
    if (at % kWordBytes == 0) {
      words.push_back(element);
    } else {
      words.back() = word("bfi.b32", element, words.back(), at % kWordBytes * 8, bytes * 8);
    }
    at += bytes;
  }
  line(guarded_by(guard), "st.", space, access_type(at), " [", address, "], ", listed(words), ';');
}

Register PtxWriter::widened(DType dtype, const Register& stored) {
  if (dtype == DType::kBfloat16) return word("shl.b32", stored, 16);
  if (dtype == DType::kInt8) return word("bfe.s32", stored, 0, 8);
  if (dtype != DType::kHalf) return stored;
  return value_of(kWord, cat("{ .reg .b16 h; cvt.u16.u32 h, ", stored, "; cvt.f32.f16 #, h; }"));
}

Register PtxWriter::rounded(DType dtype, const Register& result) {
  if (dtype == DType::kHalf) {
    return value_of(kWord, cat("{ .reg .b16 h; cvt.rn.f16.f32 h, ", result, "; cvt.f32.f16 #, h; }"));
  }
  if (dtype != DType::kBfloat16) return result;
  return architecture_ >= kAmpere ? word("cvt.rn.bf16x2.f32", result, "0f00000000")
                                  : call("float_to_bfloat16", {&result, 1});
}

// The NaN that a card rounds to is the largest integer of its width, and no number lies above ours.
Register PtxWriter::narrowed(DType dtype, const Register& result) {
  if (dtype == DType::kBfloat16) return word("shr.u32", word("min.s32", result, "0x7fc00000"), 16);
  if (dtype == DType::kHalf) {
    return value_of(kWord,
                    cat("{ .reg .b16 h; cvt.rn.f16.f32 h, ", result, "; min.s16 h, h, 0x7e00; cvt.u32.u16 #, h; }"));
  }
  if (dtype != DType::kFloat) return result;
  return word("selp.b32", "0x7fc00000", result, value(kTest, "setp.nan.f32", result, result));
}

Register PtxWriter::paired(DType dtype, const Register& low, const Register& high) {
  return word(dtype == DType::kHalf ? "cvt.rn.f16x2.f32" : "cvt.rn.bf16x2.f32", high, low);
}

std::string PtxWriter::preamble() const {
  constexpr int kTuring = 75;
  const int target = architecture_ >= kHopper ? kHopper : architecture_ >= kAmpere ? kAmpere : kTuring;
  return cat(ptx_version(), "\n.target sm_", target, "\n.address_size 64\n");
}

std::string PtxWriter::code() const {
  return cat("{\n.reg .b32 ", kPrefixes[kWord], '<', counts_[kWord] + 1, ">;\n.reg .b64 ", kPrefixes[kAddress], '<',
             counts_[kAddress] + 1, ">;\n.reg .pred ", kPrefixes[kTest], '<', counts_[kTest] + 1, ">;\n", code_, "}\n");
}

}  // namespace runnel::cuda
