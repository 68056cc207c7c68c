// An image that serves only the entries that it registers.
#include "donky/guest.h"

int main() {
  // The later function wins.
  donky_dcall_register(1 << 20,
                       [](uint32_t, donky_words* words) { *words = {}; });
  // Neither their count nor their numbers need be small, or in order.
  for (uint32_t i = 0; i < 1000; ++i) {
    donky_dcall_register((i ^ 7) << 20, [](uint32_t own, donky_words* words) {
      *words = {{own}};
    });
  }
  donky_serve(nullptr);
}
