// Ops that only move elements, on seeded random shapes, against references that find one element at a time.
#include <algorithm>
#include <array>

#include "array/helpers.h"

namespace runnel::test {
namespace {

// Builds a tensor from the address of each of its elements.
Tensor build(DType dtype, const Dims& shape, const std::function<const void*(Dims)>& element) {
  Tensor result(dtype, shape);
  Dims place = Dims::filled(shape.size(), 0);
  for (int64_t i = 0; i < result.size(); ++i) {
    copy_elements(dtype, element(place), result.data<char>() + i * element_size(dtype), 1);
    for (int axis = shape.size() - 1; axis >= 0 && ++place[axis] == shape[axis]; --axis) place[axis] = 0;
  }
  return result;
}

const void* at(const Tensor& tensor, const Dims& place) {
  int64_t index = 0;
  for (int axis = 0; axis < tensor.rank(); ++axis) index = index * tensor.dim(axis) + place[axis];
  return tensor.data<char>() + index * element_size(tensor.dtype());
}

// The parameter is the seed. It also picks the element width, and whether tensors are large enough to be tiled.
class Movement : public ::testing::TestWithParam<int> {
 protected:
  Tensor filled(const Dims& shape) {
    if (dtype != DType::kString) return random.tensor(dtype, shape, 1, 120);
    Tensor texts(dtype, shape);
    for (TString& text : texts.values<TString>())
      text = std::string(random.between(0, 30), '.') + cat(random.bits() % 999);
    return texts;
  }

  Dims any_shape(int rank) {
    Dims shape;
    for (int axis = 0; axis < rank; ++axis) shape.push_back(random.between(1, 4));
    if (GetParam() % 7 == 6) shape[random.between(0, rank - 1)] = 0;
    if (GetParam() % 5 < 2) {
      shape[random.between(0, rank - 1)] = random.between(30, 70);
      shape[random.between(0, rank - 1)] = random.between(30, 70);
    }
    return shape;
  }

  Tensor any_tensor() { return filled(any_shape(static_cast<int>(random.between(1, 4)))); }
  int any_axis(const Tensor& x) { return static_cast<int>(random.between(0, x.rank() - 1)); }

  Random random{static_cast<uint64_t>(GetParam())};
  DType dtype = std::array{DType::kFloat, DType::kUint8,      DType::kHalf,
                           DType::kInt64, DType::kComplex128, DType::kString}[GetParam() % 6];
  Tensor zero = Tensor::zeros(dtype, {});
};

INSTANTIATE_TEST_SUITE_P(, Movement, ::testing::Range(0, 18));

TEST_P(Movement, TransposesReversesAndRolls) {
  const Tensor x = any_tensor();
  Dims order;
  for (int axis = 0; axis < x.rank(); ++axis) order.insert(static_cast<int>(random.between(0, axis)), axis);
  Dims shape;
  for (const int64_t axis : order) shape.push_back(x.shape()[axis]);
  EXPECT_EQ(run("Transpose", {x, list(order)}), build(dtype, shape, [&](Dims place) {
              Dims source = place;
              for (int i = 0; i < x.rank(); ++i) source[order[i]] = place[i];
              return at(x, source);
            }));

  const Dims axes = order.slice(0, static_cast<int>(random.between(1, x.rank())));
  EXPECT_EQ(run("ReverseV2", {x, list(axes)}), build(dtype, x.shape(), [&](Dims place) {
              for (const int64_t axis : axes) place[axis] = x.shape()[axis] - 1 - place[axis];
              return at(x, place);
            }));

  Dims shifts;
  for (int i = 0; i < axes.size(); ++i) shifts.push_back(random.between(-100, 100));
  EXPECT_EQ(run("Roll", {x, list(shifts), list(axes)}), build(dtype, x.shape(), [&](Dims place) {
              for (int i = 0; i < axes.size(); ++i) {
                const int64_t size = x.shape()[axes[i]];
                place[axes[i]] = (place[axes[i]] - shifts[i] + 100 * size) % size;
              }
              return at(x, place);
            }));
}

TEST_P(Movement, SlicesWithStridesAndWritesThemBack) {
  const Tensor x = any_tensor();
  Dims begin, end, strides, shape;
  for (const int64_t size : x.shape()) {
    const int64_t step = std::array{1, 1, 2, -1, -3}[random.between(0, 4)];
    const int64_t first = size == 0 ? 0 : step > 0 ? random.between(0, size / 3) : random.between(size / 2, size - 1);
    begin.push_back(random.bits() % 2 == 0 ? first : first - size);
    end.push_back(step > 0 ? 1000 : -1000);
    strides.push_back(step);
    shape.push_back(size == 0 ? 0 : step > 0 ? ceil_div(size - first, step) : first / -step + 1);
  }
  const auto source_of = [&](Dims place) {
    for (int i = 0; i < x.rank(); ++i) place[i] = (begin[i] + x.dim(i)) % x.dim(i) + place[i] * strides[i];
    return place;
  };
  const Tensor slice = run("StridedSlice", {x, list(begin), list(end), list(strides)});
  EXPECT_EQ(slice, build(dtype, shape, [&](const Dims& place) { return at(x, source_of(place)); }));

  const Tensor update = filled(shape);
  const auto written_on = [&](const Tensor& base) {
    const Tensor result = base.clone();
    build(dtype, shape, [&](const Dims& place) {
      copy_elements(dtype, at(update, place), const_cast<void*>(at(result, source_of(place))), 1);
      return zero.raw();
    });
    return result;
  };
  EXPECT_EQ(run("TensorStridedSliceUpdate", {x, list(begin), list(end), list(strides), update}), written_on(x));
  EXPECT_EQ(run("StridedSliceGrad", {list(x.shape()), list(begin), list(end), list(strides), update}),
            written_on(Tensor::zeros(dtype, x.shape())));
}

TEST_P(Movement, SplitsAndJoins) {
  const Tensor x = any_tensor();
  const int axis = any_axis(x);
  const int64_t first = random.between(0, x.dim(axis));
  const int64_t second = random.between(0, x.dim(axis) - first);
  Tensors pieces = run_op("SplitV", {x, list({first, -1, second}), number(axis)}, {{"num_split", 3}});
  Dims begin = Dims::filled(x.rank(), 0);
  for (const Tensor& piece : pieces) {
    EXPECT_EQ(piece, build(dtype, piece.shape(), [&](Dims place) {
                place[axis] += begin[axis];
                return at(x, place);
              }));
    EXPECT_EQ(run("Slice", {x, list(begin), list(piece.shape())}), piece);
    begin[axis] += piece.dim(axis);
  }
  pieces.push_back(number(axis - x.rank()));
  EXPECT_EQ(run("ConcatV2", pieces), x);

  if (x.dim(axis) == 0) return;
  const Tensors layers = run_op("Unpack", {x}, {{"axis", axis}, {"num", x.dim(axis)}});
  EXPECT_EQ(layers.back(), build(dtype, layers.back().shape(), [&](Dims place) {
              place.insert(axis, x.dim(axis) - 1);
              return at(x, place);
            }));
  EXPECT_EQ(run("Pack", layers, {{"axis", axis}}), x);
}

TEST_P(Movement, PadsAndTiles) {
  const Tensor x = filled(any_shape(static_cast<int>(random.between(1, 3))));
  Dims paddings, padded, multiples, tiled;
  for (const int64_t size : x.shape()) {
    const int64_t most = std::clamp<int64_t>(size - 1, 0, 5);
    paddings.append({random.between(0, most), random.between(0, most)});
    padded.push_back(size + paddings.back() + paddings[paddings.size() - 2]);
    multiples.push_back(size > 9 ? 1 : random.between(1, 3));
    tiled.push_back(size * multiples.back());
  }
  const Tensor value = filled({});
  const auto padded_with = [&](int skipped) {  // a negative number stands for the constant
    return build(dtype, padded, [&](Dims place) -> const void* {
      for (int64_t i = 0; i < x.rank(); ++i) {
        const int64_t size = x.shape()[i];
        place[i] -= paddings[2 * i];
        if (place[i] >= 0 && place[i] < size) continue;
        if (skipped < 0) return value.raw();
        place[i] = place[i] < 0 ? skipped - 1 - place[i] : 2 * size - 1 - skipped - place[i];
      }
      return at(x, place);
    });
  };
  EXPECT_EQ(run("PadV2", {x, pairs(paddings), value}), padded_with(-1));
  EXPECT_EQ(run("MirrorPad", {x, pairs(paddings)}, {{"mode", "SYMMETRIC"}}), padded_with(0));
  EXPECT_EQ(run("MirrorPad", {x, pairs(paddings)}, {{"mode", "REFLECT"}}), padded_with(1));
  EXPECT_EQ(run("Fill", {list(padded), value}), build(dtype, padded, [&](const Dims&) { return value.raw(); }));
  EXPECT_EQ(run("Tile", {x, list(multiples)}), build(dtype, tiled, [&](Dims place) {
              for (int i = 0; i < x.rank(); ++i) place[i] %= x.dim(i);
              return at(x, place);
            }));
}

TEST_P(Movement, GathersWithBatchAxes) {
  const Tensor x = any_tensor();
  const int axis = any_axis(x);
  const int batch = static_cast<int>(random.between(0, axis));
  const int64_t picks = x.dim(axis) == 0 ? 0 : random.between(1, 9);
  const Tensor indices = random.tensor(DType::kInt32, x.shape().slice(0, batch).append({picks}), 0, x.dim(axis));
  Dims shape = x.shape();
  shape[axis] = picks;
  EXPECT_EQ(run("GatherV2", {x, indices, number(axis)}, {{"batch_dims", batch}}), build(dtype, shape, [&](Dims place) {
              place[axis] = *static_cast<const int32_t*>(at(indices, place.slice(0, batch).append({place[axis]})));
              return at(x, place);
            }));
}

TEST_P(Movement, MovesBlocksToTheBatchAndBack) {
  const Tensor x = filled(any_shape(4));
  const Dims block = {random.between(1, 3), random.between(1, 3)};
  Dims paddings;
  Dims shape = x.shape();
  for (int i = 0; i < 2; ++i) {
    const int64_t before = random.between(0, 4);
    shape[i + 1] = ceil_div(x.dim(i + 1) + before, block[i]);
    paddings.append({before, shape[i + 1] * block[i] - before - x.dim(i + 1)});
    shape[0] *= block[i];
  }
  const Tensor batch = run("SpaceToBatchND", {x, list(block), pairs(paddings)});
  EXPECT_EQ(batch, build(dtype, shape, [&](const Dims& place) -> const void* {
              const int64_t row = place[1] * block[0] + place[0] / x.dim(0) / block[1] - paddings[0];
              const int64_t column = place[2] * block[1] + place[0] / x.dim(0) % block[1] - paddings[2];
              if (row < 0 || row >= x.dim(1) || column < 0 || column >= x.dim(2)) return zero.raw();
              return at(x, {place[0] % x.dim(0), row, column, place[3]});
            }));
  EXPECT_EQ(run("BatchToSpaceND", {batch, list(block), pairs(paddings)}), x);
}

TEST_P(Movement, MovesBlocksToTheDepthAndBack) {
  const int64_t side = random.between(2, 3);
  const int64_t channels = random.between(1, 5);
  const Dims depth = {2, random.between(1, 9), random.between(1, 9), side * side * channels};
  const Tensor x = filled({2, depth[1] * side, depth[2] * side, channels});
  const Tensor deep = run("SpaceToDepth", {x}, {{"block_size", side}});
  EXPECT_EQ(deep, build(dtype, depth, [&](const Dims& p) {
              return at(x, {p[0], p[1] * side + p[3] / channels / side, p[2] * side + p[3] / channels % side,
                            p[3] % channels});
            }));
  EXPECT_EQ(run("DepthToSpace", {deep}, {{"block_size", side}}), x);

  const auto channels_first = [](const Tensor& image) { return run("Transpose", {image, list({0, 3, 1, 2})}); };
  const Attrs attrs = {{"block_size", side}, {"data_format", "NCHW"}};
  EXPECT_EQ(run("SpaceToDepth", {channels_first(x)}, attrs), channels_first(deep));
  EXPECT_EQ(run("DepthToSpace", {channels_first(deep)}, attrs), channels_first(x));
}

TEST(StridedSlice, ObeysEveryMask) {
  const Tensor x = counting({2, 3, 4});
  const auto slice = [&](const Dims& begin, const Dims& end, const Dims& strides, const Attrs& masks) {
    return run("StridedSlice", {x, longs(begin), longs(end), longs(strides)}, masks);
  };
  // x[-1, ..., None, ::-2]
  EXPECT_EQ(
      slice({-1, 0, 0, 0}, {0, 0, 0, 0}, {1, 1, 1, -2},
            {{"shrink_axis_mask", 1}, {"ellipsis_mask", 2}, {"new_axis_mask", 4}, {"begin_mask", 8}, {"end_mask", 8}}),
      ints({3, 1, 2}, {15, 13, 19, 17, 23, 21}));
  EXPECT_EQ(slice({1}, {0}, {1}, {}), ints({0, 3, 4}, {}));
  EXPECT_EQ(slice({INT64_MAX, 0, 0}, {INT64_MIN, 1, 9}, {INT64_MIN, 1, INT64_MAX}, {}), ints({1, 1, 1}, {12}));
}

TEST(StridedSlice, AssignsABroadcastValueToAVariable) {
  TestGraph graph;
  const Tensor initial = counting({2, 3});
  const Value handle = graph.variable(initial);
  const auto assign = [&](const Tensor& value) {
    graph.execute(graph.node("ResourceStridedSliceAssign", {handle, graph.ints({0, 1}), graph.ints({2, 3}),
                                                            graph.ints({1, 1}), graph.constant(value)}));
  };
  assign(ints({2}, {8, 9}));
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"int32", "float"}, [&] { assign(floats({2}, {8, 9})); }));
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"broadcast"}, [&] { assign(ints({3}, {7, 7, 7})); }));
  EXPECT_EQ(graph.fetch(graph.read(handle)), ints({2, 3}, {0, 8, 9, 3, 8, 9}));
  EXPECT_EQ(initial, counting({2, 3}));
}

TEST(Concat, CutsRowsThatAreLongerThanATile) {
  const Tensor x = counting({3, 20000});
  Tensors pieces = run_op("SplitV", {x, list({5000, 1, 14999}), number(1)}, {{"num_split", 3}});
  EXPECT_EQ(pieces[1], ints({3, 1}, {5000, 25000, 45000}));
  EXPECT_EQ(pieces[2], run("Slice", {x, list({0, 5001}), list({-1, -1})}));
  pieces.insert(pieces.begin(), number(1));
  EXPECT_EQ(run("Concat", pieces), x);
}

TEST(MovementOps, RefuseBadInput) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(refuses("Transpose", {x, list({0, 0})}, "repeats"));
  EXPECT_TRUE(refuses("Transpose", {x, list({0})}, "2 entries"));
  EXPECT_TRUE(refuses("InvertPermutation", {list({0, 2})}, "not in"));
  EXPECT_TRUE(refuses("ConcatV2", {x, counting({3, 3}), number(1)}, "cannot concatenate"));
  EXPECT_TRUE(refuses("Pack", {x, counting({3, 2})}, "one shape"));
  EXPECT_TRUE(refuses("Unpack", {x}, "cannot unpack", {{"num", 3}}));
  EXPECT_TRUE(refuses("Split", {number(1), x}, "evenly", {{"num_split", 2}}));
  EXPECT_TRUE(refuses("SplitV", {x, list({-1, -1}), number(1)}, "-1", {{"num_split", 2}}));
  EXPECT_TRUE(refuses("Slice", {x, longs({0, 1}), longs({1, INT64_MAX})}, "does not fit"));
  EXPECT_TRUE(refuses("StridedSlice", {x, list({0}), list({1}), list({0})}, "zero"));
  EXPECT_TRUE(
      refuses("StridedSlice", {x, list({2}), list({3}), list({1})}, "out of bounds", {{"shrink_axis_mask", 1}}));
  EXPECT_TRUE(refuses("StridedSliceGrad", {list({4}), list({0}), list({2}), list({1}), x}, "dy has shape"));
  EXPECT_TRUE(refuses("Pad", {x, pairs({0, 0, -1, 0})}, "negative"));
  EXPECT_TRUE(refuses("Pad", {x, pairs({0, 0, INT64_MAX, 1}, DType::kInt64)}, "too large"));
  EXPECT_TRUE(refuses("MirrorPad", {x, pairs({2, 0, 0, 0})}, "cannot mirror", {{"mode", "REFLECT"}}));
  EXPECT_TRUE(refuses("Tile", {x, longs({int64_t{1} << 40, int64_t{1} << 40})}, "too many"));
  EXPECT_TRUE(refuses("BroadcastTo", {x, list({2, 4})}, "cannot broadcast"));
  EXPECT_TRUE(refuses("ReverseV2", {x, list({1, -1})}, "more than once"));
  EXPECT_TRUE(refuses("ReverseSequence", {x, list({1, 4})}, "not in", {{"seq_dim", 1}}));
  EXPECT_TRUE(refuses("SpaceToBatchND", {x, list({2}), pairs({0, 0})}, "divisible"));
  EXPECT_TRUE(refuses("BatchToSpaceND", {x, list({0}), pairs({0, 0})}, "positive"));
  EXPECT_TRUE(refuses("DepthToSpace", {counting({1, 1, 1, 3})}, "divisible", {{"block_size", 2}}));
}

}  // namespace
}  // namespace runnel::test
