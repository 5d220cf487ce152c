// A convolution described by its sizes.
#pragma once

#include "support/op_test.h"

namespace runnel::test {

// Always described with three spatial axes; a 2-D convolution has a trivial first one.
struct Example {
  std::string op = "Conv2D";
  int64_t batch = 1, groups = 1, group_inputs = 1, group_outputs = 1;
  Dims input{1, 1, 1}, window{1, 1, 1}, stride{1, 1, 1}, dilation{1, 1, 1}, before{0, 0, 0}, after{0, 0, 0};
  bool channels_first = false;

  int skipped() const { return op == "Conv3D" ? 0 : 1; }
  Dims output() const {
    Dims sizes;
    for (int i = 0; i < 3; ++i) {
      sizes.push_back((input[i] + before[i] + after[i] - (window[i] - 1) * dilation[i] - 1) / stride[i] + 1);
    }
    return sizes;
  }
  Dims arranged(int64_t first, const Dims& spatial, int64_t channel) const {
    Dims result = Dims{first}.append(spatial.slice(skipped()));
    result.insert(channels_first ? 1 : result.size(), channel);
    return result;
  }
  Dims filter_shape() const {
    const bool depthwise = op == "DepthwiseConv2dNative";
    return window.slice(skipped()).append(depthwise ? Dims{groups, group_outputs}
                                                    : Dims{group_inputs, groups * group_outputs});
  }
  Attrs attrs() const {
    const char* format = op == "Conv3D" ? (channels_first ? "NCDHW" : "NDHWC") : (channels_first ? "NCHW" : "NHWC");
    Attrs result{{"strides", arranged(1, stride, 1)}, {"dilations", arranged(1, dilation, 1)}, {"data_format", format}};
    if (op == "Conv3D") return result.set("padding", "VALID");
    Dims pads;
    for (int i = 0; i < 4; ++i) pads.append({arranged(0, before, 0)[i], arranged(0, after, 0)[i]});
    return result.set("padding", "EXPLICIT").set("explicit_paddings", pads);
  }
};

}  // namespace runnel::test
