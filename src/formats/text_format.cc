#include "formats/text_format.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <climits>
#include <memory>

#include "base/error.h"
#include "base/stack.h"

namespace runnel {
namespace {

namespace pb = google::protobuf;

constexpr int kMaxNesting = 100;
constexpr size_t kStackBytesPerLevel = 3 << 10;  // about twice what protobuf 3.21 takes

constexpr unsigned char kDescriptors[] = {
#include "descriptors.inc"
};

// A pool of our own, built on first use, so that only programs that read text pay for reflection.
const pb::Descriptor* find_message(const std::string& name) {
  static const pb::DescriptorPool* const pool = [] {
    pb::FileDescriptorSet files;
    if (!files.ParseFromArray(kDescriptors, sizeof kDescriptors)) fail(Code::kInternal, "bad message descriptors");
    auto* built = new pb::DescriptorPool;
    for (const pb::FileDescriptorProto& file : files.file()) built->BuildFile(file);
    return built;
  }();
  return pool->FindMessageTypeByName("runnel.wire." + name);
}

// Keeps the first error. Without a collector, protobuf would log errors and warnings.
class FirstError final : public pb::io::ErrorCollector {
 public:
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int line, pb::io::ColumnNumber column, absl::string_view message) override {
#else
  void AddError(int line, pb::io::ColumnNumber column, const std::string& message) override {
#endif
    if (text.empty()) text = cat("line ", line + 1, ", column ", column + 1, ": ", std::string(message));
  }

  std::string text;
};

// Text may spell out the message inside an Any. Assets are the only such messages that are read; reading any other as
// one drops its fields.
class AssetFinder final : public pb::TextFormat::Finder {
 public:
  const pb::Descriptor* FindAnyType(const pb::Message& /*message*/, const std::string& /*prefix*/,
                                    const std::string& /*name*/) const override {
    return find_message("AssetFileDef");
  }
};

// The type URL of an Any is the one `string` in these messages, and protobuf logs as it writes one that is not UTF-8.
void require_ascii_strings(const pb::Message& message) {
  const pb::Reflection& reflection = *message.GetReflection();
  std::vector<const pb::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const pb::FieldDescriptor* field : fields) {
    if (field->type() == pb::FieldDescriptor::TYPE_STRING) {
      const std::string text = reflection.GetString(message, field);
      require(std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; }), "a type URL is not ASCII");
    } else if (field->message_type() && field->is_repeated()) {
      for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
        require_ascii_strings(reflection.GetRepeatedMessage(message, field, i));
      }
    } else if (field->message_type()) {
      require_ascii_strings(reflection.GetMessage(message, field));
    }
  }
}

// Some releases of protobuf skip the lists in an unknown field by recursion, with no regard for their limit.
void require_shallow(std::string_view text, const std::string& type) {
  int depth = 0;
  char closing = 0;  // of the string or the comment that is being skipped
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (closing != 0) {
      if (c == closing || c == '\n') closing = 0;
      if (c == '\\' && closing != '\n') ++i;
    } else if (c == '"' || c == '\'' || c == '#') {
      closing = c == '#' ? '\n' : c;
    } else if (c == '{' || c == '<' || c == '[') {
      require(++depth <= kMaxNesting, "the text is not a valid ", type, ": it nests more than ", kMaxNesting, " deep");
      if (!has_stack_room(kStackBytesPerLevel * depth)) {
        fail(Code::kResourceExhausted, "this thread's stack is too small for text that nests ", depth, " deep");
      }
    } else if (c == '}' || c == '>' || c == ']') {
      depth = std::max(depth - 1, 0);
    }
  }
}

std::string from_text(std::string_view text, const std::string& type) {
  require(text.size() <= INT_MAX, "a ", type, " in text form cannot exceed 2 GiB");
  require_shallow(text, type);
  pb::DynamicMessageFactory factory;
  const std::unique_ptr<pb::Message> message(factory.GetPrototype(find_message(type))->New());
  FirstError error;
  const AssetFinder finder;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetFinder(&finder);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(kMaxNesting);
  if (!parser.ParseFromString(std::string(text), message.get())) {
    fail(Code::kInvalidArgument, "the text is not a valid ", type, ": ", error.text);
  }
  require_ascii_strings(*message);
  require(message->ByteSizeLong() <= INT_MAX, "a ", type, " cannot exceed 2 GiB");
  return message->SerializeAsString();
}

}  // namespace

std::string graph_def_from_text(std::string_view text) { return from_text(text, "GraphDef"); }
std::string saved_model_from_text(std::string_view text) { return from_text(text, "SavedModel"); }
std::string api_defs_from_text(std::string_view text) { return from_text(text, "ApiDefs"); }

bool looks_like_text(std::string_view contents) {
  // The wire format's tags and lengths soon include a control character.
  return std::ranges::none_of(contents.substr(0, 4096),
                              [](unsigned char byte) { return byte < ' ' && (byte < '\t' || byte > '\r'); });
}

}  // namespace runnel
