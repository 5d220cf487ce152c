// What the tests of the C API share. They build their graphs with runnel.hpp, which tests that too.
#pragma once

#include <gtest/gtest.h>

#include "runnel/runnel.hpp"
#include "tensorflow/c/c_api_experimental.h"

#define EXPECT_OK(call) EXPECT_CODE(call, TF_OK)
#define EXPECT_CODE(call, code)                                \
  do {                                                         \
    TF_SetStatus(status, TF_OK, "");                           \
    call;                                                      \
    EXPECT_EQ(TF_GetCode(status), code) << TF_Message(status); \
  } while (false)

namespace runnel {

using detail::own;
using Floats = std::vector<float>;

template <class T = float>
std::vector<T> values_of(const Tensor& tensor) {
  return {tensor.values<T>().begin(), tensor.values<T>().end()};
}

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }
inline std::string_view bytes_of(const TF_Buffer* buffer) {
  return {static_cast<const char*>(buffer->data), buffer->length};
}
inline auto new_buffer() { return own(TF_NewBuffer(), TF_DeleteBuffer); }
inline auto buffer_of(std::string_view bytes) {
  return own(TF_NewBufferFromString(bytes.data(), bytes.size()), TF_DeleteBuffer);
}

class ApiTest : public testing::Test {
 protected:
  template <class T>
  Operation scalar(T value, const std::string& name = "") {
    return root.constant(Tensor::scalar(value), name);
  }
  Operation variable(const std::string& name) {
    return root.op("VarHandleOp", {}, {{"dtype", TF_FLOAT}, Attr::shape("shape", {}), {"shared_name", name}}, name);
  }
  Operation read(Operation handle) { return root.op("ReadVariableOp", {handle}, {{"dtype", TF_FLOAT}}); }
  float evaluate(TF_Output output, const std::vector<Feed>& feeds = {}) {
    return values_of(Session(graph).run(feeds, {output})[0]).at(0);
  }

  // (x) -> x * factor, of floats.
  auto scaling_function(const char* name, float factor, bool append_hash = false) {
    const Graph body;
    const Scope scope(body);
    const TF_Output x = scope.placeholder(TF_FLOAT, {});
    const TF_Output y = scope.op("Mul", {x, scope.constant(Tensor::scalar(factor))});
    TF_Function* function = TF_GraphToFunction(body.get(), name, append_hash, -1, nullptr, 1, &x, 1, &y, nullptr,
                                               nullptr, "scales", status);
    owned_status.check();
    return own(function, TF_DeleteFunction);
  }

  const Status owned_status;
  TF_Status* const status = owned_status.get();
  const Graph graph;
  const Scope root{graph};
};

}  // namespace runnel
