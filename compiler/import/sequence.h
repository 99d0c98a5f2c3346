// An ONNX sequence, which the importer resolves into tensors.

#ifndef INGOT_COMPILER_IMPORT_SEQUENCE_H_
#define INGOT_COMPILER_IMPORT_SEQUENCE_H_

#include "compiler/import/builder.h"
#include "compiler/import/rejection.h"

namespace ingot::onnx {

// The rows of one tensor, if there is one, and then some more items. Only the rows may be of a
// number that is not fixed.
struct Sequence {
  Value rows;
  Values items;
  // In a loop's body: these are only what one iteration adds to a sequence that cannot be read.
  bool is_tail = false;

  Dim Length() const {
    if (is_tail) Reject("a loop of no fixed length can only add to the end of a sequence");
    return (rows ? ShapeOf(rows)[0] : 0) + std::ssize(items);
  }

  // All as the rows of one tensor, for which they need one shape.
  Value Stacked(Builder& graph) const {
    Values parts;
    if (rows) parts.push_back(rows);
    for (const Value item : items) parts.push_back(graph.InsertAxis(item, 0));
    if (parts.empty()) Reject("the sequence is empty");
    return graph.Append(parts, 0);
  }
};

}  // namespace ingot::onnx

#endif  // INGOT_COMPILER_IMPORT_SEQUENCE_H_
