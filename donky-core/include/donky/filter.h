// System-call filters: which files a domain may use, and how.
//
// The kernel never sees a domain's pointer. The monitor copies a call's
// arguments once, shows the copy to the filter, and makes the call itself with
// that same copy. docs/filters.md lists the calls that it can make. No filter
// can allow any other, and none is asked about a domain's own memory, clocks,
// threads or signals.
#ifndef DONKY_FILTER_H_
#define DONKY_FILTER_H_

#include "donky/api.h"

// RISC-V has only renameat2, which a filter sees by this unused number.
#if defined(__riscv) && !defined(SYS_renameat)
#define SYS_renameat 38
#endif

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct donky_syscall_argument {
  // A scalar, cut to the width that the kernel reads. 0 for a pointer.
  uint64_t value;
  // What a pointer points to, if the kernel would read it, and otherwise null.
  // A path is absolute, ends in a NUL that `size` leaves out, and has no ".."
  // or symbolic link left in it. A descriptor has the path that it was opened
  // by.
  const char* bytes;
  size_t size;
} donky_syscall_argument;

typedef struct donky_syscall_request {
  donky_id domain;
  // Older calls arrive as their *at() forms: open as openat, stat as
  // newfstatat.
  uint32_t number;
  donky_syscall_argument arguments[DONKY_WORD_COUNT];
} donky_syscall_request;

typedef enum donky_match {
  DONKY_MATCH_ANY,
  // (value & mask) == `value`.
  DONKY_MATCH_BITS,
  // The bytes are `text`, or start with it.
  DONKY_MATCH_STRING,
  DONKY_MATCH_PREFIX,
  // The path is the file or folder `text`, or is inside it. Symbolic links in
  // `text` are resolved when the filter is set.
  DONKY_MATCH_BENEATH,
} donky_match;

typedef struct donky_condition {
  donky_match match;
  uint64_t mask;
  uint64_t value;
  const char* text;
} donky_condition;

// Allows a call if every argument meets its condition.
typedef struct donky_rule {
  uint32_t number;
  donky_condition arguments[DONKY_WORD_COUNT];
} donky_rule;

#define DONKY_FILTER_ALLOW INT64_MIN

// The monitor copies the rules.
typedef struct donky_filter {
  const donky_rule* rules;
  size_t rule_count;
  // Asked about each call that no rule allows, on the thread that runs the
  // context. It returns DONKY_FILTER_ALLOW, or else the result that the domain
  // gets, such as -EPERM. If null, the result is -EPERM.
  int64_t (*decide)(void* user, const donky_syscall_request* request);
  void* user;
} donky_filter;

// The name of a call that a filter can allow, and otherwise null.
const char* donky_syscall_name(uint32_t number);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif  // DONKY_FILTER_H_
