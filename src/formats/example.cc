#include "formats/example.h"

#include <algorithm>

#include "formats/bytes.h"
#include "formats/messages.h"
#include "runnel/example.pb.h"

namespace runnel {
namespace {

Tensor parse_feature(std::string_view bytes) {
  const Parsed<wire::Feature> feature(bytes, "Example");
  if (feature->has_bytes_list()) {
    const auto& values = feature->bytes_list().value();
    Tensor strings(DType::kString, {values.size()});
    for (int i = 0; i < values.size(); ++i) strings.data<TString>()[i] = values[i];
    return strings;
  }
  const auto numbers = [](DType dtype, const auto& values) {
    return values.empty() ? Tensor(dtype, {0}) : Tensor::from_bytes(dtype, {values.size()}, values.data());
  };
  if (feature->has_float_list()) return numbers(DType::kFloat, feature->float_list().value());
  if (feature->has_int64_list()) return numbers(DType::kInt64, feature->int64_list().value());
  return {};
}

}  // namespace

Example::Example(std::string_view bytes) {
  using Entry = wire::Features::NamedFeature;
  // Records may be joined end to end, and then a key's last value counts.
  for (const std::string_view features : find_fields(bytes, wire::Example::kFeaturesFieldNumber)) {
    for (const std::string_view entry : find_fields(features, wire::Features::kFeatureFieldNumber)) {
      features_.emplace_back(find_field(entry, Entry::kKeyFieldNumber), find_field(entry, Entry::kValueFieldNumber));
    }
  }
}

Tensor Example::feature(std::string_view key) const {
  const auto found =
      std::find_if(features_.rbegin(), features_.rend(), [&](const auto& entry) { return entry.first == key; });
  return found == features_.rend() ? Tensor() : parse_feature(found->second);
}

}  // namespace runnel
