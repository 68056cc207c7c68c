// Promise jobs and V8's own tasks, and what they leave uncaught.
#ifndef DONKY_ENGINE_JOBS_H_
#define DONKY_ENGINE_JOBS_H_

#include "engine/platform.h"
#include "engine/values.h"

namespace donky {

// Call it once, with the tenant's context made but not entered.
void InstallJobs(v8::Local<v8::Context> context, Platform* platform);

// Another context, whose jobs run with the first one's. It may be empty.
v8::Local<v8::Context> NewContextWithJobs();

void QueueMicrotask(const CallInfo& info);

// As Node's process.nextTick(): ticks run before promise jobs, unless those are
// running already.
void NextTick(v8::Local<v8::Function> callback);

// Runs until none is left, and then reports the rejections that have no
// handler. In a nested turn it does nothing.
void RunJobs();

// Goes up between one task, with the jobs that follow it, and the next.
uint64_t TaskCount();

// Forgets all that a stopped turn has left, or a later call would run it.
// No turn may be open.
void DiscardJobs();

// When V8's next task is due, in Seconds(), or infinity.
double NextJobTime();

// Keeps a rejection from being reported.
void MarkAsHandled(v8::Local<v8::Promise> promise);

}  // namespace donky

#endif  // DONKY_ENGINE_JOBS_H_
