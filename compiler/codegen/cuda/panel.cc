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

}  // namespace

int64_t Panel::pitch() const { return columns + kVectorBytes / ByteSize(type); }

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

std::string Panel::DeclareRegisters(Code& code) const {
  const std::string registers = code.NewName("fetched");
  code.Line("{} {}[{}];", TypeName(type, lanes), registers, turns());
  return registers;
}

void Panel::Fetch(Code& code, const std::string& registers, const Frame& frame,
                  const MatrixReader& read) const {
  code.Unrolled(turns(), [&](const Dim& turn) {
    const Val fetched = Register(code, *this, registers, turn);
    code.Line("{} = {{}};", fetched.name);
    AtSlot(code, *this, turn, [&](const Slot& slot) {
      IfInside(code, frame, slot, [&](Elements& elements, const Dim& row, const Dim& column) {
        const Val vector = code.Spread(read(elements, row, column), lanes);
        code.Line("{} = {};", fetched.name, vector.name);
      });
    });
  });
}

void Panel::Stash(Code& code, const std::string& registers) const {
  code.Unrolled(turns(), [&](const Dim& turn) {
    AtSlot(code, *this, turn, [&](const Slot& slot) {
      code.Store(pointer(), OffsetOf(*this, slot), Register(code, *this, registers, turn));
    });
  });
}

void Panel::Drain(
    Code& code, const Frame& frame,
    llvm::function_ref<void(Elements&, const Dim&, const Dim&, const Val&)> body) const {
  code.Loop(0, turns(), 1, std::min<int64_t>(turns(), 2), [&](const Dim& turn) {
    AtSlot(code, *this, turn, [&](const Slot& slot) {
      IfInside(code, frame, slot, [&](Elements& elements, const Dim& row, const Dim& column) {
        body(elements, row, column, code.Load(pointer(), OffsetOf(*this, slot), type, lanes));
      });
    });
  });
}

}  // namespace ingot::cuda
