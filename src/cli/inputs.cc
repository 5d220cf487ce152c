#include "inputs.h"

#include <charconv>
#include <cstdio>

#include "element_type.h"
#include "files.h"
#include "npy.h"
#include "random_tensor.h"
#include "usage_error.h"

namespace runnel::cli {
namespace {

// Splits "NAME=VALUE". A model's only input needs no name.
std::pair<Port, std::string> assignment(const CallableModel& model, const std::string& text) {
  const size_t equals = text.find('=');
  if (equals != std::string::npos) return {model.find_input(text.substr(0, equals)), text.substr(equals + 1)};
  if (model.inputs.size() == 1) return {model.inputs[0], text};
  throw UsageError("write NAME=" + text + " to say which input is meant; the model has:" + list_ports(model.inputs));
}

bool fits(const Shape& shape, const Port& port) {
  if (!port.shape) return true;
  if (shape.size() != port.shape->size()) return false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if ((*port.shape)[axis] >= 0 && (*port.shape)[axis] != shape[axis]) return false;
  }
  return true;
}

void check_match(const Tensor& value, const Port& port) {
  std::string advice;
  Shape batch = value.shape();
  batch.insert(batch.begin(), 1);
  if (value.dtype() != port.dtype) {
    if (port.dtype != TF_STRING) advice = "; save it with .astype('" + type_name(port.dtype) + "')";
  } else if (fits(value.shape(), port)) {
    return;
  } else if (fits(batch, port)) {
    advice = "; add a batch axis with [None]";
  }
  throw std::runtime_error("it holds " + type_name(value.dtype()) + " " + shape_text(value.shape()) +
                           ", but the model takes " + port.description() + advice);
}

Tensor read_input(const Port& port, const std::string& path) {
  const std::string contents = read_file(path);
  try {
    const Tensor value = decode_npy(contents);
    check_match(value, port);
    return value;
  } catch (const std::runtime_error& error) {
    throw std::runtime_error("cannot use '" + path + "': " + error.what());
  }
}

Shape parse_shape(const std::string& text, const Port& port) {
  Shape shape;
  for (const char *next = text.data(), *end = next + text.size(); next != end;) {
    next = std::from_chars(next, end, shape.emplace_back(-1)).ptr;
    if (shape.back() < 0 || (next != end && *next++ != ',')) {
      throw UsageError("'" + text + "' is not a shape; write sizes with commas, such as 1,224,224,3");
    }
  }
  if (!fits(shape, port)) throw UsageError("the shape " + shape_text(shape) + " does not fit " + port.description());
  return shape;
}

Shape default_shape(const Port& port) {
  if (!port.shape) {
    throw UsageError("the model does not state the shape of '" + port.name + "'; give --input " + port.name +
                     "=FILE.npy or --shape " + port.name + "=D,D,...");
  }
  Shape shape = *port.shape;
  for (int64_t& size : shape) size = size < 0 ? 1 : size;
  return shape;
}

Tensor random_input(const Port& port, const Shape& shape, uint64_t seed) {
  const Tensor value = random_tensor(port.dtype, shape, seed, port.name);
  std::fprintf(stderr, "runnel: input %s is random: %s %s\n", port.name.c_str(), type_name(port.dtype).c_str(),
               shape_text(shape).c_str());
  return value;
}

void require_unfed(const std::vector<Feed>& feeds, const Port& port) {
  for (const Feed& feed : feeds) {
    if (feed.output.oper == port.output.oper && feed.output.index == port.output.index) {
      throw UsageError("the input '" + port.name + "' is given twice");
    }
  }
}

}  // namespace

std::vector<Feed> make_feeds(const CallableModel& model, const InputOptions& options) {
  std::vector<Feed> feeds;
  for (const std::string& text : options.files) {
    const auto [port, path] = assignment(model, text);
    require_unfed(feeds, port);
    feeds.push_back({port.output, read_input(port, path)});
  }
  for (const std::string& text : options.shapes) {
    const auto [port, sizes] = assignment(model, text);
    require_unfed(feeds, port);
    feeds.push_back({port.output, random_input(port, parse_shape(sizes, port), options.seed)});
  }
  for (const Port& port : model.unfed_inputs(feeds)) {
    feeds.push_back({port.output, random_input(port, default_shape(port), options.seed)});
  }
  return feeds;
}

}  // namespace runnel::cli
