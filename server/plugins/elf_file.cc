#include "server/plugins/elf_file.h"

#include <elf.h>

#include <cstdint>
#include <optional>

#include "absl/strings/str_split.h"

namespace spool::server {
namespace {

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

}  // namespace

absl::StatusOr<ElfNeeds> ReadElfNeeds(std::string_view file) {
  const auto header = ReadRecords<Elf64_Ehdr>(file, 0, 1);
  if (!header || !file.starts_with(ELFMAG) || file[EI_CLASS] != ELFCLASS64) {
    return absl::InvalidArgumentError("it is not a 64-bit shared object");
  }
  const absl::Status damaged = absl::InvalidArgumentError("it is truncated or damaged");

  const auto segments = ReadRecords<Elf64_Phdr>(file, header->at(0).e_phoff, header->at(0).e_phnum);
  if (!segments) return damaged;
  std::vector<Elf64_Dyn> entries;
  for (const Elf64_Phdr& segment : *segments) {
    if (!Holds(file, segment.p_offset, segment.p_filesz)) return damaged;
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
    if (end == std::string_view::npos) return damaged;
    const std::string value(strings.substr(entry.d_un.d_val, end - entry.d_un.d_val));
    if (entry.d_tag == DT_NEEDED) {
      needs.libraries.push_back(value);
    } else {
      needs.search_path = absl::StrSplit(value, ':');
    }
  }
  return needs;
}

}  // namespace spool::server
