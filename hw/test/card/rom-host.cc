// Runs the boot ROM's own gpt.c on this machine, with a file for its SD card.
//
//   rom-host < CARD > RAM
#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <vector>

namespace {

constexpr size_t kSector = 512;
size_t last_size;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the ROM's names
extern "C" {
int gpt_find_boot_partition(uint8_t* to, uint32_t unused);

int init_sd() { return 0; }

int sd_copy(void* to, uint32_t first, uint32_t sectors) {
  last_size = sectors * kSector;
  const auto offset = static_cast<off_t>(first * kSector);
  return pread(STDIN_FILENO, to, last_size, offset) !=
         static_cast<ssize_t>(last_size);
}

void print_uart(const char* /*text*/) {}
void print_uart_int(uint32_t /*number*/) {}
void print_uart_addr(uint64_t /*number*/) {}
void print_uart_byte(uint8_t /*number*/) {}
}
// NOLINTEND(readability-identifier-naming)

int main() {
  struct stat card{};
  if (fstat(STDIN_FILENO, &card) != 0) return 1;
  std::vector<uint8_t> ram(card.st_size);
  if (gpt_find_boot_partition(ram.data(), 0) != 0) return 1;
  return fwrite(ram.data(), last_size, 1, stdout) == 1 ? 0 : 1;
}
