#include "base/dtype.h"

#include "base/error.h"

namespace runnel {
namespace {

struct DTypeRow {
  std::string_view name;
  size_t size;
};

// Indexed by DType. Resources and variants are stored as a std::shared_ptr.
constexpr DTypeRow kRows[kDTypeCount] = {
    {"invalid", 0},
    {"float", 4},
    {"double", 8},
    {"int32", 4},
    {"uint8", 1},
    {"int16", 2},
    {"int8", 1},
    {"string", 24},
    {"complex64", 8},
    {"int64", 8},
    {"bool", 1},
    {"qint8", 1},
    {"quint8", 1},
    {"qint32", 4},
    {"bfloat16", 2},
    {"qint16", 2},
    {"quint16", 2},
    {"uint16", 2},
    {"complex128", 16},
    {"half", 2},
    {"resource", 2 * sizeof(void*)},
    {"variant", 2 * sizeof(void*)},
    {"uint32", 4},
    {"uint64", 8},
    {"float8_e5m2", 1},
    {"float8_e4m3fn", 1},
    {"float8_e4m3fnuz", 1},
    {"float8_e4m3b11fnuz", 1},
    {"float8_e5m2fnuz", 1},
    {"int4", 1},
    {"uint4", 1},
};

const DTypeRow& row_of(DType dtype) { return kRows[is_valid(dtype) ? static_cast<int>(dtype) : 0]; }

}  // namespace

bool is_valid(DType dtype) { return static_cast<int>(dtype) > 0 && static_cast<int>(dtype) < kDTypeCount; }
size_t element_size(DType dtype) { return row_of(dtype).size; }
std::string_view dtype_name(DType dtype) { return row_of(dtype).name; }

DType dtype_from_name(std::string_view name) {
  for (int value = 1; value < kDTypeCount; ++value) {
    if (kRows[value].name == name) return static_cast<DType>(value);
  }
  return DType::kInvalid;
}

void append_text(std::string& out, DType dtype) {
  out += is_valid(dtype) ? std::string(dtype_name(dtype)) : cat("invalid dtype ", static_cast<int>(dtype));
}

void append_text(std::string& out, DTypeSet set) {
  const char* separator = "";
  for (int value = 1; value < kDTypeCount; ++value) {
    if (!set.contains(static_cast<DType>(value))) continue;
    out += separator;
    out += kRows[value].name;
    separator = ", ";
  }
}

void fail_unsupported_dtype(DType dtype, DTypeSet supported) {
  fail(Code::kInvalidArgument, "dtype ", dtype, " is not supported here; the supported ones are ", supported);
}

}  // namespace runnel
