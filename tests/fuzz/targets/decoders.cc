// The formats that ops read.
#include "formats/bytes.h"
#include "formats/files.h"
#include "fuzz/targets/harness.h"

namespace runnel::fuzz {
namespace {

using namespace std::string_literals;

bool decodes(const char* op, std::string_view bytes, const Attrs& attrs = {}) {
  return succeeds([&] { run_eagerly(op, {Tensor::from_string(bytes)}, attrs); });
}

std::string encoded(const char* op, const std::vector<Tensor>& inputs) {
  return std::string(run_eagerly(op, inputs)[0].to_string());
}

std::string field(int number, std::string_view contents) {
  std::string message;
  append_field(message, number, contents);
  return message;
}

}  // namespace

bool fuzz_example(std::string_view bytes) {
  const std::vector<std::string> keys = {"text", "real", "whole"};
  const std::vector<DType> dtypes = {DType::kString, DType::kFloat, DType::kInt64};
  const AttrValue none = AttrValue::empty_list();
  const Attrs dense = {{"num_sparse", 0},
                       {"sparse_keys", none},
                       {"sparse_types", none},
                       {"dense_keys", keys},
                       {"dense_shapes", std::vector<PartialShape>{Dims{}, Dims{kUnknownDim}, Dims{2}}}};
  succeeds([&] {
    run_eagerly("ParseSingleExample",
                {Tensor::from_string(bytes), Tensor(dtypes[0], {0}), Tensor::zeros(dtypes[1], {}),
                 Tensor::zeros(dtypes[2], {2})},
                dense);
  });
  return decodes("ParseSingleExample", bytes,
                 {{"num_sparse", 3},
                  {"sparse_keys", keys},
                  {"sparse_types", dtypes},
                  {"dense_keys", none},
                  {"dense_shapes", none}});
}

Seeds example_seeds() {
  const auto feature = [](std::string_view key, int kind, std::string_view values) {
    return field(1, field(1, key) + field(2, field(kind, field(1, values))));
  };
  return {field(1, feature("text", 1, "word") + feature("real", 2, "\0\0\x80\x3f"s) + feature("whole", 3, "\1\2"))};
}

bool fuzz_wav(std::string_view bytes) {
  decodes("DecodeWav", bytes, {{"desired_channels", 3}, {"desired_samples", 5}});
  return decodes("DecodeWav", bytes);
}

Seeds wav_seeds() {
  return {encoded("EncodeWav", {Tensor::zeros(DType::kFloat, {4, 1}), Tensor::scalar(8000)}),
          encoded("EncodeWav", {Tensor::zeros(DType::kFloat, {9, 2}), Tensor::scalar(44100)})};
}

// BMP and GIF are Runnel's own decoders. For PNG and JPEG it has only the code around their libraries.
bool fuzz_image(std::string_view bytes) {
  for (const int channels : {1, 3, 4}) {
    decodes("DecodeImage", bytes, {{"channels", channels}, {"expand_animations", false}, {"dtype", DType::kUint16}});
  }
  return decodes("DecodeImage", bytes);
}

Seeds image_seeds() {
  const Tensor image = Tensor::zeros(DType::kUint8, {5, 4, 3});
  return {"BM\0\0\0\0\0\0\0\0\x22\0\0\0\x28\0\0\0\2\0\0\0\1\0\0\0\1\0\x18\0\0\0\0\0\3\2\1\6\5\4\0\0"s,
          "GIF89a\2\0\2\0\x81\0\0\0\0\0\1\1\1\2\2\2\3\3\3,\0\0\0\0\2\0\2\0\0\2\2\x8c\x05\0"
          "!\xf9\4\1\0\0\0\0,\0\0\1\0\2\0\1\0\0\2\2\xc4\x00\0;"s,
          encoded("EncodePng", {image}), encoded("EncodeJpeg", {image})};
}

bool fuzz_text_table(std::string_view bytes) {
  const Tensor path = Tensor::from_string(scratch_file("table.txt", bytes));
  const auto reads = [&](DType keys, int key_column, DType values, int value_column) {
    return succeeds([&] {
      const Tensor table = run_eagerly("AnonymousHashTable", {}, {{"key_dtype", keys}, {"value_dtype", values}})[0];
      run_eagerly("InitializeTableFromTextFileV2", {table, path},
                  {{"key_index", key_column}, {"value_index", value_column}});
    });
  };
  reads(DType::kInt64, 1, DType::kFloat, 2);
  reads(DType::kString, 0, DType::kInt32, 1);
  succeeds([&] {
    run_eagerly("DecodeCSV",
                {Tensor::from_string(bytes.substr(0, bytes.find('\n'))), Tensor(DType::kString, {0}),
                 Tensor::zeros(DType::kInt64, {1}), Tensor(DType::kDouble, {0})},
                {{"field_delim", "\t"}});
  });
  return reads(DType::kString, -2, DType::kInt64, -1);
}

Seeds text_table_seeds() { return {read_file("data/tf2_table/assets/words.txt"), "\"a\"\t1\t0.5\r\nb\t-2\t1e-3\n"}; }

}  // namespace runnel::fuzz
