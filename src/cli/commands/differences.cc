#include "cli/commands/differences.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "cli/data/element_type.h"

namespace runnel::cli {
namespace {

std::string type_text(const PlainTensor& tensor) { return type_name(tensor.dtype) + " " + shape_text(tensor.shape); }

void compare_numbers(const ElementType& type, const PlainTensor& own, const PlainTensor& other,
                     Difference& difference) {
  const size_t size = type.number_size();
  double scale = 0;
  for (size_t at = 0; at < own.bytes.size(); at += size, ++difference.elements) {
    const double a = number_at(type, reinterpret_cast<const std::byte*>(&own.bytes[at]));
    const double b = number_at(type, reinterpret_cast<const std::byte*>(&other.bytes[at]));
    if (std::isfinite(b)) scale = std::max(scale, std::abs(b));
    // A double cannot tell all 64-bit integers apart.
    const bool is_same = difference.is_real ? a == b || (std::isnan(a) && std::isnan(b))
                                            : own.bytes.compare(at, size, other.bytes, at, size) == 0;
    if (is_same) continue;
    ++difference.differing;
    difference.largest = std::max<double>(difference.largest, std::isnan(a - b) ? INFINITY : std::abs(a - b));
  }
  if (difference.largest > 0) difference.relative = scale > 0 ? difference.largest / scale : INFINITY;
}

bool are_same(const std::vector<StepTensor>& a, const std::vector<StepTensor>& b) {
  return std::ranges::equal(a, b, [](const StepTensor& x, const StepTensor& y) {
    return x.dtype == y.dtype && x.shape == y.shape && x.digest == y.digest;
  });
}

}  // namespace

Difference compare_tensors(const PlainTensor& own, const PlainTensor& other) {
  if (own.dtype != other.dtype || own.shape != other.shape) return {type_text(own) + " against " + type_text(other)};
  Difference difference{.elements = own.strings.size()};
  for (size_t i = 0; i < own.strings.size(); ++i) difference.differing += own.strings[i] != other.strings[i];
  if (const ElementType* type = find_element_type(own.dtype)) {
    difference.is_real = type->kind == 'f' || type->kind == 'c';
    compare_numbers(*type, own, other, difference);
  }
  return difference;
}

std::optional<DifferingStep> first_differing_step(std::span<const Step> steps, std::span<const Step> reference) {
  // A node runs many times in a loop, and its turns pair off in order.
  std::map<std::tuple<int64_t, std::string_view, std::string_view>, std::deque<const Step*>> turns;
  for (const Step& step : reference) turns[{step.run, step.node, step.op}].push_back(&step);
  for (const Step& step : steps) {
    const auto found = turns.find({step.run, step.node, step.op});
    if (found == turns.end() || found->second.empty()) continue;
    const Step& counterpart = *found->second.front();
    found->second.pop_front();
    if (!are_same(step.outputs, counterpart.outputs))
      return DifferingStep{step, are_same(step.inputs, counterpart.inputs)};
  }
  return std::nullopt;
}

}  // namespace runnel::cli
