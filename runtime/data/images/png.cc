#include "runtime/data/images/png.h"

#include <png.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <string>

#include "base/files/file.h"

namespace ingot::data {
namespace {

// libpng reports an error by a long jump, so Read keeps all that has a destructor here.
class PngReader {
 public:
  explicit PngReader(std::span<const std::byte> png)
      : rest_(png),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, Fail,
                                    [](png_structp, const char*) {})),
        info_(png_create_info_struct(png_)) {}
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  // Gives 8 or 16 bits for each of `shape().channels`.
  Status Read(PngContent content, std::vector<uint8_t>& pixels) {
    if (info_ == nullptr) return Failed("out of memory");
    // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp): libpng has no other way.
    if (setjmp(png_jmpbuf(png_)) != 0)
      return BadInput("the PNG image cannot be decoded: {}", error_);
    png_set_read_fn(png_, this, Supply);
    png_read_info(png_, info_);
    const int64_t height = png_get_image_height(png_, info_);
    const int64_t width = png_get_image_width(png_, info_);
    if (height * width > kMostPixels) {
      return BadInput("the PNG image is {}x{}, and the limit is {} pixels", height, width,
                      kMostPixels);
    }
    content == PngContent::kClasses ? png_set_packing(png_) : png_set_expand(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    const size_t row_bytes = png_get_rowbytes(png_, info_);
    pixels.resize(std::max(pixels.size(), height * row_bytes));
    for (int64_t row = 0; row < passes * height; ++row) {
      png_read_row(png_, &pixels[row % height * row_bytes], nullptr);
    }
    return {};
  }

  ImageShape shape() const {
    return {png_get_channels(png_, info_), png_get_image_height(png_, info_),
            png_get_image_width(png_, info_), /*channels_first=*/false};
  }
  bool is_deep() const { return png_get_bit_depth(png_, info_) == 16; }

 private:
  static void Fail(png_structp png, const char* message) {
    static_cast<PngReader*>(png_get_error_ptr(png))->error_ = message;
    png_longjmp(png, 1);
  }

  static void Supply(png_structp png, png_bytep to, size_t count) {
    std::span<const std::byte>& rest = static_cast<PngReader*>(png_get_io_ptr(png))->rest_;
    if (count > rest.size()) png_error(png, "it is cut off");
    std::copy_n(rest.begin(), count, reinterpret_cast<std::byte*>(to));
    rest = rest.subspan(count);
  }

  std::span<const std::byte> rest_;
  std::string error_;
  png_structp png_;
  png_infop info_;
};

}  // namespace

bool IsPng(std::span<const std::byte> bytes) {
  return AsText(bytes).starts_with("\x89PNG\r\n\x1a\n");
}

Result<ImageView> DecodePng(std::span<const std::byte> png, int64_t channels, PngContent content,
                            std::vector<uint8_t>& bytes, std::vector<float>& floats) {
  PngReader reader(png);
  INGOT_RETURN_IF_ERROR(reader.Read(content, bytes));
  ImageShape shape = reader.shape();
  const bool is_deep = reader.is_deep();
  if (shape.channels == channels && !is_deep) return ImageView{bytes.data(), shape};
  const bool has_colours = shape.channels >= 3;
  const bool has_alpha = shape.channels % 2 == 0;

  // As in Pillow, grey is ITU-R 601's luma, and alpha is dropped without being applied.
  const float unit = is_deep && content == PngContent::kLight ? 1.0F / 257 : 1;
  floats.resize(shape.height * shape.width * channels);
  for (int64_t pixel = 0; pixel < shape.height * shape.width; ++pixel) {
    const auto stored = [&](int64_t channel) {
      const int64_t at = pixel * shape.channels + channel;
      return is_deep ? bytes[2 * at] * 256 + bytes[2 * at + 1] : bytes[at];
    };
    const int red = stored(0);
    const int green = stored(has_colours ? 1 : 0);
    const int blue = stored(has_colours ? 2 : 0);
    if (content == PngContent::kClasses && (red != green || red != blue)) {
      return BadInput(
          "it is a PNG image in colour; store classes as grey values, or with a palette");
    }
    const int alpha = has_alpha ? stored(shape.channels - 1) : is_deep ? UINT16_MAX : UINT8_MAX;
    const std::array colour = {channels == 1 ? Luma(red, green, blue) : red, green, blue, alpha};
    for (int64_t i = 0; i < channels; ++i) floats[pixel * channels + i] = colour[i] * unit;
  }
  shape.channels = channels;
  return ImageView{floats.data(), shape};
}

}  // namespace ingot::data
