#include "server/plugins/elf_file.h"

#include <elf.h>

#include <cstdint>
#include <cstring>
#include <optional>

#include "absl/strings/str_split.h"
#include "server/status_macros.h"

// The running program's own header, by the linker's name for it.
extern "C" const Elf64_Ehdr kOwnElfHeader asm("__ehdr_start") __attribute__((visibility("hidden")));

namespace spool::server {
namespace {

absl::Status Damaged() { return absl::InvalidArgumentError("it is truncated or damaged"); }

bool Holds(std::string_view file, uint64_t offset, uint64_t size) {
  return offset <= file.size() && size <= file.size() - offset;
}

// Nothing if the records would pass the end of the file.
template <typename Record>
std::optional<std::vector<Record>> ReadRecords(std::string_view file, uint64_t offset,
                                               uint64_t count) {
  if (!Holds(file, offset, count * sizeof(Record))) return std::nullopt;
  std::vector<Record> records(count);
  file.copy(reinterpret_cast<char*>(records.data()), count * sizeof(Record), offset);
  return records;
}

// The file's bytes from where `address` is loaded to the end of that segment.
std::string_view AtAddress(std::string_view file, const std::vector<Elf64_Phdr>& segments,
                           uint64_t address) {
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) {
      return file.substr(segment.p_offset, segment.p_filesz).substr(address - segment.p_vaddr);
    }
  }
  return {};
}

absl::StatusOr<Elf64_Ehdr> ReadHeader(std::string_view file) {
  const auto header = ReadRecords<Elf64_Ehdr>(file, 0, 1);
  if (!header || !file.starts_with(ELFMAG) || file[EI_CLASS] != ELFCLASS64) {
    return absl::InvalidArgumentError("it is not a 64-bit shared object");
  }
  if (header->at(0).e_machine != kOwnElfHeader.e_machine) {
    return absl::InvalidArgumentError("it was built for another kind of processor");
  }
  return header->at(0);
}

}  // namespace

absl::StatusOr<ElfNeeds> ReadElfNeeds(std::string_view file) {
  SPOOL_ASSIGN_OR_RETURN(const Elf64_Ehdr header, ReadHeader(file));
  const auto segments = ReadRecords<Elf64_Phdr>(file, header.e_phoff, header.e_phnum);
  if (!segments) return Damaged();
  std::vector<Elf64_Dyn> entries;
  for (const Elf64_Phdr& segment : *segments) {
    if (!Holds(file, segment.p_offset, segment.p_filesz)) return Damaged();
    if (segment.p_type == PT_DYNAMIC) {
      entries =
          *ReadRecords<Elf64_Dyn>(file, segment.p_offset, segment.p_filesz / sizeof(Elf64_Dyn));
    }
  }

  std::string_view strings;
  for (const Elf64_Dyn& entry : entries) {
    if (entry.d_tag == DT_STRTAB) strings = AtAddress(file, *segments, entry.d_un.d_ptr);
  }
  ElfNeeds needs;
  for (const Elf64_Dyn& entry : entries) {
    if (entry.d_tag != DT_NEEDED && entry.d_tag != DT_RUNPATH && entry.d_tag != DT_RPATH) continue;
    const size_t end = strings.find('\0', entry.d_un.d_val);
    if (end == std::string_view::npos) return Damaged();
    const std::string value(strings.substr(entry.d_un.d_val, end - entry.d_un.d_val));
    if (entry.d_tag == DT_NEEDED) {
      needs.libraries.push_back(value);
    } else {
      needs.search_path = absl::StrSplit(value, ':');
    }
  }
  return needs;
}

absl::Status MakePrivate(std::string& file) {
  SPOOL_RETURN_IF_ERROR(ReadElfNeeds(file).status());
  const Elf64_Ehdr header = *ReadHeader(file);
  // The table of sections comes last, so it shows a copy that is unfinished, preallocated or not.
  const auto sections = ReadRecords<Elf64_Shdr>(file, header.e_shoff, header.e_shnum);
  if (!sections || (sections->size() > 1 && sections->back().sh_type == SHT_NULL)) return Damaged();
  for (const Elf64_Shdr& section : *sections) {
    if (section.sh_type != SHT_DYNSYM) continue;
    auto symbols =
        ReadRecords<Elf64_Sym>(file, section.sh_offset, section.sh_size / sizeof(Elf64_Sym));
    if (!symbols || symbols->empty()) return Damaged();
    for (Elf64_Sym& symbol : *symbols) {
      if (ELF64_ST_BIND(symbol.st_info) == STB_GNU_UNIQUE) {
        symbol.st_info = ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(symbol.st_info));
      }
    }
    std::memcpy(&file[section.sh_offset], symbols->data(), symbols->size() * sizeof(Elf64_Sym));
  }
  return absl::OkStatus();
}

}  // namespace spool::server
