// The part of the Donky API that is the same for the host and for a domain.
// docs/c-api.md is the guide.
//
// Domains, keys, regions and images are named by IDs, which are never reused.
// Knowing an ID gives no right. A caller *controls* itself and, through every
// link that has not been released, its descendants. It *owns* a key if a domain
// that it controls has DONKY_OWN on it.
//
// A function that returns false or 0 has filled in its `error`, which may be
// null. Any thread may call any of them, but not from a signal handler.
#ifndef DONKY_API_H_
#define DONKY_API_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef uint64_t donky_id;

enum {
  // The root of all domains.
  DONKY_HOST = 1,
  DONKY_WORD_COUNT = 6,
};

// The arguments or the results of a dcall. No pointer means anything here.
typedef struct donky_words {
  uint64_t word[DONKY_WORD_COUNT];
} donky_words;

typedef enum donky_code {
  DONKY_OK,
  DONKY_TIMEOUT,
  DONKY_MEMORY_LIMIT,
  DONKY_FAULT,
  DONKY_DISPOSED,
  DONKY_LIMIT,
  DONKY_UNSUPPORTED,
  // The caller lacks the right, or nothing has that ID.
  DONKY_DENIED,
  DONKY_INVALID,
  // In use, or waiting would deadlock.
  DONKY_BUSY,
} donky_code;

typedef enum donky_access {
  DONKY_ACCESS_NONE,  // Not a page fault; there is no address.
  DONKY_ACCESS_READ,
  DONKY_ACCESS_WRITE,
  DONKY_ACCESS_EXECUTE,
} donky_access;

// A domain learns only the code, and a fixed message for it.
typedef struct donky_error {
  donky_code code;
  donky_access access;
  uint64_t address;
  char message[512];
} donky_error;

// Domains.

donky_id donky_self(void);

// Ends a domain that the caller controls, and every domain that it created.
bool donky_domain_free(donky_id domain, donky_error* error);

// Cuts the link between another domain that the caller controls and its parent,
// for good. No one else controls it from then on, which makes it a vault.
bool donky_domain_release(donky_id domain, donky_error* error);

// A pinned domain is evicted only when every idle domain is pinned.
bool donky_domain_pin(donky_id domain, bool pinned, donky_error* error);

// Sends signal 1 to 64 to a domain that the caller controls. It interrupts a
// context that does not block it, or else waits for the next one to run.
bool donky_domain_signal(donky_id domain, int signal, donky_error* error);

// Keys. A key is the right to a set of regions. There may be any number.

enum {
  DONKY_READ = 1,
  DONKY_WRITE = 2,  // Only with DONKY_READ.
  DONKY_OWN = 4,
};

// The caller has all three rights to the new key. One that a domain makes, and
// its regions, last no longer than the child of the host that pays for them.
donky_id donky_key_alloc(donky_error* error);

// Sets `domain`'s rights to `key`; 0 is none. An owner may set anyone's, except
// to lower those of another that has DONKY_OWN. Anyone may lower those of a
// domain that it controls. When nobody has a right left, the key and its
// regions are freed.
bool donky_key_assign(donky_id key, donky_id domain, unsigned rights,
                      donky_error* error);

// For an owner. Fails with DONKY_BUSY while the key has a region.
bool donky_key_free(donky_id key, donky_error* error);

// Regions: memory that carries a key. All but attaching and detaching are for
// an owner of that key. A change holds in every domain when the call returns.
// The host's view loses access only when the host itself frees or protects the
// region, or lowers its own rights, so a domain cannot crash the host.

// The size is rounded up to whole pages, which start as zeros.
donky_id donky_region_create(donky_id key, uint64_t size, donky_error* error);
// A domain that has it attached is left with inaccessible pages of its own
// there, which it should munmap().
bool donky_region_free(donky_id region, donky_error* error);

// Limits everyone's access to 0, DONKY_READ, or DONKY_READ | DONKY_WRITE.
bool donky_region_protect(donky_id region, unsigned rights, donky_error* error);

// Until the thaw, no other domain can write a frozen region, or touch a stashed
// one. A context that tries waits, unless it runs on the thread that froze it:
// then it faults. Whoever controls the domain that froze it may thaw it, and
// that domain's end does. Others who would freeze it get DONKY_BUSY.
bool donky_region_freeze(donky_id region, donky_error* error);
bool donky_region_stash(donky_id region, donky_error* error);
bool donky_region_thaw(donky_id region, donky_error* error);

typedef struct donky_view {
  void* data;
  size_t size;
  // What the caller could do with it at the time of the call.
  unsigned rights;
} donky_view;

// Maps a region for a caller that has DONKY_READ on its key, or finds where it
// is mapped already. `at` is null, or in a domain may be pages of the caller's
// own, which the region replaces until it is detached.
bool donky_region_attach(donky_id region, void* at, donky_view* view,
                         donky_error* error);
bool donky_region_detach(donky_id region, donky_error* error);

// Dcalls.

#define DONKY_EVERY_ENTRY UINT32_MAX

// Lets `caller` call an entry of a domain that this caller controls, or takes
// that back. Whoever controls a domain may call all of its entries.
bool donky_dcall_allow(donky_id callee, uint32_t entry, donky_id caller,
                       bool allowed, donky_error* error);

// Calls an entry and replaces `words` with its results, which are hostile.
// Calls nest, and a thread that comes back to a domain stays on its context.
// The time limit is the callee's own if it has one, and otherwise what is left
// of the caller's, which a cancellation ends.
bool donky_dcall(donky_id callee, uint32_t entry, donky_words* words,
                 donky_error* error);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif  // DONKY_API_H_
