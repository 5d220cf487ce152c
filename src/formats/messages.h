// Between generated messages and plain values. Only src/formats may include this, for it brings in protobuf.
#pragma once

#include <climits>
#include <string>
#include <string_view>

#include "base/attrs.h"
#include "base/error.h"
#include "base/tensor.h"
#include "runnel/graph.pb.h"

namespace runnel {

// A message in an arena that starts on the stack, so that a small one allocates nothing. On the heap, protobuf would
// lose parts of a message when an allocation fails.
template <class Message>
class OnArena {
 public:
  OnArena() : arena_(first_block_, sizeof first_block_), message_(Message::default_instance().New(&arena_)) {}

  Message& operator*() const { return *message_; }
  Message* operator->() const { return message_; }
  Message* get() const { return message_; }

 private:
  alignas(8) char first_block_[4096];
  google::protobuf::Arena arena_;
  Message* message_;
};

template <class Message>
class Parsed : public OnArena<Message> {
 public:
  // `what` names the message in the error.
  Parsed(std::string_view bytes, const char* what) {
    require(bytes.size() <= INT_MAX && this->get()->ParseFromArray(bytes.data(), static_cast<int>(bytes.size())),
            "the data is not a valid ", what);
  }
};

// Fails, where protobuf would log, if the message is over its limit of 2 GiB.
std::string serialize(const google::protobuf::MessageLite& message);

// Puts back the `other_fields` that a parser kept.
inline void add_fields(const std::string& encoded, google::protobuf::MessageLite* message) {
  require(encoded.empty() || message->MergeFromString(encoded), "the fields kept from a file are malformed");
}

inline DType decode_dtype(int dtype) { return static_cast<DType>(dtype); }
inline wire::DataType encode_dtype(DType dtype) { return static_cast<wire::DataType>(dtype); }

PartialShape decode(const wire::TensorShapeProto& message);
Dims decode_known_shape(const wire::TensorShapeProto& message);
Tensor decode(const wire::TensorProto& message);
AttrValue decode(const wire::AttrValue& message);

void encode(const PartialShape& shape, wire::TensorShapeProto* message);
void encode(const Tensor& tensor, wire::TensorProto* message);
void encode(const AttrValue& value, wire::AttrValue* message);

}  // namespace runnel
