#include <png.h>

#include <bit>
#include <cstring>
#include <new>

#include "kernels/cpu/codecs/codecs.h"

namespace runnel::cpu {
namespace {

constexpr const char* kBadData = "bad PNG data";
// PNG stores the high byte of a sample first.
constexpr bool kSwapsBytes = std::endian::native == std::endian::little;

LibraryGuard& guard_of(png_structp png) { return *static_cast<LibraryGuard*>(png_get_error_ptr(png)); }
void on_error(png_structp png, png_const_charp message) { guard_of(png).escape(message); }
void on_warning(png_structp /*png*/, png_const_charp /*message*/) {}

void read_bytes(png_structp png, png_bytep target, size_t count) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (count > rest.size()) guard_of(png).escape("it ends too early");
  std::memcpy(target, rest.data(), count);
  rest.remove_prefix(count);
}

void write_bytes(png_structp png, png_bytep bytes, size_t count) {
  guard_of(png).append(*static_cast<std::string*>(png_get_io_ptr(png)), bytes, count);
}

struct Session {
  explicit Session(bool reading) : is_reading(reading) {
    guard.require_run("cannot start libpng", [&] {
      png = (is_reading ? png_create_read_struct : png_create_write_struct)(PNG_LIBPNG_VER_STRING, &guard, on_error,
                                                                            on_warning);
      info = png_create_info_struct(png);
    });
    if (info) return;
    destroy();
    throw std::bad_alloc();
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { destroy(); }

  void destroy() {
    if (is_reading) return png_destroy_read_struct(&png, &info, nullptr);
    png_destroy_write_struct(&png, &info);
  }

  bool is_reading;
  LibraryGuard guard;
  png_structp png = nullptr;
  png_infop info = nullptr;
};

void request_layout(png_structp png, png_infop info, int channels, int sample_bytes) {
  const int type = png_get_color_type(png, info);
  const bool is_colour = (type & PNG_COLOR_MASK_COLOR) != 0;
  const bool has_transparency = png_get_valid(png, info, PNG_INFO_tRNS) != 0;
  if (channels == 0)
    channels = type == PNG_COLOR_TYPE_PALETTE ? (has_transparency ? 4 : 3) : png_get_channels(png, info);

  png_set_expand(png);
  if (sample_bytes == 1) {
    png_set_strip_16(png);
  } else {
    png_set_expand_16(png);
    if (kSwapsBytes) png_set_swap(png);
  }
  if (channels % 2 == 1) {
    png_set_strip_alpha(png);
  } else if ((type & PNG_COLOR_MASK_ALPHA) == 0 && !has_transparency) {
    png_set_add_alpha(png, 0xffff, PNG_FILLER_AFTER);
  }
  // The weights of red and green in ITU-R BT.601 luma, in hundred-thousandths.
  if (is_colour && channels < 3) png_set_rgb_to_gray_fixed(png, PNG_ERROR_ACTION_NONE, 29900, 58700);
  if (!is_colour && channels >= 3) png_set_gray_to_rgb(png);
}

}  // namespace

DecodedImage decode_png(KernelContext& context, std::string_view file, int channels, int sample_bytes) {
  Session session(true);
  png_structp png = session.png;
  png_infop info = session.info;
  int passes = 0;
  session.guard.require_run(kBadData, [&] {
    png_set_read_fn(png, &file, read_bytes);
    png_read_info(png, info);
    request_layout(png, info, channels, sample_bytes);
    passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
  });
  const DecodedImage image(
      context, {1, png_get_image_height(png, info), png_get_image_width(png, info), png_get_channels(png, info)},
      sample_bytes);
  require(static_cast<int64_t>(png_get_rowbytes(png, info)) == image.row_bytes(), kBadData,
          ": its rows have an odd layout");
  session.guard.require_run(kBadData, [&] {
    for (int pass = 0; pass < passes; ++pass) {
      for (int64_t row = 0; row < image.shape[1]; ++row) png_read_row(png, image.row(row), nullptr);
    }
    png_read_end(png, nullptr);
  });
  return image;
}

std::string encode_png(const ImageView& image, int compression) {
  static constexpr int kColourTypes[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                                         PNG_COLOR_TYPE_RGB_ALPHA};
  require(image.channels >= 1 && image.channels <= 4, "a PNG image has 1 to 4 channels, not ", image.channels);
  require(image.height <= INT32_MAX && image.width <= INT32_MAX, "the image is too large for PNG");
  Session session(false);
  png_structp png = session.png;
  std::string file;
  session.guard.require_run("cannot encode the image as PNG", [&] {
    png_set_write_fn(png, &file, write_bytes, [](png_structp /*png*/) {});
    png_set_compression_level(png, compression);
    png_set_IHDR(png, session.info, image.width, image.height, static_cast<int>(8 * image.sample_bytes),
                 kColourTypes[image.channels - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, session.info);
    if (kSwapsBytes) png_set_swap(png);
    for (int64_t row = 0; row < image.height; ++row) png_write_row(png, image.row(row));
    png_write_end(png, nullptr);
  });
  return file;
}

}  // namespace runnel::cpu
