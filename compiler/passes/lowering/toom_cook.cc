#include "compiler/passes/lowering/toom_cook.h"

#include <cmath>

#include "llvm/ADT/STLExtras.h"

namespace ingot {
namespace {

// Beside these there is the point at infinity. Those of the larger tile are binary fractions close
// to the ones that round least.
std::vector<double> PointsFor(int64_t outputs) {
  if (outputs == 2) return {0, 1, -1};
  return {0, 0.625, -0.625, 1.5, -1.5};
}

// Of the product of (x - root), lowest first, and as many as `count`.
std::vector<double> Coefficients(const std::vector<double>& roots, size_t count) {
  std::vector<double> coefficients(count);
  coefficients[0] = 1;
  for (const double root : roots) {
    for (size_t i = count; i-- > 0;) {
      coefficients[i] = (i > 0 ? coefficients[i - 1] : 0) - root * coefficients[i];
    }
  }
  return coefficients;
}

}  // namespace

ToomCook::ToomCook(int64_t outputs)
    : image{{}, outputs + kTaps - 1}, filter{{}, kTaps}, result{{}, image.columns} {
  const std::vector<double> points = PointsFor(outputs);
  for (const double point : points) {
    std::vector<double> others = points;
    std::erase(others, point);
    llvm::append_range(image.elements, Coefficients(others, image.columns));
    double norm = 1;
    for (const double other : others) norm *= point - other;
    for (int k = 0; k < kTaps; ++k) filter.elements.push_back(std::pow(point, k) / norm);
  }
  llvm::append_range(image.elements, Coefficients(points, image.columns));
  filter.elements.insert(filter.elements.end(), {0, 0, 1});
  for (int i = 0; i < outputs; ++i) {
    for (const double point : points) result.elements.push_back(std::pow(point, i));
    result.elements.push_back(i + 1 == outputs ? 1 : 0);
  }
}

}  // namespace ingot
