// The threads for V8's background compiler and collector. They are the domain's
// own, so their stacks, their memory and their time count against its limits.
// They start when V8 has work for them, and end when it has had none for a
// time.
#ifndef DONKY_ENGINE_WORKERS_H_
#define DONKY_ENGINE_WORKERS_H_

#include <memory>

#include "v8-platform.h"

namespace donky::workers {

// The most that the host allows.
size_t Limit();

// Whether the caller is one of them.
bool IsWorker();

// No thread starts before this, because start-up needs the heap to itself.
void Allow();

// Takes `task`, unless there is no thread and none can be started.
bool Post(v8::TaskPriority priority, std::unique_ptr<v8::Task>* task);

// For the end of each call. Threads and spare pages outlast it for a time.
void EndCall();

// The threads that there are now end as soon as they have nothing to do, and
// spare pages go back at once.
void Rest();

}  // namespace donky::workers

#endif  // DONKY_ENGINE_WORKERS_H_
