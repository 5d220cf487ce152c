#include "support/op_test.h"

namespace runnel::test {
namespace {

using namespace std::string_literals;

Tensor bytes(const Dims& shape, const std::vector<double>& values) { return tensor(DType::kUint8, shape, values); }
std::string encode(std::string_view op, const Tensor& image, const Attrs& attrs = {}) {
  return std::string(run_op(op, {image}, attrs)[0].to_string());
}
Tensor decode(std::string_view op, std::string_view file, const Attrs& attrs = {}) {
  return run_op(op, {Tensor::from_string(file)}, attrs)[0];
}

Tensor smooth_image() {
  std::vector<double> samples;
  for (int y = 0; y < 48; ++y) {
    for (int x = 0; x < 40; ++x) samples.insert(samples.end(), {100.0 + x, 100.0 + y, 220.0 - x - y});
  }
  return bytes({48, 40, 3}, samples);
}

// 2 by 2 pixels of 24 bits, the bottom row first.
std::string small_bmp() {
  return "BM\0\0\0\0\0\0\0\0\x22\0\0\0\x28\0\0\0\2\0\0\0\2\0\0\0\1\0\x18\0\0\0\0\0"
         "\3\2\1\6\5\4\0\0\x09\x08\x07\x0c\x0b\x0a\0\0"s;
}

// Two frames of 2 by 2 pixels. The first has the codes clear, 1, 6 (which is being defined: 1 1) and 2. The second
// covers the bottom row with a transparent pixel and colour 3.
std::string small_gif() {
  return "GIF89a\2\0\2\0\x81\0\0"
         "\0\0\0\1\1\1\2\2\2\3\3\3"
         ",\0\0\0\0\2\0\2\0\0\2\2\x8c\x05\0"
         "!\xf9\4\1\0\0\0\0"
         ",\0\0\1\0\2\0\1\0\0\2\2\xc4\x00\0;"s;
}

TEST(Png, IsLosslessForEveryLayout) {
  for (const DType dtype : {DType::kUint8, DType::kUint16}) {
    for (int64_t channels = 1; channels <= 4; ++channels) {
      const Tensor image = Random(1).tensor(dtype, {5, 7, channels}, 0, dtype == DType::kUint8 ? 256 : 65536);
      EXPECT_EQ(decode("DecodePng", encode("EncodePng", image), {{"dtype", dtype}}), image);
    }
  }
  EXPECT_EQ(run_op("EncodePng", {Random(2).tensor(DType::kUint8, {3, 2, 2, 1}, 0, 9)})[0].shape(), Dims{3});
}

TEST(Png, ConvertsChannelsAndDepth) {
  const std::string grey = encode("EncodePng", bytes({1, 1, 1}, {51}));
  EXPECT_EQ(decode("DecodePng", grey, {{"channels", 4}}), bytes({1, 1, 4}, {51, 51, 51, 255}));
  EXPECT_EQ(decode("DecodePng", grey, {{"dtype", DType::kUint16}}), tensor(DType::kUint16, {1, 1, 1}, {51 * 257}));
  EXPECT_TRUE(near(decode("DecodeImage", grey, {{"dtype", DType::kFloat}}), floats({1, 1, 1}, {0.2})));
  EXPECT_EQ(decode("DecodePng", encode("EncodePng", bytes({1, 1, 4}, {255, 0, 0, 7})), {{"channels", 1}}),
            bytes({1, 1, 1}, {76}));
}

TEST(Jpeg, StaysCloseToTheImage) {
  const Tensor image = smooth_image();
  for (const Attrs& attrs : {Attrs(), Attrs{{"progressive", true}, {"chroma_downsampling", false}}}) {
    EXPECT_TRUE(near(decode("DecodeJpeg", encode("EncodeJpeg", image, attrs)), image, 0.05));
  }
  const std::string file = encode("EncodeJpeg", image, {{"xmp_metadata", "a note"}});
  EXPECT_NE(file.find("a note"), std::string::npos);
  EXPECT_EQ(decode("DecodeJpeg", file, {{"ratio", 4}, {"channels", 1}}).shape(), (Dims{12, 10, 1}));
}

TEST(Jpeg, ATruncatedFileIsReadOnlyOnRequest) {
  std::string file = encode("EncodeJpeg", smooth_image());
  file.resize(file.size() - 30);
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"JPEG"}, [&] { decode("DecodeJpeg", file); }));
  EXPECT_EQ(decode("DecodeJpeg", file, {{"try_recover_truncated", true}}).shape(), (Dims{48, 40, 3}));
  EXPECT_EQ(numbers(decode("DecodeJpeg", file, {{"acceptable_fraction", 0.5F}})).back(), 0);
}

TEST(ImageFiles, BmpAndGifAreRead) {
  EXPECT_EQ(decode("DecodeBmp", small_bmp()), bytes({2, 2, 3}, {7, 8, 9, 10, 11, 12, 1, 2, 3, 4, 5, 6}));
  const Tensor frames = bytes({2, 2, 2, 3}, {1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 3, 3, 3});
  EXPECT_EQ(decode("DecodeGif", small_gif()), frames);
  EXPECT_EQ(decode("DecodeImage", small_gif()), frames);
  EXPECT_EQ(decode("DecodeImage", small_gif(), {{"expand_animations", false}}), frames.part(0, {2, 2, 3}));
  EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"2 frames"}, [] { decode("DecodePng", small_gif()); }));
}

TEST(ImageFiles, EachDecoderAcceptsTheOthersFormat) {
  const Tensor image = smooth_image();
  EXPECT_EQ(decode("DecodeJpeg", encode("EncodePng", image)), image);
  const std::string jpeg = encode("EncodeJpeg", image);
  EXPECT_EQ(decode("DecodePng", jpeg), decode("DecodeJpeg", jpeg));
}

TEST(ImageFiles, AnAbsurdDeclaredSizeIsRefused) {
  std::string jpeg = encode("EncodeJpeg", smooth_image());
  jpeg.replace(jpeg.find("\xff\xc0") + 5, 4, "\xf0\xf0\xf0\xf0");
  for (const std::string& file :
       {jpeg, small_bmp().replace(18, 8, "\0\0\0\x7f\0\0\0\1"s), small_gif().replace(6, 4, "\xff\xff\xff\xff")}) {
    EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"declares"}, [&] { decode("DecodeImage", file); }));
  }
}

TEST(ImageFiles, DamageGivesAStatusOrAnImageAndPrintsNothing) {
  TestGraph graph;
  const Value contents = graph.placeholder(DType::kString);
  const Value image = graph.op("DecodeImage", {contents});
  const auto is_refused = [&](std::string_view file) -> bool {
    return fails_with(Code::kInvalidArgument, {}, [&] { graph.fetch(image, {{contents, Tensor::from_string(file)}}); });
  };
  const Tensor noise = Random(3).tensor(DType::kUint8, {9, 9, 3}, 0, 256);
  Random random(4);
  ::testing::internal::CaptureStderr();
  for (const std::string& file : {encode("EncodePng", noise), encode("EncodeJpeg", noise), small_bmp(), small_gif()}) {
    for (size_t length = 0; length + 2 < file.size(); length += 3)
      EXPECT_TRUE(is_refused(file.substr(0, length))) << length;
    int refusals = 0;
    for (int trial = 0; trial < 200; ++trial) {
      std::string damaged = file;
      damaged[random.between(0, std::ssize(file) - 1)] ^= static_cast<char>(1 << random.between(0, 7));
      refusals += is_refused(damaged) ? 1 : 0;
    }
    EXPECT_GT(refusals, 0);
  }
  for (const char* op : {"EncodePng", "EncodeJpeg"}) {
    EXPECT_TRUE(fails_with(Code::kInvalidArgument, {"cannot encode"}, [&] { encode(op, bytes({0, 2, 3}, {})); }));
  }
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

}  // namespace
}  // namespace runnel::test
