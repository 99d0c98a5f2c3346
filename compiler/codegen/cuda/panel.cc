#include "compiler/codegen/cuda/panel.h"

#include "compiler/codegen/cuda/planning.h"

namespace ingot::cuda {
namespace {

// Visits the vector that the thread has in `turn`, if it has one.
void AtSlot(Code& code, const Panel& panel, const Dim& turn,
            llvm::function_ref<void(const Slot&)> body) {
  // A thread keeps to one column, so that what depends on the column alone is computed once.
  const int64_t across = panel.columns / panel.lanes;
  const Dim number = turn * kBlockThreads + code.thread();
  code.IfBelow(FloorDiv(number, across), panel.rows,
               [&](const Dim& row) { body({row, Mod(number, across)}); });
}

Dim OffsetOf(const Panel& panel, const Slot& slot) {
  return slot.row * panel.pitch() + slot.vector * panel.lanes;
}

Val Register(Code& code, const Panel& panel, const std::string& registers, const Dim& turn) {
  return {std::format("{}[{}]", registers, code.Of(turn)), panel.type, panel.lanes};
}

// What turns out to be no whole vector of an operand, such as padding, is stored at once.
void StartCopy(Code& code, const Panel& panel, const Frame& frame, const Slot& slot,
               const MatrixReader& read) {
  const Val started = code.Declare(ElementType::kBool, 1);
  const Val vector = code.Declare(panel.type, panel.lanes);
  const Dim offset = OffsetOf(panel, slot);
  panel.IfInside(code, frame, slot, [&](Elements& elements, const Dim& row, const Dim& column) {
    elements.Divert(std::format("{} + {}", panel.pointer(), code.Of(offset)), started.name);
    code.Assign(vector, read(elements, row, column).Lane());
  });
  code.If("!" + started.name, [&] { code.Store(panel.pointer(), offset, vector); });
}

}  // namespace

int64_t Panel::pitch() const { return columns + kVectorBytes / ByteSize(type); }

Panel Panel::Shifted(std::string_view bytes) const {
  Panel shifted = *this;
  shifted.shift = std::format(" + {}", bytes);
  return shifted;
}

int64_t Panel::turns() const { return CeilDiv(rows * columns / lanes, kBlockThreads).constant(); }

void Panel::IfInside(Code& code, const Frame& frame, const Slot& slot, ElementVisitor body) const {
  code.IfBelow(frame.down * rows + slot.row, frame.rows, [&](const Dim& row) {
    code.IfBelow(frame.across * (columns / lanes) + slot.vector, FloorDiv(frame.columns, lanes),
                 [&](const Dim& vector) {
                   Elements elements(code, lanes);
                   body(elements, row, elements.Along(vector));
                 });
  });
}

std::string Panel::Fetch(Code& code, const Frame& frame, const MatrixReader& read) const {
  if (is_copied) {
    code.Unrolled(turns(), [&](const Dim& turn) {
      AtSlot(code, *this, turn,
             [&](const Slot& slot) { StartCopy(code, *this, frame, slot, read); });
    });
    return {};
  }
  const std::string registers = code.NewName("fetched");
  code.Line("{} {}[{}] = {{}};", TypeName(type, lanes), registers, turns());
  code.Unrolled(turns(), [&](const Dim& turn) {
    AtSlot(code, *this, turn, [&](const Slot& slot) {
      IfInside(code, frame, slot, [&](Elements& elements, const Dim& row, const Dim& column) {
        code.Assign(Register(code, *this, registers, turn), read(elements, row, column).Lane());
      });
    });
  });
  return registers;
}

void Panel::Land(Code& code, const std::string& registers) const {
  if (is_copied) return code.Line("AwaitCopies();");
  code.Unrolled(turns(), [&](const Dim& turn) {
    AtSlot(code, *this, turn, [&](const Slot& slot) {
      code.Store(pointer(), OffsetOf(*this, slot), Register(code, *this, registers, turn));
    });
  });
}

void Panel::Drain(Code& code, const Frame& frame, VectorVisitor body) const {
  code.Loop(0, turns(), 1, std::min<int64_t>(turns(), 2), [&](const Dim& turn) {
    AtSlot(code, *this, turn, [&](const Slot& slot) {
      IfInside(code, frame, slot, [&](Elements& elements, const Dim& row, const Dim& column) {
        body(elements, row, column,
             [&] { return code.Load(pointer(), OffsetOf(*this, slot), type, lanes); });
      });
    });
  });
}

}  // namespace ingot::cuda
