// Carries out the host's requests in the tenant's context.
#ifndef DONKY_ENGINE_RUNNER_H_
#define DONKY_ENGINE_RUNNER_H_

#include "engine/platform.h"
#include "engine/values.h"

namespace donky {

class Runner {
 public:
  Runner(v8::Isolate* isolate, Platform* platform);

  // Returns the outcome. Requests nest when a host function makes one.
  Message Serve(uint32_t request, Message message);

  void OnRejection(const v8::PromiseRejectMessage& event);

 private:
  struct Result {
    protocol::Outcome outcome;
    Value value;
  };

  Result Run(uint32_t request, Message message, bool* discard);
  v8::MaybeLocal<v8::Value> Eval(Value source, Value filename);
  v8::MaybeLocal<v8::Value> Call(Value name, Value arguments);
  void RunJobs();
  void ReportRejections();

  v8::Isolate* isolate_;
  Platform* platform_;
  int depth_ = 0;
  // For each name that has been called, a function that calls it.
  v8::Global<v8::Map> callers_;
  // Promises that were rejected with no handler, in order.
  v8::Global<v8::Set> unhandled_;
};

}  // namespace donky

#endif  // DONKY_ENGINE_RUNNER_H_
