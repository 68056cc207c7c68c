// The monitor's API, for the host.
//
// A domain is a private instance of an image, a static-PIE program linked with
// the guest runtime (guest.h). Any thread may use a domain, one at a time.
// A function that returns false or null has filled in its `error`.
#ifndef DONKY_DONKY_H_
#define DONKY_DONKY_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "donky/abi.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum donky_code {
  DONKY_OK,
  DONKY_TIMEOUT,
  DONKY_MEMORY_LIMIT,
  DONKY_FAULT,
  DONKY_DISPOSED,
  DONKY_LIMIT,
  DONKY_UNSUPPORTED,
} donky_code;

typedef enum donky_access {
  DONKY_ACCESS_NONE,  // Not a page fault; there is no address.
  DONKY_ACCESS_READ,
  DONKY_ACCESS_WRITE,
  DONKY_ACCESS_EXECUTE,
} donky_access;

typedef struct donky_error {
  donky_code code;
  donky_access access;
  uint64_t address;
  char message[512];
} donky_error;

typedef struct donky_image donky_image;
typedef struct donky_domain donky_domain;

typedef struct donky_domain_options {
  // "keys", "pages" or "spaces".
  const char* isolation;
  // Where the backends' helper programs are.
  const char* helper_directory;
  // Covers every page that the domain can write, or has written and not freed.
  uint64_t memory_limit;
} donky_domain_options;

typedef struct donky_stats {
  uint64_t memory;
  uint64_t peak_memory;
  uint64_t syscalls;
  uint64_t denied_syscalls;
} donky_stats;

// Serves the domain's calls to the host, replacing `words` with the results.
// It runs to its end whatever the deadline, and may call into or end any
// domain.
typedef struct donky_host {
  void (*call)(void* user, uint32_t entry, donky_words* words);
  void* user;
} donky_host;

// Whether this machine can enforce `isolation`. If not, `error` says why.
bool donky_isolation_check(const char* isolation, const char* helper_directory,
                           donky_error* error);

// Domains outlive the closing of their image.
donky_image* donky_image_open(const char* path, donky_error* error);
void donky_image_close(donky_image* image);

// Loads `image` into a new domain and runs it as far as donky_serve().
donky_domain* donky_domain_create(const donky_image* image,
                                  const donky_domain_options* options,
                                  donky_error* error);

// Calls `entry` in the domain and replaces `words` with its results, which are
// hostile. A `timeout_ns` of 0 is none; within one domain the earliest deadline
// wins. A timeout, a fault or a fatal lack of memory ends the domain, and every
// call in progress fails for that reason. Later calls fail with DONKY_DISPOSED.
bool donky_call(donky_domain* domain, uint32_t entry, donky_words* words,
                uint64_t timeout_ns, donky_host host, donky_error* error);

// Copy to and from the start of the bridge's data. They return false if `size`
// exceeds DONKY_BRIDGE_DATA_SIZE or the domain has ended.
bool donky_bridge_write(donky_domain* domain, const void* from, size_t size);
bool donky_bridge_read(const donky_domain* domain, void* to, size_t size);

donky_stats donky_domain_stats(const donky_domain* domain);
bool donky_domain_alive(const donky_domain* domain);

// Ends the domain, if it is alive, and frees its memory. Calls in progress fail
// with `code` and `message`.
void donky_domain_end(donky_domain* domain, donky_code code,
                      const char* message);

// Ends the domain and frees its handle. No call may be in progress.
void donky_domain_destroy(donky_domain* domain);

#ifdef __cplusplus
}
#endif

#endif  // DONKY_DONKY_H_
