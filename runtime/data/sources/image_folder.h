// A folder of images with a subfolder for each class, as torchvision's ImageFolder reads it. The
// classes are numbered in the order of their names.

#ifndef INGOT_RUNTIME_DATA_SOURCES_IMAGE_FOLDER_H_
#define INGOT_RUNTIME_DATA_SOURCES_IMAGE_FOLDER_H_

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "runtime/data/sources/source.h"

namespace ingot::data {

// The names of the classes in all the folders that the globs match. Empty if they match only files.
Result<std::vector<std::string>> ListClasses(std::span<const std::string> globs);

// The paths of a folder's images within it, in the order of its records.
Result<std::vector<std::string>> ListImages(const std::string& folder);

// The keys of one number get the class, and the one other gets the image.
Result<std::unique_ptr<Source>> OpenImageFolder(const std::string& folder,
                                                std::span<const std::string> classes, Keys keys);

}  // namespace ingot::data

#endif  // INGOT_RUNTIME_DATA_SOURCES_IMAGE_FOLDER_H_
