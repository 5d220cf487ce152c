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

// The seed also picks the element width, and whether tensors are large enough to be tiled.
class Movement : public ::testing::TestWithParam<std::tuple<int, const char*>> {
 protected:
  static int seed() { return std::get<int>(GetParam()); }
  static std::string device() { return std::get<const char*>(GetParam()); }
  static Tensors run_all(std::string_view op, const Tensors& inputs, const Attrs& attrs = {}) {
    return run_op(op, inputs, attrs, device());
  }
  static Tensor run(std::string_view op, const Tensors& inputs, const Attrs& attrs = {}) {
    return run_all(op, inputs, attrs).at(0);
  }

  void SetUp() override {
    if (device() == kGpu && !has_gpu()) GTEST_SKIP() << "there is no GPU";
  }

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
    if (seed() % 7 == 6) shape[random.between(0, rank - 1)] = 0;
    if (seed() % 5 < 2) {
      shape[random.between(0, rank - 1)] = random.between(30, 70);
      shape[random.between(0, rank - 1)] = random.between(30, 70);
    }
    return shape;
  }

  Tensor any_tensor() { return filled(any_shape(static_cast<int>(random.between(1, 4)))); }
  int any_axis(const Tensor& x) { return static_cast<int>(random.between(0, x.rank() - 1)); }

  Random random{static_cast<uint64_t>(seed())};
  DType dtype =
      std::array{DType::kFloat, DType::kUint8,      DType::kHalf,
                 DType::kInt64, DType::kComplex128, device() == kCpu ? DType::kString : DType::kComplex64}[seed() % 6];
  Tensor zero = Tensor::zeros(dtype, {});
};

INSTANTIATE_TEST_SUITE_P(
    , Movement, ::testing::Combine(::testing::Range(0, 18), ::testing::Values(kCpu, kGpu)), [](const auto& info) {
      return cat(std::get<0>(info.param), '_', device_label({std::get<1>(info.param), info.index}));
    });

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
  Tensors pieces = run_all("SplitV", {x, list({first, -1, second}), number(axis)}, {{"num_split", 3}});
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
  const Tensors layers = run_all("Unpack", {x}, {{"axis", axis}, {"num", x.dim(axis)}});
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

using Copies = ArrayTest;
RUNNEL_ON_EACH_DEVICE(Copies);

TEST_P(Copies, ObeyEveryMaskOfASlice) {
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

TEST_P(Copies, AssignABroadcastValueToAVariable) {
  TestGraph graph(device());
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

TEST_P(Copies, CutRowsThatAreLongerThanATile) {
  const Tensor x = counting({3, 20000});
  Tensors pieces = run_all("SplitV", {x, list({5000, 1, 14999}), number(1)}, {{"num_split", 3}});
  EXPECT_EQ(pieces[1], ints({3, 1}, {5000, 25000, 45000}));
  EXPECT_EQ(pieces[2], run("Slice", {x, list({0, 5001}), list({-1, -1})}));
  pieces.insert(pieces.begin(), number(1));
  EXPECT_EQ(run("Concat", pieces), x);
}

TEST_P(Copies, TurnWholeAndPartialTilesOfEveryWidth) {
  for (const DType dtype : {DType::kUint8, DType::kHalf, DType::kFloat, DType::kDouble, DType::kComplex128}) {
    for (const int64_t run_length : {1, 2, 12}) {
      const Tensor x = Random(1).tensor(dtype, {65, 3, 40, run_length}, 1, 120);
      EXPECT_EQ(run("Transpose", {x, list({2, 1, 0, 3})}), build(dtype, {40, 3, 65, run_length}, [&](const Dims& p) {
                  return at(x, {p[2], p[1], p[0], p[3]});
                }));
    }
  }
  EXPECT_EQ(run("ConjugateTranspose", {tensor(DType::kComplex64, {1, 2}, {1, 2, 3, -4}), list({1, 0})}),
            tensor(DType::kComplex64, {2, 1}, {1, -2, 3, 4}));
}

TEST_P(Copies, TakeManyAxesAndManyPieces) {
  const Tensor x = counting(Dims::filled(10, 2));
  const Tensor backwards = list({9, 8, 7, 6, 5, 4, 3, 2, 1, 0});
  EXPECT_EQ(run("Transpose", {x, backwards}), build(DType::kInt32, x.shape(), [&](Dims place) {
              std::reverse(place.begin(), place.end());
              return at(x, place);
            }));
  Dims paddings;
  for (int axis = 0; axis < x.rank(); ++axis) paddings.append({1, 0});
  EXPECT_EQ(run("Slice", {run("Pad", {x, pairs(paddings)}), list(Dims::filled(10, 1)), list(x.shape())}), x);

  const Tensor wide = counting({3, 150, 4});
  Tensors pieces = run_all("Split", {number(1), wide}, {{"num_split", 150}});
  EXPECT_EQ(pieces[149], run("Slice", {wide, list({0, 149, 0}), list({-1, -1, -1})}));
  pieces.push_back(number(1));
  EXPECT_EQ(run("ConcatV2", pieces), wide);
}

TEST_P(Copies, ReadViewsThatStartAtAnyElement) {
  const Tensor all = counting({65});
  TestGraph graph(device());
  const Value fed = graph.placeholder(DType::kInt32);
  const Value x = graph.reshape(graph.op("Slice", {fed, graph.ints({1}), graph.ints({64})}), graph.ints({4, 4, 4}));
  const Tensor aligned = graph.fetch(x, {{fed, all}});
  const auto matches = [&](const char* op, int copies, const Tensor& argument) {
    std::vector<Value> values(copies, x);
    Tensors tensors(copies, aligned);
    values.push_back(graph.constant(argument));
    tensors.push_back(argument);
    EXPECT_EQ(graph.fetch(graph.op(op, values), {{fed, all}}), run(op, tensors)) << op;
  };
  matches("Transpose", 1, list({1, 0, 2}));
  matches("Pad", 1, pairs({0, 0, 1, 2, 0, 0}));
  matches("ConcatV2", 2, number(1));
}

TEST_P(Copies, ReverseTheStartOfEachSequence) {
  EXPECT_EQ(run("ReverseSequence", {counting({3, 2, 2}), list({3, 2})}, {{"seq_dim", 0}, {"batch_dim", 1}}),
            ints({3, 2, 2}, {8, 9, 6, 7, 4, 5, 2, 3, 0, 1, 10, 11}));
}

TEST_P(Copies, FoldMirrorImagesBack) {
  const Tensor paddings = pairs({2, 1, 0, 0, 1, 2});
  for (const char* mode : {"REFLECT", "SYMMETRIC"}) {
    const Tensor sources = run("MirrorPad", {counting({3, 2, 4}), paddings}, {{"mode", mode}});
    for (const DType dtype : {DType::kFloat, DType::kBfloat16, DType::kComplex128, DType::kInt64}) {
      const Tensor dy = Random(2).tensor(dtype, sources.shape(), -9, 9);
      const std::vector<double> terms = numbers(dy);
      const int parts = is_complex(dtype) ? 2 : 1;
      std::vector<double> sums(24 * parts);
      for (int i = 0; i < std::ssize(terms); ++i)
        sums[sources.data<int32_t>()[i / parts] * parts + i % parts] += terms[i];
      EXPECT_TRUE(near(run("MirrorPadGrad", {dy, paddings}, {{"mode", mode}}), tensor(dtype, {3, 2, 4}, sums)));
    }
  }
}

TEST_P(Copies, RefuseBadInput) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(refuses("Transpose", {x, list({0, 0})}, "repeats"));
  EXPECT_TRUE(refuses("Transpose", {x, list({0})}, "2 entries"));
  EXPECT_TRUE(test::refuses("InvertPermutation", {list({0, 2})}, "not in"));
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
