#include <cmath>
#include <numeric>

#include "support/op_test.h"

namespace runnel::test {
namespace {

Tensor run(std::string_view op, const std::vector<Tensor>& inputs, const Attrs& attrs = {}) {
  return run_op(op, inputs, attrs).at(0);
}
Tensor size(int64_t height, int64_t width) { return Tensor::from_ints({height, width}); }
Tensor row(const std::vector<double>& pixels) { return floats({1, 1, std::ssize(pixels), 1}, pixels); }
Tensor number(double value) { return floats({}, {value}); }

double inner_product(const Tensor& a, const Tensor& b) {
  const std::vector<double> left = numbers(a);
  return std::inner_product(left.begin(), left.end(), numbers(b).begin(), 0.0);
}

// These ops compute in float, and are linear in the images.
constexpr double kTolerance = 2e-3;
constexpr double kStep = 1e-2;

using Resize = DeviceTest;
RUNNEL_ON_EACH_DEVICE(Resize);
using CropAndResize = DeviceTest;
RUNNEL_ON_EACH_DEVICE(CropAndResize);

TEST_P(Resize, EachFilterFollowsEachCoordinateRule) {
  const Tensor ramp = row({0, 4, 8});
  EXPECT_EQ(run("ResizeBilinear", {ramp, size(1, 6)}), row({0, 2, 4, 6, 8, 8}));
  EXPECT_EQ(run("ResizeBilinear", {ramp, size(1, 5)}, {{"align_corners", true}}), row({0, 2, 4, 6, 8}));
  EXPECT_EQ(run("ResizeBilinear", {ramp, size(1, 6)}, {{"half_pixel_centers", true}}), row({0, 1, 3, 5, 7, 8}));
  EXPECT_EQ(run("ResizeNearestNeighbor", {ramp, size(1, 2)}), row({0, 4}));
  EXPECT_EQ(run("ResizeNearestNeighbor", {ramp, size(1, 5)}, {{"align_corners", true}}), row({0, 4, 4, 8, 8}));
  EXPECT_EQ(run("ResizeNearestNeighbor", {ramp, size(1, 2)}, {{"half_pixel_centers", true}}), row({0, 8}));
  EXPECT_TRUE(near(run("ResizeArea", {ramp, size(1, 2)}), row({2 / 1.5, 10 / 1.5})));
  // Halfway between pixels, the cubic's weights are -3/32 and 19/32.
  EXPECT_EQ(run("ResizeBicubic", {row({0, 32, 0}), size(1, 6)}), row({0, 19, 32, 19, 0, -3}));
}

TEST_P(Resize, BilinearMatchesTheDefinitionForAnyChannelCount) {
  for (const int64_t channels : {1, 3, 6, 21}) {
    const Tensor images = Random(1).tensor(DType::kUint8, {2, 9, 30, channels}, 0, 256);
    const std::vector<double> pixels = numbers(images);
    std::vector<double> expected;
    for (int64_t i = 0; i < channels * 2 * 33 * 12; ++i) {
      const int64_t pixel = i / channels;
      const double y = static_cast<double>(pixel / 12 % 33) * 8 / 32;
      const double x = static_cast<double>(pixel % 12) * 29 / 11;
      double sum = 0;
      for (int v = static_cast<int>(y); v < 9 && v < y + 1; ++v) {
        for (int u = static_cast<int>(x); u < 30 && u < x + 1; ++u) {
          sum += (1 - std::fabs(v - y)) * (1 - std::fabs(u - x)) *
                 pixels[((pixel / 396 * 9 + v) * 30 + u) * channels + i % channels];
        }
      }
      expected.push_back(sum);
    }
    EXPECT_TRUE(near(run("ResizeBilinear", {images, size(33, 12)}, {{"align_corners", true}}),
                     floats({2, 33, 12, channels}, expected), 1e-3));
  }
}

TEST_P(Resize, AChannelHasTheSameBitsAloneAsAmongOthers) {
  const Tensor images = Random(2).tensor(DType::kFloat, {1, 20, 30, 19});
  const auto channel_of = [](const Tensor& all) {
    return run("Slice", {all, ints({4}, {0, 0, 0, 17}), ints({4}, {-1, -1, -1, 1})});
  };
  for (const char* op : {"ResizeBilinear", "ResizeBicubic", "ResizeArea", "ResizeNearestNeighbor"}) {
    EXPECT_EQ(channel_of(run(op, {images, size(47, 13)})), run(op, {channel_of(images), size(47, 13)})) << op;
  }
}

TEST_P(Resize, RefusesBadSizes) {
  const auto refuses = [](std::string_view fragment, const Tensor& images, const Tensor& wanted,
                          const Attrs& attrs = {}) {
    return fails_with(Code::kInvalidArgument, {fragment}, [&] { run("ResizeBilinear", {images, wanted}, attrs); });
  };
  EXPECT_TRUE(refuses("positive", row({1}), size(0, 2)));
  EXPECT_TRUE(refuses("negative", row({1}), size(-1, 2)));
  EXPECT_TRUE(refuses("no pixels", row({}), size(1, 2)));
  EXPECT_TRUE(refuses("rank 4", floats({1}, {1}), size(1, 2)));
  EXPECT_TRUE(refuses("both", row({1}), size(1, 2), {{"align_corners", true}, {"half_pixel_centers", true}}));
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"does not go with"}, [] {
    run("ResizeBilinearGrad", {row({1}), floats({1, 1, 1, 2}, {1, 2})});
  }));
}

TEST_P(Resize, AGradientIsTheTransposedMap) {
  Random random(7);
  for (const Attrs& attrs : {Attrs(), Attrs{{"align_corners", true}}, Attrs{{"half_pixel_centers", true}}}) {
    for (const std::string op : {"ResizeBilinear", "ResizeBicubic", "ResizeNearestNeighbor"}) {
      for (const auto& [dtype, channels] : {std::pair{DType::kFloat, 8}, {DType::kDouble, 3}}) {
        const Tensor images = random.tensor(dtype, {2, 5, 23, channels});
        const Tensor resized = run(op, {images, size(17, 4)}, attrs);
        const Tensor seed = random.tensor(resized.dtype(), resized.shape());
        const Tensor back = run(op + "Grad", {seed, op == "ResizeNearestNeighbor" ? size(5, 23) : images}, attrs);
        EXPECT_NEAR(inner_product(images, back), inner_product(resized, seed), 1e-4) << op;
      }
    }
  }
}

TEST(ResizeGradients, MatchDifferences) {
  const Tensor images = Random(3).tensor(DType::kFloat, {1, 3, 5, 2});
  for (const std::string_view op : {"ResizeBilinear", "ResizeBicubic", "ResizeNearestNeighbor", "ResizeArea"}) {
    for (const Attrs& attrs : {Attrs(), Attrs{{op == "ResizeArea" ? "align_corners" : "half_pixel_centers", true}}}) {
      EXPECT_TRUE(op_gradients_match(op, {images, size(7, 2)}, attrs, 2, kTolerance, kStep)) << op;
    }
  }
}

TEST_P(CropAndResize, SamplesEachBoxAndFillsWhatIsOutside) {
  const Tensor images = ints({2, 2, 2, 1}, {0, 0, 0, 0, 1, 2, 3, 4});
  const Tensor boxes = floats({2, 4}, {0, 1, 0, 0, 0.5, -1, 0.5, 1});
  const std::vector<Tensor> inputs = {images, boxes, ints({2}, {1, 1}), size(1, 3)};
  EXPECT_EQ(run("CropAndResize", inputs, {{"extrapolation_value", 9.0F}}), floats({2, 1, 3, 1}, {2, 1.5, 1, 9, 2, 3}));
  EXPECT_EQ(run("CropAndResize", inputs, {{"method", "nearest"}}), floats({2, 1, 3, 1}, {2, 2, 1, 0, 3, 4}));
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"image 2"}, [&] {
    run("CropAndResize", {images, boxes, ints({2}, {0, 2}), size(1, 1)});
  }));
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"coordinate"}, [&] {
    run("CropAndResize", {images, floats({1, 4}, {0, 0, NAN, 1}), ints({1}, {0}), size(1, 1)});
  }));
}

TEST_P(CropAndResize, GradientsGatherFromOverlappingBoxes) {
  Random random(8);
  const Tensor boxes = random.tensor(DType::kFloat, {9, 4}, -0.2, 1.2);
  const Tensor owners = random.tensor(DType::kInt32, {9}, 0, 2);
  for (const int64_t channels : {3, 8}) {
    const Tensor images = random.tensor(DType::kFloat, {2, 4, 11, channels});
    const Tensor seed = random.tensor(DType::kFloat, {9, 7, 5, channels});
    for (const char* method : {"bilinear", "nearest"}) {
      const Tensor crops = run("CropAndResize", {images, boxes, owners, size(7, 5)}, {{"method", method}});
      const Tensor back = run("CropAndResizeGradImage", {seed, boxes, owners, Tensor::from_ints(images.shape())},
                              {{"method", method}, {"T", DType::kFloat}});
      EXPECT_NEAR(inner_product(images, back), inner_product(crops, seed), 1e-4) << method;
    }
    const Tensor of_boxes = run("CropAndResizeGradBoxes", {seed, images, boxes, owners});
    const int64_t crop_size = seed.size() / 9;
    EXPECT_EQ(run("CropAndResizeGradBoxes",
                  {seed.part(2 * crop_size, {1, 7, 5, channels}), images, boxes.part(8, {1, 4}), owners.part(2, {1})}),
              of_boxes.part(8, {1, 4}));
  }
}

TEST_P(CropAndResize, TheNearestPixelKeepsWhatIsNotFinite) {
  for (const DType dtype : {DType::kHalf, DType::kFloat, DType::kDouble}) {
    const Tensor image = tensor(dtype, {1, 1, 2, 1}, {INFINITY, NAN});
    EXPECT_EQ(run("CropAndResize", {image, floats({1, 4}, {0, 0, 1, 1}), ints({1}, {0}), size(1, 2)},
                  {{"method", "nearest"}}),
              row({INFINITY, NAN}));
  }
}

TEST(CropGradients, MatchDifferences) {
  // No sample is within a step of a pixel, where the slope jumps.
  const Tensor images = Random(4).tensor(DType::kFloat, {2, 3, 3, 2});
  const Tensor boxes = floats({2, 4}, {0.1, 0.2, 0.7, 0.95, 0.8, -0.3, 0.4, 0.9});
  for (const char* method : {"bilinear", "nearest"}) {
    const std::vector<Tensor> inputs = {images, boxes, ints({2}, {1, 0}), size(3, 3)};
    EXPECT_TRUE(op_gradients_match("CropAndResize", inputs, {{"method", method}}, 1, kTolerance, kStep)) << method;
    const std::vector<Tensor> back = {run("CropAndResize", inputs), boxes, inputs[2],
                                      Tensor::from_ints(images.shape())};
    EXPECT_TRUE(op_gradients_match("CropAndResizeGradImage", back, {{"method", method}, {"T", DType::kFloat}}, 1,
                                   kTolerance, kStep));
  }
}

// Boxes 0 and 1 overlap by 3/5, box 1 with its corners swapped. The others stand alone.
Tensor four_boxes() { return floats({4, 4}, {0, 0, 1, 4, 1, 5, 0, 1, 0, 10, 1, 11, 0, 20, 1, 21}); }

using Suppression = DeviceTest;
RUNNEL_ON_EACH_DEVICE(Suppression);

TEST_P(Suppression, PicksByScoreAndDropsOverlaps) {
  const Tensor scores = floats({4}, {0.8, 0.9, 0.5, 0.5});
  const Tensor limit = ints({}, {5});
  EXPECT_EQ(run("NonMaxSuppression", {four_boxes(), scores, limit}), ints({3}, {1, 2, 3}));
  EXPECT_EQ(run("NonMaxSuppressionV2", {four_boxes(), scores, ints({}, {3}), number(0.7)}), ints({3}, {1, 0, 2}));
  EXPECT_EQ(run("NonMaxSuppressionV3", {four_boxes(), scores, limit, number(0.5), number(0.5)}), ints({1}, {1}));
  EXPECT_EQ(run_all("NonMaxSuppressionV4", {four_boxes(), scores, limit, number(0.5), number(0)},
                    {{"pad_to_max_output_size", true}}),
            (std::vector{ints({5}, {1, 2, 3, 0, 0}), ints({}, {3})}));
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"iou_threshold"}, [&] {
    run("NonMaxSuppressionV2", {four_boxes(), scores, limit, number(2)});
  }));
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"one value each"}, [&] {
    run("NonMaxSuppression", {four_boxes(), floats({1}, {1}), limit});
  }));
}

TEST_P(Suppression, KeepsTheFirstBestOfEachCrowd) {
  // Boxes 50 apart are the same, and the others do not touch.
  std::vector<double> corners;
  std::vector<double> scores;
  for (int box = 0; box < 1500; ++box) {
    corners.insert(corners.end(), {0, 2.0 * (box % 50), 1, 2.0 * (box % 50) + 1});
    scores.push_back(box < 1100 ? 0 : box % 50);
  }
  std::vector<double> expected;
  for (int box = 1149; box > 1100; --box) expected.push_back(box);
  expected.push_back(0);
  for (const DType dtype : {DType::kFloat, DType::kHalf}) {
    EXPECT_EQ(run("NonMaxSuppressionV2",
                  {tensor(dtype, {1500, 4}, corners), tensor(dtype, {1500}, scores), ints({}, {99}), number(0.5)}),
              ints({50}, expected));
  }
  EXPECT_EQ(run("NonMaxSuppression", {floats({0, 4}, {}), floats({0}, {}), ints({}, {9})}), ints({0}, {}));
}

TEST(NonMaxSuppression, MarksScoresDownOrTakesGivenOverlaps) {
  const Tensor scores = floats({4}, {0.8, 0.9, 0.5, 0.5});
  const Tensor limit = ints({}, {5});
  const auto soft = run_op("NonMaxSuppressionV5", {four_boxes(), scores, limit, number(0.5), number(0), number(0.25)});
  EXPECT_EQ(soft[0], ints({4}, {1, 2, 3, 0}));
  EXPECT_TRUE(near(soft[1], floats({4}, {0.9, 0.5, 0.5, 0.8 * std::exp(-0.36 * 2)})));
  EXPECT_EQ(run("NonMaxSuppressionWithOverlaps",
                {floats({2, 2}, {1, 0.7, 0, 1}), floats({2}, {1, 2}), limit, number(0.5), number(0)}),
            ints({1}, {1}));
}

TEST(NonMaxSuppression, TheCombinedFormMergesClasses) {
  const Tensor scores = floats({1, 4, 2}, {0.5, 0.75, 1, 0.5, 0.25, 0, 0, 0});
  const auto results =
      run_op("CombinedNonMaxSuppression",
             {four_boxes().reshaped({1, 4, 1, 4}), scores, ints({}, {2}), ints({}, {9}), number(0.5), number(0)},
             {{"pad_per_class", true}});
  EXPECT_EQ(results, (std::vector{floats({1, 4, 4}, {1, 1, 0, 1, 0, 0, 1, 1, 0, 1, 1, 1, 0, 0, 0, 0}),
                                  floats({1, 4}, {1, 0.75, 0.25, 0}), floats({1, 4}, {0, 1, 0, 0}), ints({1}, {3})}));
}

TEST(Colour, ConversionsInvertEachOtherAndHaveGradients) {
  EXPECT_TRUE(near(run("RGBToHSV", {floats({3, 3}, {0, 0, 0, 0, 0.5, 0.5, 1, 0.5, 0.75})}),
                   floats({3, 3}, {0, 0, 0, 0.5, 1, 0.5, 11.0 / 12, 0.5, 1})));
  const Tensor pixels = Random(5).tensor(DType::kDouble, {12, 3}, 0, 1);
  EXPECT_TRUE(near(run("HSVToRGB", {run("RGBToHSV", {pixels})}), pixels, 1e-12));
  EXPECT_TRUE(op_gradients_match("RGBToHSV", {pixels}, {}, 2, 1e-5));
  EXPECT_TRUE(op_gradients_match("HSVToRGB", {pixels}));
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"3 channels"}, [] { run("RGBToHSV", {floats({2}, {1, 2})}); }));
}

TEST(Colour, ContrastScalesAroundEachChannelsMean) {
  const Tensor image = floats({2, 1, 2}, {1, 10, 3, 30});
  EXPECT_EQ(run("AdjustContrastv2", {image, number(2)}), floats({2, 1, 2}, {0, 0, 4, 40}));
  EXPECT_TRUE(op_gradients_match("AdjustContrastv2", {Random(6).tensor(DType::kFloat, {2, 2, 2}), number(1.5)}, {}, 2,
                                 kTolerance, kStep));
}

}  // namespace
}  // namespace runnel::test
