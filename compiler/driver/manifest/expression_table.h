// Writes Dims as the arithmetic of a manifest, with constants folded and equal parts shared.

#ifndef INGOT_COMPILER_DRIVER_MANIFEST_EXPRESSION_TABLE_H_
#define INGOT_COMPILER_DRIVER_MANIFEST_EXPRESSION_TABLE_H_

#include <map>
#include <tuple>

#include "base/shapes/dim.h"
#include "formats/manifest/manifest.h"

namespace ingot {

class ExpressionTable {
 public:
  using Id = manifest::ExpressionId;

  // Adds to the symbols and expressions of `entry`. A symbol in `derived` is written out.
  ExpressionTable(manifest::EntryPoint& entry, std::map<std::string, Dim> derived)
      : entry_(entry), derived_(std::move(derived)) {}

  Id Of(const Dim& dim);
  Id Sum(Id a, Id b) { return Binary(Kind::kAdd, a, b); }
  Id Times(Id a, Id b) { return Binary(Kind::kMul, a, b); }
  Id Larger(Id a, Id b) { return Binary(Kind::kMax, a, b); }

  // Marks a symbol as one that steps bind, and gives its position.
  manifest::SymbolId DeclareInner(const Dim& symbol);
  bool IsInner(const Dim& dim);

 private:
  using Kind = manifest::Expression::Kind;

  manifest::SymbolId PositionOf(const Dim::Atom& symbol);
  Id Of(const Dim::Atom& atom);
  Id Binary(Kind kind, Id lhs, Id rhs);
  Id Intern(const manifest::Expression& expression);

  manifest::EntryPoint& entry_;
  std::map<std::string, Dim> derived_;
  std::map<std::string, Id> written_out_;
  std::map<std::tuple<Kind, int64_t, Id, Id>, Id> known_;
  std::map<std::string, manifest::SymbolId> positions_;
};

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_MANIFEST_EXPRESSION_TABLE_H_
