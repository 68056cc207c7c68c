// An engine whose scripts have the natives, as the global `engine`.
#include <tuple>

#include "engine/engine.h"
#include "engine/natives.h"

int main() {
  donky::RunEngine([] {
    const v8::Local<v8::Context> context = donky::CurrentContext();
    std::ignore = context->Global()->Set(context, donky::Text("engine"),
                                         donky::Natives().ToLocalChecked());
  });
}
