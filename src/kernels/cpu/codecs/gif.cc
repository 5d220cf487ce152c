// GIF, as RGB frames. Each frame is drawn over the one before, and the first over black.
#include <cstring>
#include <vector>

#include "kernels/cpu/codecs/codecs.h"
#include "kernels/cpu/codecs/file_bytes.h"

namespace runnel::cpu {
namespace {

constexpr int kMaxCodeBits = 12;

struct Frame {
  int64_t left = 0;
  int64_t top = 0;
  int64_t width = 0;
  int64_t height = 0;
  bool is_interlaced = false;
  int transparent_index = -1;
  std::string_view palette;
  int index_bits = 0;
  std::string codes;
};

// Data comes in blocks that each start with their length, until an empty one.
std::string read_blocks(FieldReader& file) {
  std::string data;
  while (const uint32_t length = file.number(1)) data += file.bytes(length);
  return data;
}

std::string_view read_palette(FieldReader& file, uint32_t flags, std::string_view fallback) {
  return (flags & 0x80U) != 0 ? file.bytes(6U << (flags & 7U)) : fallback;
}

std::vector<Frame> read_frames(FieldReader& file, std::string_view shared_palette, bool first_only) {
  constexpr uint32_t kGraphicControl = 0xf9;
  std::vector<Frame> frames;
  Frame frame;
  while (!first_only || frames.empty()) {
    const uint32_t kind = file.number(1);
    if (kind == ';') break;
    if (kind == '!') {
      const uint32_t label = file.number(1);
      const std::string data = read_blocks(file);
      if (label == kGraphicControl && data.size() >= 4) {
        frame.transparent_index = (data[0] & 1) != 0 ? static_cast<uint8_t>(data[3]) : -1;
      }
      continue;
    }
    require(kind == ',', "the GIF data has a block of the unknown kind ", kind);
    for (int64_t* field : {&frame.left, &frame.top, &frame.width, &frame.height}) *field = file.number(2);
    const uint32_t flags = file.number(1);
    frame.is_interlaced = (flags & 0x40U) != 0;
    frame.palette = read_palette(file, flags, shared_palette);
    frame.index_bits = static_cast<int>(file.number(1));
    require(frame.index_bits >= 1 && frame.index_bits <= 8, "the GIF data has colour indices of ", frame.index_bits,
            " bits");
    frame.codes = read_blocks(file);
    frames.push_back(std::move(frame));
    frame = {};
  }
  return frames;
}

// LZW. Every string in the dictionary has been written before, so an entry is just a place in the output.
std::vector<uint8_t> expand_codes(const Frame& frame) {
  struct Span {
    int64_t start;
    int64_t length;
  };
  const int64_t count = frame.width * frame.height;
  const uint32_t clear_code = 1U << frame.index_bits;
  const uint32_t first_entry = clear_code + 2;
  std::vector<uint8_t> indices;
  std::vector<Span> entries;
  Span previous{0, 0};
  FieldReader bytes(frame.codes, "GIF");
  uint32_t pending = 0;
  int pending_bits = 0;
  int code_bits = frame.index_bits + 1;
  while (std::ssize(indices) < count) {
    for (; pending_bits < code_bits; pending_bits += 8) pending |= bytes.number(1) << pending_bits;
    const uint32_t code = pending & ((1U << code_bits) - 1);
    pending >>= code_bits;
    pending_bits -= code_bits;
    if (code == clear_code) {
      entries.clear();
      previous.length = 0;
      code_bits = frame.index_bits + 1;
      continue;
    }
    // The new entry ends with the first index that this code writes.
    if (previous.length > 0 && first_entry + entries.size() < (1U << kMaxCodeBits)) {
      entries.push_back({previous.start, previous.length + 1});
    }
    if (first_entry + entries.size() >= (1U << code_bits) && code_bits < kMaxCodeBits) ++code_bits;
    previous.start = std::ssize(indices);
    if (code < clear_code) {
      indices.push_back(static_cast<uint8_t>(code));
    } else {
      require(code >= first_entry && code - first_entry < entries.size(), "the GIF data has the bad code ", code);
      const Span entry = entries[code - first_entry];
      for (int64_t i = 0; i < entry.length; ++i) indices.push_back(indices[entry.start + i]);
    }
    previous.length = std::ssize(indices) - previous.start;
  }
  return indices;
}

void draw(const Frame& frame, const DecodedImage& image, int64_t first_row) {
  const std::vector<uint8_t> indices = expand_codes(frame);
  const uint8_t* next = indices.data();
  const auto draw_rows = [&](int64_t first, int64_t step) {
    for (int64_t y = first; y < frame.height; y += step) {
      uint8_t* pixel = image.row(first_row + frame.top + y) + 3 * frame.left;
      for (int64_t x = 0; x < frame.width; ++x, pixel += 3) {
        const int index = *next++;
        if (index == frame.transparent_index) continue;
        require(3 * index < std::ssize(frame.palette), "the GIF data uses colour ", index, ", which its palette lacks");
        std::memcpy(pixel, frame.palette.data() + 3 * index, 3);
      }
    }
  };
  if (!frame.is_interlaced) return draw_rows(0, 1);
  draw_rows(0, 8);
  for (int64_t step = 8; step > 1; step /= 2) draw_rows(step / 2, step);
}

}  // namespace

DecodedImage decode_gif(KernelContext& context, std::string_view contents, int channels, bool first_frame_only) {
  require(channels == 0 || channels == 3, "a GIF image can only be decoded to 3 channels, not ", channels);
  FieldReader file(contents, "GIF");
  file.bytes(6);  // the signature
  int64_t width = file.number(2);
  int64_t height = file.number(2);
  const uint32_t flags = file.number(1);
  file.bytes(2);  // the background colour and the aspect ratio
  const std::vector<Frame> frames = read_frames(file, read_palette(file, flags, {}), first_frame_only);
  // Some writers declare a canvas that is smaller than their frames.
  for (const Frame& frame : frames) {
    if (frame.left + frame.width > width) width = frame.left + frame.width;
    if (frame.top + frame.height > height) height = frame.top + frame.height;
  }

  const DecodedImage image(context, {std::ssize(frames), height, width, 3});
  std::memset(image.samples, 0, height * image.row_bytes());
  for (int64_t i = 0; i < std::ssize(frames); ++i) {
    if (i > 0) std::memcpy(image.row(i * height), image.row((i - 1) * height), height * image.row_bytes());
    draw(frames[i], image, i * height);
  }
  return image;
}

}  // namespace runnel::cpu
