// The files that the `runnel` command reads.
#include "cli/data/csv.h"
#include "cli/data/json.h"
#include "cli/data/npy.h"
#include "fuzz/targets.h"

namespace runnel::fuzz {
namespace {

using Specs = std::vector<cli::TensorSpec>;

bool is_read(const std::function<void()>& read) {
  try {
    read();
    return true;
  } catch (const std::runtime_error&) {
    return false;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

bool suits_a_model(const std::function<void(const Specs&)>& read) {
  const Specs models[] = {{{"x", TF_FLOAT, std::nullopt}},
                          {{"x", TF_HALF, Shape{-1, 2, 1}}},
                          {{"x", TF_COMPLEX64, Shape{-1}}},
                          {{"x", TF_INT8, Shape{-1}}, {"y", TF_STRING, Shape{-1}}, {"z", TF_BOOL, Shape{}}}};
  bool any = false;
  for (const Specs& specs : models) any |= is_read([&] { read(specs); });
  return any;
}

}  // namespace

bool fuzz_npy(std::string_view bytes) {
  return is_read([&] { cli::encode_npy(cli::decode_npy(bytes)); });
}

Seeds npy_seeds() {
  Seeds seeds = {cli::encode_npy(Tensor::of_strings({2}, {"a", "word"}))};
  for (const TF_DataType dtype : {TF_FLOAT, TF_INT16, TF_BOOL, TF_COMPLEX64}) {
    const std::string& plain = seeds.emplace_back(cli::encode_npy(Tensor::zeros(dtype, {2, 3, 2})));
    std::string fortran = plain;
    seeds.push_back(fortran.replace(fortran.find("False"), 5, "True "));
  }
  std::string unicode = cli::encode_npy(Tensor::zeros(TF_INT64, {3}));
  seeds.push_back(unicode.replace(unicode.find("<i8"), 3, ">U2"));
  return seeds;
}

bool fuzz_json(std::string_view bytes) {
  return suits_a_model([&](const Specs& specs) { cli::decode_json(bytes, specs); });
}

Seeds json_seeds() {
  return {"\xef\xbb\xbf[[1, 2.5e3], [-3, \"NaN\"]]",
          R"({"inputs": {"x": [1, 2], "y": ["a", {"b64": "AAE="}], "z": true}})",
          R"({"instances": [{"x": 1, "y": "\u00e9"}, {"x": 2, "y": ""}]})", "[NaN, -Infinity]"};
}

bool fuzz_csv(std::string_view bytes) {
  return suits_a_model([&](const Specs& specs) { cli::decode_csv(bytes, specs); });
}

Seeds csv_seeds() {
  return {"1,2\n3,4\n", "\xef\xbb\xbfTitle\r\n\r\nx;y\r\n1;\"a;\"\"b\"\r\n2;c\r\n", "# note\n1.5e3\t nan\n-2\t inf\n",
          "1,5;2,5\n3,5;4,5\n", std::string("\xff\xfe\x31\0,\0\x32\0\n\0", 10)};
}

}  // namespace runnel::fuzz
