#include "cli/model/input_file.h"

#include <algorithm>
#include <filesystem>

#include "cli/data/element_type.h"
#include "cli/data/json.h"
#include "cli/data/npy.h"
#include "cli/support/text.h"
#include "cli/support/unicode.h"

namespace runnel::cli {
namespace {

enum class Format { kNpy, kJson, kCsv, kOneString };

Format format_of(const std::string& path, std::string_view contents, bool wants_a_string) {
  const std::string extension = lower_case(std::filesystem::path(path).extension().string());
  if (looks_like_npy(contents) || extension == ".npy" || extension == ".npz") return Format::kNpy;
  if (extension == ".json" || extension == ".jsonl" || extension == ".ndjson") return Format::kJson;
  if (extension == ".csv" || extension == ".tsv") return Format::kCsv;
  if (wants_a_string) return Format::kOneString;
  const std::string text = decode_text(contents);
  const size_t first = text.find_first_not_of(" \t\n");
  return first < text.size() && text.find_first_of("[{") == first ? Format::kJson : Format::kCsv;
}

// A .npy file states its type and shape, so a difference is more likely a slip than a shorthand.
void check_match(const Tensor& value, const TensorSpec& spec) {
  std::string advice;
  Shape batch = value.shape();
  batch.insert(batch.begin(), 1);
  if (value.dtype() != spec.dtype) {
    const bool is_numeric = spec.dtype != TF_STRING && value.dtype() != TF_STRING;
    if (is_numeric) advice = "; save it with .astype('" + type_name(spec.dtype) + "')";
    if (spec.dtype == TF_BFLOAT16) advice = "; NumPy has no such type, so save it as JSON or CSV";
  } else if (spec.admits(value.shape())) {
    return;
  }
  if (!spec.admits(value.shape()) && spec.admits(batch)) advice += "; add a batch axis with [None]";
  if (Shape last = value.shape(); last.size() == 4 && !spec.admits(last)) {
    std::rotate(last.begin() + 1, last.begin() + 2, last.end());
    if (spec.admits(last)) advice += "; put the channels last with .transpose(0, 2, 3, 1)";
  }
  throw MismatchError("it holds " + type_name(value.dtype()) + " " + shape_text(value.shape()) +
                      ", but the model takes " + spec.description() + advice);
}

}  // namespace

NamedValues decode_input_file(const std::string& path, std::string_view contents, std::span<const TensorSpec> wanted,
                              const CsvOptions& options) {
  const Format format = format_of(path, contents, wanted.size() == 1 && wanted[0].dtype == TF_STRING);
  if (format == Format::kJson) return decode_json(contents, wanted);
  if (format == Format::kCsv) return decode_csv(contents, wanted, options);
  const TensorSpec& spec = wanted.front();
  if (format == Format::kOneString) {
    return {{{spec.name, Tensor::of_strings(fitted_shape({}, spec), {std::string(contents)})}},
            {"the whole file is one string; for a list of them, use .json, .csv or .npy"}};
  }
  const Tensor value = decode_npy(contents);
  check_match(value, spec);
  return {{{spec.name, value}}};
}

}  // namespace runnel::cli
