#include "formats/bytes.h"

#include <algorithm>
#include <cstring>
#include <optional>

namespace runnel {
namespace {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

struct Field {
  uint64_t number = 0;
  std::optional<std::string_view> contents;  // of a message or bytes field
  std::string_view encoding;
};

Field take_field(ByteReader& reader) {
  const std::string_view start = reader.rest();
  const uint64_t tag = reader.varint();
  const uint64_t type = tag & 7;
  Field field{.number = tag >> 3};
  require(field.number != 0 && (type <= kDelimited || type == kFixed32), "the data is not a protobuf message");
  if (type == kDelimited) {
    field.contents = reader.take(reader.varint());
  } else if (type == kVarint) {
    reader.varint();
  } else {
    reader.take(type == kFixed64 ? 8 : 4);
  }
  field.encoding = start.substr(0, start.size() - reader.rest().size());
  return field;
}

}  // namespace

std::string_view ByteReader::take(uint64_t size) {
  if (size > rest_.size()) fail(code_, "the data is cut short or malformed");
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

uint64_t ByteReader::varint() {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(take(1)[0]);
    value |= static_cast<uint64_t>(byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
  fail(code_, "the data holds a malformed integer");
}

uint64_t ByteReader::little_endian(int size) {
  uint64_t value = 0;
  std::memcpy(&value, take(size).data(), size);
  return value;
}

void append_varint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

void append_little_endian(std::string& out, uint64_t value, int size) {
  out.append(reinterpret_cast<const char*>(&value), size);
}

std::vector<std::string_view> find_fields(std::string_view message, int number) {
  std::vector<std::string_view> found;
  for (ByteReader reader(message, Code::kInvalidArgument); !reader.done();) {
    const Field field = take_field(reader);
    if (field.contents && field.number == static_cast<uint64_t>(number)) found.push_back(*field.contents);
  }
  return found;
}

std::string fields_except(std::string_view message, std::initializer_list<int> numbers) {
  std::string others;
  for (ByteReader reader(message, Code::kInvalidArgument); !reader.done();) {
    const Field field = take_field(reader);
    if (std::ranges::find(numbers, static_cast<int64_t>(field.number)) == numbers.end()) others += field.encoding;
  }
  return others;
}

std::string_view find_field(std::string_view message, int number) {
  const std::vector<std::string_view> found = find_fields(message, number);
  return found.empty() ? std::string_view() : found.back();
}

void append_field(std::string& message, int number, std::string_view contents) {
  append_varint(message, static_cast<uint64_t>(number) << 3 | kDelimited);
  append_varint(message, contents.size());
  message += contents;
}

}  // namespace runnel
