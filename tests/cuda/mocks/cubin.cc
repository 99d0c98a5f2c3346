#include "tests/cuda/mocks/cubin.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <string_view>

namespace ingot::mocks {
namespace {

// A kernel's section ".nv.info.NAME" is a list of these.
struct InfoRecord {
  uint8_t format;
  uint8_t attribute;
  uint16_t value;  // In kSizedFormat, the number of bytes that follow.
};

constexpr uint8_t kSizedFormat = 4;
constexpr uint8_t kMaxThreadsAttribute = 0x05;
constexpr uint8_t kParameterBytesAttribute = 0x19;

// From sm_90 on, a kernel's shared section starts with memory that the system keeps.
constexpr int kReservedSharedBytes = 1024;

void ReadInfo(std::string_view info, CubinKernel& kernel) {
  while (info.size() >= sizeof(InfoRecord)) {
    InfoRecord record{};
    std::memcpy(&record, info.data(), sizeof(record));
    info.remove_prefix(sizeof(record));
    if (record.attribute == kParameterBytesAttribute) kernel.parameter_bytes = record.value;
    if (record.attribute == kMaxThreadsAttribute) {
      std::array<uint32_t, 3> threads{};
      std::memcpy(threads.data(), info.data(), sizeof(threads));
      kernel.max_threads = uint64_t{threads[0]} * threads[1] * threads[2];
    }
    if (record.format == kSizedFormat) info.remove_prefix(record.value);
  }
}

}  // namespace

std::optional<Cubin> ReadCubin(const void* image) {
  const auto* bytes = static_cast<const char*>(image);
  const auto& header = *static_cast<const Elf64_Ehdr*>(image);
  if (std::memcmp(bytes, ELFMAG, SELFMAG) != 0 || header.e_machine != EM_CUDA) return std::nullopt;
  Cubin cubin;
  cubin.architecture =
      (header.e_ident[EI_ABIVERSION] >= 8 ? header.e_flags >> 8 : header.e_flags) & 0xff;
  const std::span sections(reinterpret_cast<const Elf64_Shdr*>(bytes + header.e_shoff),
                           header.e_shnum);
  for (const Elf64_Shdr& section : sections) {
    const std::string name = bytes + sections[header.e_shstrndx].sh_offset + section.sh_name;
    const auto kernel_after = [&](std::string_view prefix) {
      return name.starts_with(prefix) ? &cubin.kernels[name.substr(prefix.size())] : nullptr;
    };
    if (CubinKernel* kernel = kernel_after(".nv.info.")) {
      ReadInfo({bytes + section.sh_offset, section.sh_size}, *kernel);
    }
    if (name.starts_with(".nv.shared.reserved")) continue;
    if (CubinKernel* kernel = kernel_after(".nv.shared.")) {
      const int reserved = cubin.architecture >= 90 ? kReservedSharedBytes : 0;
      kernel->static_shared_bytes = std::max<int>(section.sh_size - reserved, 0);
    }
  }
  return cubin;
}

}  // namespace ingot::mocks
