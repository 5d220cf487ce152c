// What each segment and scatter op computes. Every device registers its kernels from these tables.
#pragma once

#include "base/dtype.h"
#include "numerics/segment_order.h"

namespace runnel::segment {

inline constexpr DTypeSet kNumbers = NumericTypes::kSet;
inline constexpr DTypeSet kReals = RealTypes::kSet;
inline constexpr DTypeSet kFloats = FloatTypes::kSet;
using BinTypes = Types<float, double, int32_t, int64_t>;

inline constexpr SegmentRule kSum{Reduction::kSum, Finish::kStore, Empty::kZero};
inline constexpr SegmentRule kMean{Reduction::kSum, Finish::kMean, Empty::kZero};
inline constexpr SegmentRule kSqrtN{Reduction::kSum, Finish::kSqrtN, Empty::kZero};
inline constexpr SegmentRule kProduct{Reduction::kProduct, Finish::kStore, Empty::kNeutral};
inline constexpr SegmentRule kMinimum{Reduction::kMinimum, Finish::kStore, Empty::kNeutral};
inline constexpr SegmentRule kMaximum{Reduction::kMaximum, Finish::kStore, Empty::kNeutral};

struct SegmentOp {
  const char* name;
  SegmentRule rule;
  DTypeSet dtypes;
};

// (data, segment_ids, num_segments)
inline constexpr SegmentOp kUnsortedOps[] = {
    {"UnsortedSegmentSum", kSum, kNumbers},
    {"UnsortedSegmentProd", kProduct, kNumbers},
    {"UnsortedSegmentMin", kMinimum, kReals},
    {"UnsortedSegmentMax", kMaximum, kReals},
};

// (data, segment_ids), and num_segments for the V2 forms
inline constexpr SegmentOp kSortedOps[] = {
    {"SegmentSum", kSum, kNumbers},
    {"SegmentMean", kMean, kNumbers},
    {"SegmentProd", kProduct, kNumbers},
    {"SegmentMin", {Reduction::kMinimum, Finish::kStore, Empty::kZero}, kReals},
    {"SegmentMax", {Reduction::kMaximum, Finish::kStore, Empty::kZero}, kReals},
    {"SegmentSumV2", kSum, kNumbers},
    {"SegmentProdV2", kProduct, kNumbers},
    {"SegmentMinV2", kMinimum, kReals},
    {"SegmentMaxV2", kMaximum, kReals},
};

// (data, indices, segment_ids), and num_segments where the name says so
inline constexpr SegmentOp kSparseOps[] = {
    {"SparseSegmentSum", kSum, kReals},      {"SparseSegmentSumWithNumSegments", kSum, kReals},
    {"SparseSegmentMean", kMean, kFloats},   {"SparseSegmentMeanWithNumSegments", kMean, kFloats},
    {"SparseSegmentSqrtN", kSqrtN, kFloats}, {"SparseSegmentSqrtNWithNumSegments", kSqrtN, kFloats},
};

// (grad, indices, segment_ids, output_dim0), with the forward op's rule. The V2 forms output only the rows in use.
inline constexpr SegmentOp kSparseGradientOps[] = {
    {"SparseSegmentSumGrad", kSum, kFloats},     {"SparseSegmentSumGradV2", kSum, kFloats},
    {"SparseSegmentMeanGrad", kMean, kFloats},   {"SparseSegmentMeanGradV2", kMean, kFloats},
    {"SparseSegmentSqrtNGrad", kSqrtN, kFloats}, {"SparseSegmentSqrtNGradV2", kSqrtN, kFloats},
};

// Of the updates to one row, the last is assigned and each divides in turn. The others are first reduced as a segment.
enum class Update { kAssign, kDivide, kAdd, kSubtract, kMultiply, kMinimum, kMaximum };

constexpr SegmentRule rule_of(Update update) {
  const Reduction reduction = update == Update::kMultiply  ? Reduction::kProduct
                              : update == Update::kMinimum ? Reduction::kMinimum
                              : update == Update::kMaximum ? Reduction::kMaximum
                                                           : Reduction::kSum;
  return {reduction, update == Update::kSubtract ? Finish::kSubtract : Finish::kCombine, Empty::kKeep};
}

// The ops that make one kind of update, each taking (target, indices, updates). Null where there is no such op.
struct ScatterOps {
  Update update;
  DTypeSet dtypes;
  const char* resource;
  const char* reference;
  const char* resource_nd;
  const char* reference_nd;
  const char* tensor_nd;
};

inline constexpr ScatterOps kScatterOps[] = {
    {Update::kAssign, kDataTypes, "ResourceScatterUpdate", "ScatterUpdate", "ResourceScatterNdUpdate",
     "ScatterNdUpdate", "TensorScatterUpdate"},
    {Update::kAdd, kNumbers | DType::kBool, "ResourceScatterAdd", "ScatterAdd", "ResourceScatterNdAdd", "ScatterNdAdd",
     "TensorScatterAdd"},
    {Update::kAdd, kNumbers | DType::kBool, nullptr, nullptr, nullptr, nullptr, "ScatterNdNonAliasingAdd"},
    {Update::kSubtract, kNumbers, "ResourceScatterSub", "ScatterSub", "ResourceScatterNdSub", "ScatterNdSub",
     "TensorScatterSub"},
    {Update::kMultiply, kNumbers, "ResourceScatterMul", "ScatterMul"},
    {Update::kDivide, kNumbers, "ResourceScatterDiv", "ScatterDiv"},
    {Update::kMinimum, kReals | DType::kBool, "ResourceScatterMin", "ScatterMin", "ResourceScatterNdMin",
     "ScatterNdMin", "TensorScatterMin"},
    {Update::kMaximum, kReals | DType::kBool, "ResourceScatterMax", "ScatterMax", "ResourceScatterNdMax",
     "ScatterNdMax", "TensorScatterMax"},
};

// Rows of elements, and how to reduce them.
struct Elements {
  DType dtype;
  Reduction reduction;
  int parts;  // how many of these make one element of the tensor
};

// Fewer cases for kernels to build: a complex sum is two real sums, and bools are bytes whose sum is their maximum.
constexpr Elements simplest_elements(DType dtype, Reduction reduction) {
  if (dtype == DType::kBool) return {DType::kUint8, reduction == Reduction::kSum ? Reduction::kMaximum : reduction, 1};
  if (is_complex(dtype) && reduction == Reduction::kSum) return {real_dtype(dtype), reduction, 2};
  return {dtype, reduction, 1};
}

constexpr DType total_dtype(DType dtype) {
  return dtype == DType::kHalf || dtype == DType::kBfloat16 ? DType::kFloat : dtype;
}

// Calls `visitor.operator()<kReduction, T>()` for simplest elements whose dtype is one of `Reals` or complex.
template <class Reals, class Visitor>
void dispatch_reduction(Reduction reduction, DType dtype, Visitor visitor) {
  const auto visit = [&]<Reduction kReduction, class List>() {
    dispatch(List{}, dtype, [&]<class T>() { visitor.template operator()<kReduction, T>(); });
  };
  if (reduction == Reduction::kSum) visit.template operator()<Reduction::kSum, Reals>();
  if (reduction == Reduction::kProduct) visit.template operator()<Reduction::kProduct, Join<Reals, ComplexTypes>>();
  if (reduction == Reduction::kMinimum) visit.template operator()<Reduction::kMinimum, Reals>();
  if (reduction == Reduction::kMaximum) visit.template operator()<Reduction::kMaximum, Reals>();
}

}  // namespace runnel::segment
