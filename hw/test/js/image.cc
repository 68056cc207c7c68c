// A tenant. It runs the script in its bridge.
#include "donky/guest.h"
#include "hw/test/js/script.h"

int main() {
  static js_State* const engine = NewEngine();
  donky_serve([](uint32_t /*entry*/, donky_words* words) {
    words->word[0] =
        RunScript(engine, reinterpret_cast<char*>(donky_bridge_data()));
  });
}
