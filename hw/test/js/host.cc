// Runs each script that it is given with no domain, and then in two tenants.
// For each run it prints whether the script passed, and the cycles that it
// took.
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "donky/donky.h"
#include "hw/test/js/script.h"

namespace {

donky_error error;

template <typename T>
T Require(T result) {
  if (result) return result;
  puts(error.message);
  exit(1);
}

donky_context* NewTenant(const donky_image* image) {
  const donky_domain_options options{.isolation = "riscv",
                                     .memory_limit = 16 << 20};
  return Require(donky_context_acquire(
      Require(donky_domain_create(image, &options, &error)), &error));
}

bool RunIn(donky_context* tenant, const char* source) {
  const donky_call_options options{.timeout_ns = 10'000'000'000};
  donky_words words{};
  donky_bridge_write(tenant, source, strlen(source) + 1);
  Require(donky_call(tenant, 0, &words, &options, &error));
  return words.word[0] != 0;
}

template <typename Run>
void Time(Run run) {
  const uint64_t start = __builtin_readcyclecounter();
  const bool passed = run();
  const uint64_t cycles = __builtin_readcyclecounter() - start;
  printf("%s %" PRIu64 "\n", passed ? "passed" : "threw", cycles);
}

}  // namespace

int main(int argc, char** argv) {
  const donky_image* image =
      Require(donky_image_open("donky-js-image", &error));
  js_State* engine = NewEngine();
  donky_context* const tenants[] = {NewTenant(image), NewTenant(image)};
  for (int i = 1; i < argc; ++i) {
    Time([&] { return RunScript(engine, argv[i]); });
    for (donky_context* tenant : tenants) {
      Time([&] { return RunIn(tenant, argv[i]); });
    }
  }
}
