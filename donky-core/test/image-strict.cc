// An image that serves only the entries that it registers.
#include "donky/guest.h"

int main() {
  // Neither their count nor their numbers need be small.
  for (uint32_t entry = 0; entry < 1000; ++entry) {
    donky_dcall_register(entry << 20, [](uint32_t own, donky_words* words) {
      *words = {{own}};
    });
  }
  donky_serve(nullptr);
}
