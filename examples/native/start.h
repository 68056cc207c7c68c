// What both hosts do first.
#ifndef DONKY_EXAMPLES_NATIVE_START_H_
#define DONKY_EXAMPLES_NATIVE_START_H_

#include <filesystem>

#include "donky/dcall.h"

// Creates a domain from an image that lies beside this program.
inline donky::Sandbox Start(const char* image, const char* isolation) {
  const std::filesystem::path self =
      std::filesystem::canonical("/proc/self/exe");
  return {self.parent_path() / image,
          {.isolation = isolation,
           .memory_limit = uint64_t{256} << 20,
           .timeout_ns = uint64_t{120} * 1'000'000'000}};
}

#endif  // DONKY_EXAMPLES_NATIVE_START_H_
