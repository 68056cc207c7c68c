#include "donky/guest.h"
#include "js-bench/native/work.h"

int main() {
  donky_serve([](uint32_t entry, donky_words* words) {
    words->word[0] = static_cast<uint64_t>(Work(entry, donky_bridge_data()));
  });
}
