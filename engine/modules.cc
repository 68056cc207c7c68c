#include "engine/modules.h"

#include <deque>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "engine/jobs.h"
#include "engine/parts.h"
#include "engine/stop.h"

namespace donky::modules {
namespace {

using Module = v8::Local<v8::Module>;

struct Record {
  v8::Global<v8::Module> module;
  // A module for each of its requests.
  std::vector<Id> links;
  // For a synthetic module: the names of its exports, and their values.
  std::vector<std::pair<v8::Global<v8::String>, v8::Global<v8::Value>>> exports;
};

std::deque<Record> records;
std::unordered_multimap<int, Record*> by_hash;

// Takes the place of the loader.
v8::Global<v8::Function> importer;

Module ModuleAt(Id id) {
  return records[id.index].module.Get(v8::Isolate::GetCurrent());
}

Record& RecordOf(Module module) {
  auto entry = by_hash.find(module->GetIdentityHash());
  while (entry->second->module != module) ++entry;
  return *entry->second;
}

uint32_t Add(Module module) {
  Record& record = records.emplace_back();
  record.module.Reset(v8::Isolate::GetCurrent(), module);
  by_hash.emplace(module->GetIdentityHash(), &record);
  return static_cast<uint32_t>(records.size() - 1);
}

v8::MaybeLocal<v8::Module> Resolve(v8::Local<v8::Context> /*context*/,
                                   size_t request, Module referrer) {
  const std::vector<Id>& links = RecordOf(referrer).links;
  if (request < links.size()) return ModuleAt(links[request]);
  ThrowTypeError("A module has not been linked.");
  return {};
}

v8::MaybeLocal<v8::Value> SetExports(v8::Local<v8::Context> context,
                                     Module module) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  for (const auto& [name, value] :
       std::exchange(RecordOf(module).exports, {})) {
    if (module
            ->SetSyntheticModuleExport(isolate, name.Get(isolate),
                                       value.Get(isolate))
            .IsNothing()) {
      return {};
    }
  }
  v8::Local<v8::Promise::Resolver> done;
  if (!v8::Promise::Resolver::New(context).ToLocal(&done) ||
      done->Resolve(context, v8::Undefined(isolate)).IsNothing()) {
    return {};
  }
  return done->GetPromise();
}

v8::MaybeLocal<v8::Promise> Import(v8::Local<v8::Context> context,
                                   v8::Local<v8::Data> /*options*/,
                                   Value referrer,
                                   v8::Local<v8::String> specifier,
                                   v8::Local<v8::FixedArray> /*attributes*/) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  Value arguments[] = {specifier, referrer, context->Global()};
  const v8::MaybeLocal<v8::Value> result =
      importer.IsEmpty() ? CallPart("modules", Text("importModule"),
                                    std::span(arguments).first(2))
                         : importer.Get(isolate)->Call(
                               context, v8::Undefined(isolate), 3, arguments);
  v8::Local<v8::Promise> promise;
  if (!Read(result, &promise)) return {};
  return promise;
}

void InitializeMeta(v8::Local<v8::Context> /*context*/, Module module,
                    v8::Local<v8::Object> meta) {
  if (!importer.IsEmpty()) return;
  Value arguments[] = {meta, module->GetResourceName()};
  std::ignore = CallPart("modules", Text("initializeMeta"), arguments);
}

}  // namespace

void Install(v8::Isolate* isolate) {
  isolate->SetHostImportModuleDynamicallyCallback(Import);
  isolate->SetHostInitializeImportMetaObjectCallback(InitializeMeta);
}

bool Is(Value value, Id* out) {
  return donky::Is(value, &out->index) && out->index < records.size();
}

std::optional<uint32_t> Compile(String name, String text, Cache cache,
                                Offsets offsets) {
  Module module;
  if (!CompileModule({name, text, cache, offsets}).ToLocal(&module)) return {};
  return Add(module);
}

std::optional<uint32_t> Synthesize(String name, const List<v8::String>& names,
                                   const List<v8::Value>& values) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::Local<v8::Set> distinct = v8::Set::New(isolate);
  for (const String each : names) {
    if (distinct->Add(CurrentContext(), each).IsEmpty()) return {};
  }
  if (distinct->Size() != names.size() || names.size() != values.size()) {
    ThrowTypeError("Each export needs a name of its own, and a value.");
    return {};
  }
  const uint32_t index = Add(v8::Module::CreateSyntheticModule(
      isolate, name, {names.data(), names.size()}, SetExports));
  for (size_t i = 0; i < names.size(); ++i) {
    auto& [key, value] = records[index].exports.emplace_back();
    key.Reset(isolate, names[i]);
    value.Reset(isolate, values[i]);
  }
  return index;
}

MaybeValue Requests(Id id) {
  const v8::Local<v8::FixedArray> requests = ModuleAt(id)->GetModuleRequests();
  List<v8::Value> specifiers;
  for (int i = 0; i < requests->Length(); ++i) {
    v8::Local<v8::ModuleRequest> request;
    if (donky::Is(requests->Get(i), &request)) {
      specifiers.push_back(request->GetSpecifier());
    }
  }
  return v8::Array::New(v8::Isolate::GetCurrent(), specifiers.data(),
                        specifiers.size());
}

void Link(Id id, const List<v8::Value>& imports) {
  std::vector<Id> links;
  for (const Value each : imports) {
    if (!Read(each, &links.emplace_back())) return;
  }
  records[id.index].links = std::move(links);
}

void OnImport(v8::Local<v8::Function> load) {
  importer.Reset(v8::Isolate::GetCurrent(), load);
}

void Instantiate(Id id) {
  const Module module = ModuleAt(id);
  if (module->GetStatus() == v8::Module::kUninstantiated) {
    std::ignore = module->InstantiateModule(CurrentContext(), Resolve);
  }
}

MaybeValue Evaluate(Id id, bool at_once) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::Local<v8::Context> context = CurrentContext();
  const Module module = ModuleAt(id);
  if (module->GetStatus() == v8::Module::kUninstantiated &&
      module->InstantiateModule(context, Resolve).IsNothing()) {
    return {};
  }
  // It is further up the stack, in a cycle through require().
  if (module->GetStatus() == v8::Module::kEvaluating) {
    return v8::Undefined(isolate);
  }
  if (module->GetStatus() != v8::Module::kErrored) {
    if (at_once && module->IsGraphAsync()) {
      ThrowTypeError("A module with top-level await needs import().");
      return {};
    }
    v8::Local<v8::Promise> promise;
    if (!Read(module->Evaluate(context), &promise) || Stopping()) return {};
    MarkAsHandled(promise);
    if (module->GetStatus() != v8::Module::kErrored) return promise;
  }
  // V8 records a termination as null.
  const Value thrown = module->GetException();
  isolate->ThrowException(
      thrown->IsNull()
          ? v8::Exception::Error(Text("The module was stopped while it ran."))
          : thrown);
  return {};
}

MaybeValue Namespace(Id id) {
  const Module module = ModuleAt(id);
  if (module->GetStatus() >= v8::Module::kInstantiated) {
    return module->GetModuleNamespace();
  }
  ThrowTypeError("The module has not been instantiated.");
  return {};
}

}  // namespace donky::modules
