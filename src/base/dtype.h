// Element types at run time, sets of them, and the bridge to C++ types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/scalar_types.h"

namespace runnel {

// The values are TF_DataType's.
enum class DType : int32_t {
  kInvalid = 0,
  kFloat = 1,
  kDouble = 2,
  kInt32 = 3,
  kUint8 = 4,
  kInt16 = 5,
  kInt8 = 6,
  kString = 7,
  kComplex64 = 8,
  kInt64 = 9,
  kBool = 10,
  kQint8 = 11,
  kQuint8 = 12,
  kQint32 = 13,
  kBfloat16 = 14,
  kQint16 = 15,
  kQuint16 = 16,
  kUint16 = 17,
  kComplex128 = 18,
  kHalf = 19,
  kResource = 20,
  kVariant = 21,
  kUint32 = 22,
  kUint64 = 23,
  kFloat8E5m2 = 24,
  kFloat8E4m3fn = 25,
  kFloat8E4m3fnuz = 26,
  kFloat8E4m3b11fnuz = 27,
  kFloat8E5m2fnuz = 28,
  kInt4 = 29,
  kUint4 = 30,
};
inline constexpr int kDTypeCount = 31;

// Files and the C API mark a reference to an old-style variable by adding this to the dtype.
inline constexpr int kRefDTypeOffset = 100;

bool is_valid(DType dtype);
size_t element_size(DType dtype);  // 0 for an invalid dtype
std::string_view dtype_name(DType dtype);
DType dtype_from_name(std::string_view name);  // kInvalid if unknown
void append_text(std::string& out, DType dtype);

struct DTypeSet {
  uint64_t bits = 0;

  constexpr DTypeSet() = default;
  constexpr DTypeSet(DType dtype)
      : bits(static_cast<uint32_t>(dtype) < 64 ? uint64_t{1} << static_cast<int>(dtype) : 0) {}
  constexpr explicit DTypeSet(uint64_t mask) : bits(mask) {}
  constexpr bool contains(DType dtype) const { return (bits & DTypeSet(dtype).bits) != 0; }
};
constexpr DTypeSet operator|(DTypeSet a, DTypeSet b) { return DTypeSet(a.bits | b.bits); }
constexpr DTypeSet operator|(DType a, DType b) { return DTypeSet(a) | DTypeSet(b); }
void append_text(std::string& out, DTypeSet set);

class TString;

template <class T>
inline constexpr DType kDTypeOf = DType::kInvalid;
#define RUNNEL_DTYPE_OF(Type, value) \
  template <>                        \
  inline constexpr DType kDTypeOf<Type> = DType::value
RUNNEL_DTYPE_OF(float, kFloat);
RUNNEL_DTYPE_OF(double, kDouble);
RUNNEL_DTYPE_OF(Half, kHalf);
RUNNEL_DTYPE_OF(Bfloat16, kBfloat16);
RUNNEL_DTYPE_OF(Complex64, kComplex64);
RUNNEL_DTYPE_OF(Complex128, kComplex128);
RUNNEL_DTYPE_OF(int8_t, kInt8);
RUNNEL_DTYPE_OF(int16_t, kInt16);
RUNNEL_DTYPE_OF(int32_t, kInt32);
RUNNEL_DTYPE_OF(int64_t, kInt64);
RUNNEL_DTYPE_OF(uint8_t, kUint8);
RUNNEL_DTYPE_OF(uint16_t, kUint16);
RUNNEL_DTYPE_OF(uint32_t, kUint32);
RUNNEL_DTYPE_OF(uint64_t, kUint64);
RUNNEL_DTYPE_OF(bool, kBool);
RUNNEL_DTYPE_OF(TString, kString);
#undef RUNNEL_DTYPE_OF

template <class... Ts>
struct Types {
  static constexpr DTypeSet kSet = (DTypeSet() | ... | DTypeSet(kDTypeOf<Ts>));
};

template <class... Lists>
struct JoinTypes;
template <class List>
struct JoinTypes<List> {
  using Type = List;
};
template <class... As, class... Bs, class... Rest>
struct JoinTypes<Types<As...>, Types<Bs...>, Rest...> : JoinTypes<Types<As..., Bs...>, Rest...> {};
template <class... Lists>
using Join = typename JoinTypes<Lists...>::Type;

using FloatTypes = Types<float, double, Half, Bfloat16>;
using ComplexTypes = Types<Complex64, Complex128>;
using IndexTypes = Types<int32_t, int64_t>;
using SignedTypes = Types<int8_t, int16_t, int32_t, int64_t>;
using UnsignedTypes = Types<uint8_t, uint16_t, uint32_t, uint64_t>;
using IntegerTypes = Join<SignedTypes, UnsignedTypes>;
using InexactTypes = Join<FloatTypes, ComplexTypes>;
using RealTypes = Join<FloatTypes, IntegerTypes>;
using NumericTypes = Join<RealTypes, ComplexTypes>;

inline constexpr DTypeSet kQuantizedTypes =
    DType::kQint8 | DType::kQuint8 | DType::kQint16 | DType::kQuint16 | DType::kQint32;
// Elements that memcpy moves.
inline constexpr DTypeSet kPlainTypes = NumericTypes::kSet | DType::kBool | kQuantizedTypes;
// Elements that a plug-in can move: everything but resources and variants.
inline constexpr DTypeSet kDataTypes = kPlainTypes | DType::kString;

constexpr bool is_floating(DType dtype) { return FloatTypes::kSet.contains(dtype); }
constexpr bool is_complex(DType dtype) { return ComplexTypes::kSet.contains(dtype); }
constexpr bool is_integer(DType dtype) { return IntegerTypes::kSet.contains(dtype); }
constexpr bool is_inexact(DType dtype) { return InexactTypes::kSet.contains(dtype); }
constexpr bool holds_objects(DType dtype) { return dtype == DType::kResource || dtype == DType::kVariant; }
constexpr bool is_plain(DType dtype) { return dtype != DType::kString && !holds_objects(dtype); }
constexpr DType real_dtype(DType dtype) {
  if (dtype == DType::kComplex64) return DType::kFloat;
  return dtype == DType::kComplex128 ? DType::kDouble : dtype;
}

[[noreturn]] void fail_unsupported_dtype(DType dtype, DTypeSet supported);

// Calls `visitor.operator()<T>()` for the T of `dtype`: dispatch(FloatTypes{}, dtype, [&]<class T>() { ... }).
template <class... Ts, class Visitor>
void dispatch(Types<Ts...> /*list*/, DType dtype, Visitor&& visitor) {
  if (!((dtype == kDTypeOf<Ts> && (visitor.template operator()<Ts>(), true)) || ...)) {
    fail_unsupported_dtype(dtype, Types<Ts...>::kSet);
  }
}

}  // namespace runnel
