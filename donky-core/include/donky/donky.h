// The host's part of the Donky API. api.h has the conventions, and the part
// that domains share.
//
// A domain is a private instance of an image, a static-PIE program linked with
// the guest runtime (guest.h). A context is a stack, a TLS block and a thread
// ID in a domain. One host thread at a time runs a context, and any may.
#ifndef DONKY_DONKY_H_
#define DONKY_DONKY_H_

#include "donky/abi.h"
#include "donky/api.h"
#include "donky/filter.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct donky_image donky_image;
typedef struct donky_domain donky_domain;
typedef struct donky_snapshot donky_snapshot;
typedef struct donky_context donky_context;

// Serves a domain's calls to the host, replacing `words` with the results. It
// runs to its end whatever the deadline, and may call into or end any domain.
typedef struct donky_host {
  void (*call)(void* user, donky_context* context, uint32_t entry,
               donky_words* words);
  void* user;
} donky_host;

// Hears of a fault that would end a domain, on the thread that was running it.
// It may use the whole API, but a call into the context that faulted fails with
// DONKY_BUSY. If it returns true, the instruction is tried again.
typedef struct donky_fault_handler {
  bool (*handle)(void* user, donky_id domain, const donky_error* fault);
  void* user;
} donky_fault_handler;

// How domains wake a host that has no thread waiting for them. Each is the
// non-blocking write end of a pipe, and a ring is one byte that means nothing.
// Many domains may share them, and the host keeps both ends open for as long as
// any does. A domain can ring either at will. Set both or neither: 0 is none.
typedef struct donky_doorbells {
  // For donky_notify(), and for the return of a detached call.
  int notify;
  // For a detached call that needs a thread.
  int attention;
} donky_doorbells;

// Only `isolation` and `memory_limit` must be set.
typedef struct donky_domain_options {
  // "spaces", "keys" or "pages". On RISC-V there is only "riscv". "auto" is
  // "spaces" or "riscv", the ones that contain arbitrary code.
  const char* isolation;
  // Where the backends' helper programs are, if not beside this library.
  const char* helper_directory;
  // Covers every page that the domain can write, or has written and not freed,
  // and the regions and the domains that it creates.
  uint64_t memory_limit;
  // Bytes of addresses. The default is 8 GiB more than twice the memory limit,
  // or on RISC-V 128 MiB more, with room for the image besides.
  uint64_t address_space;
  // How many threads may be calling it at once. It makes a context for each as
  // they come. The default is 1.
  uint32_t max_callers;
  // How many threads of its own it may run.
  uint32_t max_threads;
  // How many domains, keys, regions and permissions to call it and its
  // descendants may have created at a time.
  uint32_t max_objects;
  // For starting the domain or a context, and for donky_dcall().
  uint64_t timeout_ns;
  // For calls that name no host of their own, and for the domain's own threads.
  donky_host host;
  donky_fault_handler fault_handler;
  const donky_filter* filter;
  // Gives pages that are writable and executable a key of their own, which is
  // read-only outside donky_code_open(). See donky_isolation_has_code_key().
  bool code_key;
  // What donky_argument() returns in the domain.
  uint32_t argument;
  // The CPU time that its own threads may use between two calls. They are then
  // paused until the next call. 0 is no limit.
  uint64_t idle_cpu_ns;
  donky_doorbells doorbells;
  // Makes the domain a clone of this, which is also its first checkpoint. The
  // image, `isolation`, `memory_limit`, `address_space`, `code_key` and
  // `argument` must be those of the domain that was saved.
  const donky_snapshot* snapshot;
  // Lets the monitor start the domain from a base image: a snapshot of an
  // earlier one with those same options, taken before its first call. The
  // image's main() must then need no host, filter, thread, key or region, and
  // should choose its random numbers in donky_on_restore(). Under "keys" and
  // "riscv" that function must need none either, and the domain may get the
  // addresses of one that has been destroyed.
  bool base_image;
  // Under "keys", the domains of this process that name the same group share
  // one key and one code key, so calls among them evict none. NOTHING THEN
  // KEEPS THEM FROM EACH OTHER'S MEMORY. Null or empty is none. Other backends
  // ignore it, and keep every domain apart.
  const char* key_group;
  // Says that the image file holds no secret. Under "keys" every domain can
  // then read its read-only segments, which an eviction therefore skips. The
  // domain cannot change their protection.
  bool public_image;
} donky_domain_options;

typedef struct donky_stats {
  uint64_t memory;
  uint64_t peak_memory;
  uint64_t syscalls;
  uint64_t denied_syscalls;
  // Under `spaces` it includes the time that the domain spins for its turn.
  uint64_t cpu_ns;
  // How often it has been stashed to make room for another domain.
  uint64_t evictions;
} donky_stats;

// Whether this machine can enforce `isolation`. If not, `error` says why.
bool donky_isolation_check(const char* isolation, const char* helper_directory,
                           donky_error* error);

// Whether `code_key` has any effect: under "keys" and "riscv", and under
// "spaces" if the CPU has protection keys. It sets `error`'s code to DONKY_OK
// if it could tell.
bool donky_isolation_has_code_key(const char* isolation,
                                  const char* helper_directory,
                                  donky_error* error);

// Domains outlive the closing of their image.
donky_image* donky_image_open(const char* path, donky_error* error);
void donky_image_close(donky_image* image);

// Lets a domain that the host controls create children from `image`, by the ID
// that this returns.
donky_id donky_image_lend(const donky_image* image, donky_id domain,
                          donky_error* error);

// Loads `image` into a new child of the host, and runs it as far as
// donky_serve().
donky_domain* donky_domain_create(const donky_image* image,
                                  const donky_domain_options* options,
                                  donky_error* error);

donky_id donky_domain_id(const donky_domain* domain);
// The backend's name, with "auto" resolved.
const char* donky_domain_isolation(const donky_domain* domain);
donky_stats donky_domain_stats(const donky_domain* domain);
// The stats' `memory` alone, with no lock and no system call.
uint64_t donky_domain_memory(const donky_domain* domain);
// What it takes from the machine now, by the kernel's count: its private pages,
// page tables and bridges, and an estimate of the kernel's records. The pages
// that it shares with an image or a snapshot are not in it. A backend that has
// no such count gives the stats' `memory`.
uint64_t donky_domain_footprint(const donky_domain* domain);
bool donky_domain_alive(const donky_domain* domain);

// The host's view of donky_bridge_shared(): DONKY_BRIDGE_SHARED_SIZE bytes,
// page-aligned, and zeros in a new or reset domain. The domain can change them
// at any moment. The pointer is valid on any thread until the domain's handle
// is destroyed or a reset begins, after which it may differ. Until then, the
// bytes of a domain that has ended stay as the domain left them.
void* donky_domain_shared(const donky_domain* domain);
// Gives that view up for good. It is then unmapped when the domain ends, and
// not only when it is destroyed.
void donky_domain_close_shared(donky_domain* domain);

// Replaces the filter of a domain that the host controls. Null denies all.
bool donky_domain_set_filter(donky_id domain, const donky_filter* filter,
                             donky_error* error);

// Ends the domain, if it is alive, even if it is released or running on another
// thread. Calls in progress fail with `code` and `message`. Its memory is freed
// when the last of its contexts has been released.
void donky_domain_end(donky_domain* domain, donky_code code,
                      const char* message);

// Ends the domain and frees its handle. Contexts that are held stay valid. It
// waits for the domain's host, fault handler and filter to return on any thread
// that a domain started, unless it is called on such a thread.
void donky_domain_destroy(donky_domain* domain);

// Saves all of the domain's private memory, in place of any earlier checkpoint;
// and returns the domain to that state, closing its files. Regions keep their
// contents, and those attached since are detached. Both fail with DONKY_BUSY if
// a call is in progress, and with DONKY_UNSUPPORTED if the domain may have more
// than one caller or create objects. A released domain has no checkpoints.
//
// A checkpoint holds no thread of the domain's own. It waits for them to end,
// for `timeout_ns` or else a minute, and then fails with DONKY_BUSY. A reset
// stops them, and waits only for the calls that they are making.
bool donky_domain_checkpoint(donky_domain* domain, donky_error* error);
bool donky_domain_reset(donky_domain* domain, donky_error* error);

// Saves the domain as a checkpoint does, for new domains to start from, and
// leaves its checkpoint alone. Clones have none of its files or regions, and
// the regions' pages are inaccessible to them. It fails with DONKY_UNSUPPORTED
// unless the backend is "spaces". A snapshot outlives its domain, and clones
// outlive their snapshot.
donky_snapshot* donky_domain_snapshot(donky_domain* domain, donky_error* error);
void donky_snapshot_free(donky_snapshot* snapshot);

// Takes a context for this thread: the one that it holds already, or else an
// idle one. It sleeps until there is one, unless that would deadlock. The same
// thread releases it, once for each time that it took it.
donky_context* donky_context_acquire(donky_domain* domain, donky_error* error);
void donky_context_release(donky_context* context);

// Copy to and from the start of the context's bridge data. They return false if
// `size` exceeds DONKY_BRIDGE_DATA_SIZE or the domain has ended.
bool donky_bridge_write(donky_context* context, const void* from, size_t size);
bool donky_bridge_read(const donky_context* context, void* to, size_t size);

// Starts as zeros.
typedef struct donky_cancellation {
  int cancelled;
} donky_cancellation;

typedef struct donky_call_options {
  // 0 is none. Within one context the earliest deadline wins. Time spent
  // waiting for another domain's key does not count.
  uint64_t timeout_ns;
  // If 0, the deadline ends the domain. Otherwise the context gets SIGALRM
  // every 5 ms, if it has a handler, and has this much CPU time to return,
  // within a second more by the clock. If it does, the call fails with
  // DONKY_TIMEOUT and the domain lives. Until then, nested calls fail without
  // starting. A deadline that passes during a call to the host takes effect
  // after it.
  uint64_t grace_ns;
  const donky_cancellation* cancellation;
  donky_host host;
} donky_call_options;

// Calls `entry` and replaces `words` with its results, which are hostile. A
// timeout, a fault or a fatal lack of memory ends the domain, and every call in
// progress fails for that reason. Later calls fail with DONKY_DISPOSED.
// `options` may be null.
bool donky_call(donky_context* context, uint32_t entry, donky_words* words,
                const donky_call_options* options, donky_error* error);

// From any thread: the deadline of the call that has `cancellation`, now or
// later, has passed.
void donky_call_cancel(donky_domain* domain, donky_cancellation* cancellation);

// A detached call runs with no thread waiting for it. It keeps the domain's
// context, so acquiring that waits, and it has no deadline until it is joined.
// It rings `notify` when it returns, and `attention` when it stops for anything
// else. A process that is killed from outside rings nothing, so join a call
// that runs long. The host makes one call at a time for each domain to start,
// poll and adopt, from any thread.
//
// This copies `data` to the start of the bridge's data, and starts the call. It
// never waits. It fails with DONKY_UNSUPPORTED, having started nothing, unless
// the backend is "spaces", the domain has one caller, and its context is ready
// to run at once. Make an ordinary call then.
bool donky_call_start(donky_domain* domain, uint32_t entry,
                      const donky_words* words, const void* data, size_t size,
                      donky_error* error);

typedef enum donky_call_state {
  DONKY_CALL_RUNNING,
  // Joining will not wait, whatever the domain does meanwhile.
  DONKY_CALL_RETURNED,
  // It wants the monitor, or the domain has ended, or no call is detached.
  DONKY_CALL_NEEDS_THREAD,
} donky_call_state;

donky_call_state donky_call_poll(donky_domain* domain);

// Takes the detached call's context for this thread, in any state of the call.
// Releasing it before a join leaves the call detached. Returns null if no call
// is detached.
donky_context* donky_call_adopt(donky_domain* domain);

// Finishes the call as donky_call() would from here, with a timeout that starts
// now. A call that has already returned is not cancelled. If the domain has
// ended, it fails with the reason. It fails with DONKY_INVALID if `context` is
// null or has no call to join.
bool donky_call_join(donky_context* context, donky_words* words,
                     const donky_call_options* options, donky_error* error);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif  // DONKY_DONKY_H_
