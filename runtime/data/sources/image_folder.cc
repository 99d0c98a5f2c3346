#include "runtime/data/sources/image_folder.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <set>

#include "base/files/glob.h"
#include "base/text/join.h"
#include "formats/file_kind.h"

namespace ingot::data {
namespace {

namespace fs = std::filesystem;

// Operating systems, notebooks and archivers leave these among the user's files.
bool IsHidden(const fs::path& path) {
  const std::string name = path.filename();
  return name.starts_with('.') || name == "__MACOSX";
}

// Those that cannot be read are listed too, so that they are refused and not left out.
bool IsNamedAsImage(const fs::path& path) {
  static const std::set<std::string> kEndings = {".jpg", ".jpeg", ".jpe",  ".jfif", ".png",
                                                 ".bmp", ".gif",  ".tif",  ".tiff", ".webp",
                                                 ".ppm", ".pgm",  ".heic", ".avif"};
  std::string ending = path.extension();
  std::ranges::transform(ending, ending.begin(), [](unsigned char c) { return std::tolower(c); });
  return kEndings.contains(ending);
}

Status CannotList(const fs::path& folder, const std::error_code& error) {
  return BadInput("cannot list '{}': {}", folder.string(), error.message());
}

Result<std::set<std::string>> Subfolders(const fs::path& folder) {
  std::set<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (std::error_code absent; entry->is_directory(absent) && !IsHidden(entry->path())) {
      names.insert(entry->path().filename());
    }
  }
  if (error) return CannotList(folder, error);
  const auto is_held_out = [](const std::string& name) {
    return name == "test" || name == "val" || name == "valid" || name == "validation";
  };
  if (names.contains("train") && std::ranges::any_of(names, is_held_out)) {
    return BadInput("'{}' has the parts of a data set, not its classes; give '{}'", folder.string(),
                    (folder / "train").string());
  }
  if (!names.empty()) return names;
  return BadInput(
      "'{}' is a folder with no subfolders; for images, name the folder above the classes, and for "
      "files of records give '{}'",
      folder.string(), (folder / "*").string());
}

bool LeadsBack(const fs::directory_entry& entry) {
  std::error_code absent;
  if (!entry.is_symlink(absent) || !entry.is_directory(absent)) return false;
  for (fs::path above = fs::absolute(entry.path(), absent); above.has_relative_path();) {
    above = above.parent_path();
    if (fs::equivalent(above, entry.path(), absent)) return true;
  }
  return false;
}

Result<std::vector<std::string>> ImagesOfClass(const fs::path& folder, const std::string& name) {
  std::vector<std::string> paths;
  std::error_code error;
  fs::recursive_directory_iterator entry(folder / name,
                                         fs::directory_options::follow_directory_symlink, error);
  for (; entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    if (IsHidden(entry->path())) {
      entry.disable_recursion_pending();
    } else if (LeadsBack(*entry)) {
      return BadInput("'{}' is a link to a folder that it lies in", entry->path().string());
    } else if (std::error_code absent;
               IsNamedAsImage(entry->path()) && !entry->is_directory(absent)) {
      paths.push_back(entry->path().lexically_relative(folder));
    }
  }
  if (error) return CannotList(folder / name, error);
  if (paths.empty()) return BadInput("the class '{}' has no images", name);
  std::ranges::sort(paths);
  return paths;
}

class ImageFolder final : public Source {
 public:
  struct Image {
    std::string path;
    int64_t label;
  };

  ImageFolder(fs::path folder, std::vector<Image> images, Keys keys)
      : folder_(std::move(folder)), images_(std::move(images)), keys_(keys) {}

  int64_t size() const override { return std::ssize(images_); }

  Status Read(int64_t index, Record& record) const override {
    const Image& image = images_[index];
    const Result<Bytes> contents = ReadImage(image.path, record.buffers[0]);
    if (!contents.ok()) return contents.status().At(NameOf(index, ""));
    for (size_t i = 0; i < keys_.size(); ++i) {
      record.values[i] = keys_[i].is_one_number
                             ? Value{{ElementType::kI64, std::as_bytes(std::span(&image.label, 1))}}
                             : Value{{ElementType::kU8, *contents}, /*raw=*/true};
    }
    return {};
  }

  std::string NameOf(int64_t index, const std::string&) const override {
    return std::format("image '{}'", images_[index].path);
  }

 private:
  Result<Bytes> ReadImage(const std::string& path, std::vector<std::byte>& buffer) const {
    INGOT_ASSIGN_OR_RETURN(const Extent file, Extent::OfFile(folder_ / path, /*keep_open=*/true));
    INGOT_ASSIGN_OR_RETURN(const Bytes contents, file.Read(0, file.size, buffer));
    const std::string_view kind = NameForeignFile(AsText(contents).substr(0, kSignatureBytes))
                                      .value_or(contents.empty() ? "empty" : "of an unknown kind");
    if (kind == "a JPEG image" || kind == "a PNG image") return contents;
    return BadInput("it is {}; convert it to JPEG or PNG, or remove it", kind);
  }

  fs::path folder_;
  std::vector<Image> images_;
  Keys keys_;
};

Status CheckKeys(Keys keys) {
  std::set<std::string> images;
  std::set<std::string> labels;
  for (const Key& key : keys) (key.is_one_number ? labels : images).insert(key.name);
  if (images.size() == 1 && labels.size() <= 1) return {};
  return BadInput("a folder gives an image and its class, and the model takes '{}'",
                  Join(keys, "', '", &Key::name));
}

}  // namespace

Result<std::vector<std::string>> ListClasses(std::span<const std::string> globs) {
  INGOT_ASSIGN_OR_RETURN(const std::vector<std::string> paths, FindFiles(globs));
  std::set<std::string> classes;
  for (const std::string& path : paths) {
    if (std::error_code absent; !fs::is_directory(path, absent)) continue;
    INGOT_ASSIGN_OR_RETURN(std::set<std::string> own, Subfolders(path));
    classes.merge(own);
  }
  return std::vector(classes.begin(), classes.end());
}

Result<std::vector<std::string>> ListImages(const std::string& folder) {
  INGOT_ASSIGN_OR_RETURN(const std::set<std::string> classes, Subfolders(folder));
  std::vector<std::string> all;
  for (const std::string& name : classes) {
    INGOT_ASSIGN_OR_RETURN(const std::vector<std::string> paths, ImagesOfClass(folder, name));
    all.insert(all.end(), paths.begin(), paths.end());
  }
  return all;
}

Result<std::unique_ptr<Source>> OpenImageFolder(const std::string& folder,
                                                std::span<const std::string> classes, Keys keys) {
  INGOT_RETURN_IF_ERROR(CheckKeys(keys));
  INGOT_ASSIGN_OR_RETURN(std::vector<std::string> paths, ListImages(folder));
  std::vector<ImageFolder::Image> images;
  for (std::string& path : paths) {
    const std::string name = path.substr(0, path.find('/'));
    const auto place = std::ranges::lower_bound(classes, name);
    if (place == classes.end() || *place != name) {
      return BadInput("it has the class '{}', and the training data has only {}", name,
                      QuoteFirstFew(classes));
    }
    images.push_back({std::move(path), place - classes.begin()});
  }
  return std::unique_ptr<Source>(std::make_unique<ImageFolder>(folder, std::move(images), keys));
}

}  // namespace ingot::data
