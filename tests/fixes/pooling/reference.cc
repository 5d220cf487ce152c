#include "fixes/pooling/reference.h"

namespace runnel::test {

Attrs PoolCase::attrs() const {
  Attrs attrs{{"ksize", ksize}, {"strides", strides}, {"padding", padding}, {"data_format", format}};
  if (padding == "EXPLICIT") attrs.set("explicit_paddings", explicit_paddings);
  return attrs;
}

std::string PoolCase::description() const { return cat(shape, " ", attrs()); }

std::string PoolCase::op(const char* family, const char* order) const {
  return cat(family, shape.size() == 5 ? "3D" : "", order);
}

PoolCase PoolCase::random(Random& random, int spatial_rank) {
  PoolCase pool{{random.between(1, 2)}, {1}, {1}, random.between(0, 1) == 1 ? "SAME" : "VALID"};
  for (int axis = 0; axis < spatial_rank; ++axis) {
    pool.shape.push_back(random.between(3, spatial_rank == 2 ? 8 : 4));
    pool.ksize.push_back(random.between(1, 4));
    pool.strides.push_back(random.between(1, 3));
  }
  // On both sides of every vector width.
  const Dims channel_counts = {1, 3, 4, 6, 8, 13, 16, 21};
  const bool channels_first = random.between(0, 2) == 0;
  const int channel_axis = channels_first ? 1 : spatial_rank + 1;
  pool.shape.insert(channel_axis, channel_counts[random.between(0, channel_counts.size() - 1)]);
  pool.ksize.insert(channel_axis, 1);
  pool.strides.insert(channel_axis, 1);
  const std::string space = spatial_rank == 2 ? "HW" : "DHW";
  pool.format = channels_first ? "NC" + space : "N" + space + "C";
  return pool;
}

ReferencePool::ReferencePool(const PoolCase& pool) : input_shape_(pool.shape), windows_{{0}} {
  for (int axis = 0; axis < pool.shape.size(); ++axis) {
    const int64_t size = pool.shape[axis];
    const int64_t window = pool.ksize[axis];
    const int64_t stride = pool.strides[axis];
    int64_t before = 0;
    int64_t padded = size;
    if (pool.padding == "SAME") {
      padded = (size - 1) / stride * stride + window;
      before = padded > size ? (padded - size) / 2 : 0;
    } else if (pool.padding == "EXPLICIT") {
      before = pool.explicit_paddings[int64_t{2} * axis];
      padded += before + pool.explicit_paddings[int64_t{2} * axis + 1];
    }
    output_shape_.push_back((padded - window + stride) / stride);

    std::vector<std::vector<int64_t>> extended;
    for (const std::vector<int64_t>& outer : windows_) {
      for (int64_t output = 0; output < output_shape_.back(); ++output) {
        std::vector<int64_t>& members = extended.emplace_back();
        for (const int64_t member : outer) {
          for (int64_t i = output * stride - before; i < output * stride - before + window; ++i) {
            if (i >= 0 && i < size) members.push_back(member * size + i);
          }
        }
      }
    }
    windows_ = extended;
  }
}

std::vector<double> ReferencePool::winners(const Tensor& input) const {
  const std::vector<double> values = numbers(input);
  std::vector<double> result;
  for (const std::vector<int64_t>& window : windows_) {
    int64_t best = window[0];
    for (const int64_t member : window) {
      if (__builtin_isnan(values[best])) break;
      if (values[member] > values[best] || __builtin_isnan(values[member])) best = member;
    }
    result.push_back(static_cast<double>(best));
  }
  return result;
}

Tensor ReferencePool::pick(const Tensor& input, const Tensor& picked) const {
  const std::vector<double> values = numbers(picked);
  std::vector<double> result;
  for (const double winner : winners(input)) result.push_back(values[static_cast<size_t>(winner)]);
  return tensor(picked.dtype(), output_shape_, result);
}

Tensor ReferencePool::route(const Tensor& input, const Tensor& grad) const {
  const std::vector<double> grads = numbers(grad);
  const std::vector<double> targets = winners(input);
  std::vector<double> result(input.size());
  for (size_t i = 0; i < targets.size(); ++i) result[static_cast<size_t>(targets[i])] += grads[i];
  return tensor(grad.dtype(), input_shape_, result);
}

Tensor ReferencePool::average(const Tensor& input) const {
  const std::vector<double> values = numbers(input);
  std::vector<double> result;
  for (const std::vector<int64_t>& window : windows_) {
    double sum = 0;
    for (const int64_t member : window) sum += values[member];
    result.push_back(sum / static_cast<double>(window.size()));
  }
  return tensor(input.dtype(), output_shape_, result);
}

Tensor ReferencePool::spread(const Tensor& grad) const {
  const std::vector<double> grads = numbers(grad);
  std::vector<double> result(element_count(input_shape_));
  for (size_t i = 0; i < windows_.size(); ++i) {
    for (const int64_t member : windows_[i]) result[member] += grads[i] / static_cast<double>(windows_[i].size());
  }
  return tensor(grad.dtype(), input_shape_, result);
}

}  // namespace runnel::test
