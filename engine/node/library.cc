#include "engine/node/library.h"

#include <algorithm>

namespace donky::node {
namespace {

constexpr char kTexts[] = {
#embed "engine/node-library.txt"
};

// It has no pointers, which every domain would have to relocate.
struct Module {
  char id[48];
  uint32_t start;
  uint32_t length;
};

constexpr Module kModules[] = {
#include "engine/node-library.inc"
};

// V8 reads the text in place, from pages that all domains share.
class ModuleText final : public v8::String::ExternalOneByteStringResource {
 public:
  explicit ModuleText(const Module* module) : module_(module) {}

  const char* data() const override { return &kTexts[module_->start]; }
  size_t length() const override { return module_->length; }

 private:
  const Module* module_;
};

}  // namespace

MaybeValue CompileModule(String id) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const std::string wanted = Utf8(id);
  const Module* module = std::ranges::find_if(
      kModules, [&](const Module& each) { return wanted == each.id; });
  if (module == std::end(kModules)) return v8::Undefined(isolate);
  // NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): V8 owns the text.
  v8::ScriptCompiler::Source source(
      v8::String::NewExternalOneByte(isolate, new ModuleText(module))
          .ToLocalChecked(),
      v8::ScriptOrigin(Text("node:" + wanted)));
  // NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)
  String parameters[] = {Text("exports"),         Text("require"),
                         Text("module"),          Text("process"),
                         Text("internalBinding"), Text("primordials")};
  return v8::ScriptCompiler::CompileFunction(CurrentContext(), &source,
                                             std::size(parameters), parameters);
}

}  // namespace donky::node
