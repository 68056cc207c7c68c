#include "donky-core/monitor/base.h"

#include <pthread.h>

#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <tuple>

namespace donky {

Nanos Now() { return TimeOn(CLOCK_MONOTONIC); }

Nanos TimeOn(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * kSecond + now.tv_nsec;
}

void FillRandom(void* to, size_t size) {
  if (getentropy(to, size) != 0) abort();
}

uint64_t RandomBelow(uint64_t bound) {
  uint64_t value = 0;
  FillRandom(&value, sizeof value);
  return value % bound;
}

void Ring(int doorbell) {
  if (doorbell != 0) std::ignore = write(doorbell, "", 1);
}

int StartQuietThread(void* (*function)(void*), void* argument) {
  sigset_t all;
  sigfillset(&all);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setsigmask_np(&attributes, &all);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread{};
  const int failure = pthread_create(&thread, &attributes, function, argument);
  pthread_attr_destroy(&attributes);
  return failure;
}

bool Fail(donky_error* error, donky_code code, const char* format, ...) {
  if (error == nullptr) return false;
  error->code = code;
  error->access = DONKY_ACCESS_NONE;
  error->address = 0;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(error->message, sizeof error->message, format, arguments);
  va_end(arguments);
  return false;
}

bool FailAs(donky_error* error, const donky_error& reason) {
  if (error != nullptr) *error = reason;
  return false;
}

bool FailErrno(donky_error* error, int number, const char* action) {
  const bool exhausted = number == ENOMEM || number == EAGAIN ||
                         number == EMFILE || number == ENFILE ||
                         number == ENOSPC;
  return Fail(error, exhausted ? DONKY_LIMIT : DONKY_UNSUPPORTED,
              "could not %s: %s", action, strerror(number));
}

}  // namespace donky
