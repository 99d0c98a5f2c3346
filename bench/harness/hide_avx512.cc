// A library to preload into a peer, which then sees a processor without AVX-512. ONNX Runtime has
// no setting for that. The kernel makes each CPUID instruction fault, and the handler answers for
// it.

#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>

namespace {

constexpr unsigned kExtendedFeatures = 7;
// The bits of AVX-512, AMX and AVX-VNNI in that leaf.
constexpr unsigned kInEbx = 0xdc230000;
constexpr unsigned kInEcx = 0x00005842;
constexpr unsigned kInEdx = 0x03c0010c;

bool AllowCpuid(bool allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed) == 0; }

void Answer(int, siginfo_t*, void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (std::memcmp(reinterpret_cast<const void*>(registers[REG_RIP]), "\x0f\xa2", 2) != 0) {
    std::signal(SIGSEGV, SIG_DFL);  // A real fault, which now recurs.
    return;
  }
  const auto leaf = static_cast<unsigned>(registers[REG_RAX]);
  const auto subleaf = static_cast<unsigned>(registers[REG_RCX]);
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  AllowCpuid(true);
  __cpuid_count(leaf, subleaf, eax, ebx, ecx, edx);
  AllowCpuid(false);
  if (leaf == kExtendedFeatures && subleaf > 0) eax = edx = 0;
  const unsigned hidden = leaf == kExtendedFeatures ? ~0U : 0;
  registers[REG_RAX] = eax;
  registers[REG_RBX] = ebx & ~(hidden & kInEbx);
  registers[REG_RCX] = ecx & ~(hidden & kInEcx);
  registers[REG_RDX] = edx & ~(hidden & kInEdx);
  registers[REG_RIP] += 2;
}

[[gnu::constructor]] void Install() {
  struct sigaction action{};
  action.sa_sigaction = Answer;
  action.sa_flags = SA_SIGINFO;
  if (sigaction(SIGSEGV, &action, nullptr) == 0 && AllowCpuid(false)) return;
  std::perror("cannot hide AVX-512: this machine does not let CPUID fault");
  _exit(1);
}

}  // namespace
