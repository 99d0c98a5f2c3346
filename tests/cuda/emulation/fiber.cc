// swapcontext would do, but it makes a system call each time, and a kernel switches very often.

#include "tests/cuda/emulation/fiber.h"

#include <sys/mman.h>

#include <cstdlib>

namespace ingot::emulation {
namespace {

constexpr size_t kStackBytes = 256 << 10;
constexpr size_t kGuardBytes = 64 << 10;
constexpr size_t kSavedRegisters = 6;

// Saves the registers that an x86-64 callee must keep, and continues on the stack `to`.
[[gnu::naked, gnu::noinline]] void Switch(void** from, void* to) {
  asm(R"(
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret)");
}

}  // namespace

Fiber::Fiber()
    : stack_(static_cast<std::byte*>(
          mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
  if (stack_ == MAP_FAILED || mprotect(stack_, kGuardBytes, PROT_NONE) != 0) std::abort();
}

Fiber::~Fiber() { munmap(stack_, kStackBytes); }

// The stack is as if Switch had been called at the very start of `function`.
void Fiber::Start(void (*function)()) {
  void** top = reinterpret_cast<void**>(stack_ + kStackBytes);
  *--top = nullptr;
  *--top = reinterpret_cast<void*>(function);
  own_ = static_cast<void*>(top - kSavedRegisters);
}

void Fiber::Resume() { Switch(&resumer_, own_); }

void Fiber::Suspend() { Switch(&own_, resumer_); }

}  // namespace ingot::emulation
