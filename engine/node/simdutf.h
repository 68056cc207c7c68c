// The functions that Buffer uses of V8's copy of simdutf, whose header is not
// among V8's public ones. If one's parameters change, the engine does not link.
#ifndef DONKY_ENGINE_NODE_SIMDUTF_H_
#define DONKY_ENGINE_NODE_SIMDUTF_H_

#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming,performance-enum-size)
namespace simdutf {

enum base64_options : uint64_t {
  base64_default = 0,
  base64_url = 1,
  // Either alphabet. It skips other characters, and stops at the first `=`.
  base64_default_or_url_accept_garbage = 12,
};

enum last_chunk_handling_options : uint64_t { loose = 0 };

struct result {
  int error;
  size_t count;
};

bool validate_ascii(const char* text, size_t length) noexcept;
bool validate_utf8(const char* text, size_t length) noexcept;
size_t base64_length_from_binary(size_t length, base64_options) noexcept;
size_t binary_to_base64(const char* from, size_t length, char* to,
                        base64_options) noexcept;
size_t maximal_binary_length_from_base64(const char* text,
                                         size_t length) noexcept;
result base64_to_binary(const char* from, size_t length, char* to,
                        base64_options, last_chunk_handling_options) noexcept;

}  // namespace simdutf
// NOLINTEND(readability-identifier-naming,performance-enum-size)

#endif  // DONKY_ENGINE_NODE_SIMDUTF_H_
