// An engine whose scripts have the natives, as the global `engine`, and see the
// runtime's frames. They may call V8's own %Functions(). It also has work for a
// background thread while it starts, and the global `threadAtStart` says
// whether one took that.
#include <memory>
#include <tuple>

#include "engine/engine.h"
#include "engine/errors/where.h"
#include "engine/natives.h"
#include "engine/workers.h"

namespace {

class EmptyTask final : public v8::Task {
 public:
  void Run() override {}
};

}  // namespace

int main() {
  v8::V8::SetFlagsFromString("--allow-natives-syntax");
  donky::RunEngine([] {
    static v8::call_sites::Hooks hooks = donky::kStackHooks;
    hooks.hides = [](std::string_view) { return false; };
    v8::call_sites::SetHooks(&hooks);
    const v8::Local<v8::Context> context = donky::CurrentContext();
    std::ignore = context->Global()->Set(context, donky::Text("engine"),
                                         donky::Natives().ToLocalChecked());
    std::unique_ptr<v8::Task> task = std::make_unique<EmptyTask>();
    const bool taken =
        donky::workers::Post(v8::TaskPriority::kUserBlocking, &task);
    std::ignore = context->Global()->Set(
        context, donky::Text("threadAtStart"),
        v8::Boolean::New(v8::Isolate::GetCurrent(), taken));
  });
}
