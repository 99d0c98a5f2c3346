#include "runtime/data/images/jpeg.h"

#include <turbojpeg.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>
#include <string_view>

#include "base/files/file.h"
#include "base/system/installation.h"
#include "base/system/shared_library.h"
#include "runtime/data/images/build_libraries.h"

namespace ingot::data {
namespace {

// The calls that every TurboJPEG since 2.0 has.
struct TurboJpeg {
  std::string path;
  decltype(&tjInitDecompress) create;
  decltype(&tjDestroy) destroy;
  decltype(&tjDecompressHeader3) read_header;
  decltype(&tjDecompress2) decompress;
  decltype(&tjGetErrorStr2) message;
};

Result<TurboJpeg> Load() {
  const std::string name = "libturbojpeg.so.0";
  INGOT_ASSIGN_OR_RETURN(const std::filesystem::path folder, OwnFolder());
  const Result<SharedLibrary> library = SharedLibrary::Open(
      std::span(&name, 1), {folder.parent_path() / "lib", kBuildLibraryDirectory, ""});
  if (!library.ok()) {
    return BadInput("decoding JPEG needs libjpeg-turbo, and {}; install TurboJPEG 2.0 or later",
                    library.status().message());
  }
  TurboJpeg turbo{library->path()};
  INGOT_RETURN_IF_ERROR(library->Find("tjInitDecompress", turbo.create));
  INGOT_RETURN_IF_ERROR(library->Find("tjDestroy", turbo.destroy));
  INGOT_RETURN_IF_ERROR(library->Find("tjDecompressHeader3", turbo.read_header));
  INGOT_RETURN_IF_ERROR(library->Find("tjDecompress2", turbo.decompress));
  INGOT_RETURN_IF_ERROR(library->Find("tjGetErrorStr2", turbo.message));
  return turbo;
}

const Result<TurboJpeg>& Loaded() {
  // Never destroyed, as a thread may still be decoding when the program exits.
  static const auto* const kLoaded = new Result<TurboJpeg>(Load());
  return *kLoaded;
}

// Collections of photographs are full of these oddities, with which no pixel is lost.
bool IsHarmless(std::string_view complaint) {
  constexpr std::array kHarmless = {"extraneous bytes before marker", "unknown JFIF revision",
                                    "Unknown Adobe color transform", "Invalid SOS parameters"};
  return std::ranges::any_of(
      kHarmless, [&](const char* text) { return complaint.find(text) != std::string_view::npos; });
}

// In place. JPEG stores inks inverted, so that 255 is none.
void ConvertFromCmyk(uint8_t* pixels, int64_t count, int64_t channels) {
  for (int64_t i = 0; i < count; ++i) {
    const auto light = [&](int ink) {
      return (pixels[4 * i + ink] * pixels[4 * i + 3] + 127) / 255;
    };
    std::array color = {light(0), light(1), light(2), 255};
    if (channels == 1) color[0] = Luma(color[0], color[1], color[2]);
    std::copy_n(color.begin(), channels, pixels + i * channels);
  }
}

}  // namespace

Result<std::string> FindJpegLibrary() {
  if (!Loaded().ok()) return Loaded().status();
  return Loaded()->path;
}

bool IsJpeg(std::span<const std::byte> bytes, bool could_be_raw) {
  const std::string_view text = AsText(bytes);
  return text.starts_with("\xff\xd8\xff") && (!could_be_raw || text.ends_with("\xff\xd9"));
}

Result<ImageView> DecodeJpeg(std::span<const std::byte> jpeg, int64_t channels,
                             std::vector<uint8_t>& buffer) {
  if (!Loaded().ok()) return Loaded().status();
  const TurboJpeg& turbo = *Loaded();
  // A decoder remembers tables from one image to the next, so each image has its own.
  const std::unique_ptr<void, decltype(turbo.destroy)> decoder(turbo.create(), turbo.destroy);
  if (decoder == nullptr) return Failed("out of memory");
  const auto undecodable = [](std::string_view cause) {
    return BadInput("the JPEG image cannot be decoded: {}", cause);
  };

  const auto* const data = reinterpret_cast<const unsigned char*>(jpeg.data());
  int width = 0;
  int height = 0;
  int subsampling = 0;
  int colors = 0;
  // This also fails for a mere warning, so the size says whether it worked.
  const int outcome =
      turbo.read_header(decoder.get(), data, jpeg.size(), &width, &height, &subsampling, &colors);
  if (width <= 0 || height <= 0) {
    return outcome != 0 ? undecodable(turbo.message(decoder.get()))
                        : BadInput("the JPEG image ends before its pixels");
  }
  const int64_t count = int64_t{width} * height;
  if (count > kMostPixels) {
    return BadInput("the JPEG image is {}x{}, and the limit is {} pixels", height, width,
                    kMostPixels);
  }

  const bool inks = colors == TJCS_CMYK || colors == TJCS_YCCK;
  const TJPF light = channels == 1 ? TJPF_GRAY : channels == 3 ? TJPF_RGB : TJPF_RGBA;
  buffer.resize(std::max<size_t>(buffer.size(), count * (inks ? 4 : channels)));
  if (turbo.decompress(decoder.get(), data, jpeg.size(), buffer.data(), width, /*pitch=*/0, height,
                       inks ? TJPF_CMYK : light, TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS) != 0) {
    // The library gives its message only once.
    const char* const cause = turbo.message(decoder.get());
    if (!IsHarmless(cause)) return undecodable(cause);
  }
  if (inks) ConvertFromCmyk(buffer.data(), count, channels);
  return ImageView{buffer.data(), {channels, height, width, /*channels_first=*/false}};
}

}  // namespace ingot::data
