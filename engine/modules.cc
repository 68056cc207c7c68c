#include "engine/modules.h"

#include <deque>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "engine/compile.h"
#include "engine/jobs.h"
#include "engine/parts.h"
#include "engine/stop.h"

namespace donky::modules {
namespace {

using Module = v8::Local<v8::Module>;

struct Record {
  v8::Global<v8::Module> module;
  // A module for each of its requests.
  std::vector<uint32_t> links;
  // For a synthetic module: the names of its exports, and their values.
  v8::Global<v8::Value> names;
  v8::Global<v8::Value> values;
};

// A script can upset the loader, so its numbers are checked.
std::deque<Record> records;
std::unordered_multimap<int, Record*> by_hash;

// Takes the place of the loader.
v8::Global<v8::Function> importer;

Record& RecordAt(Value number) {
  return records.at(number->Uint32Value(CurrentContext()).FromMaybe(0));
}

Module ModuleAt(Value number) {
  return RecordAt(number).module.Get(v8::Isolate::GetCurrent());
}

Record& RecordOf(Module module) {
  auto entry = by_hash.find(module->GetIdentityHash());
  while (entry->second->module != module) ++entry;
  return *entry->second;
}

Record& Add(const CallInfo& info, Module module) {
  info.GetReturnValue().Set(static_cast<uint32_t>(records.size()));
  Record& record = records.emplace_back();
  record.module.Reset(info.GetIsolate(), module);
  by_hash.emplace(module->GetIdentityHash(), &record);
  return record;
}

v8::MaybeLocal<v8::Module> Resolve(v8::Local<v8::Context> /*context*/,
                                   size_t request, Module referrer) {
  return records.at(RecordOf(referrer).links.at(request))
      .module.Get(v8::Isolate::GetCurrent());
}

v8::MaybeLocal<v8::Value> SetExports(v8::Local<v8::Context> context,
                                     Module module) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const Record& record = RecordOf(module);
  const Value names = record.names.Get(isolate);
  for (uint32_t i = 0; i < names.As<v8::Array>()->Length(); ++i) {
    if (module
            ->SetSyntheticModuleExport(isolate,
                                       ElementOf(names, i).As<v8::String>(),
                                       ElementOf(record.values.Get(isolate), i))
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
                                    v8::Array::New(isolate, arguments, 2))
                         : importer.Get(isolate)->Call(
                               context, v8::Undefined(isolate), 3, arguments);
  Value promise;
  if (!result.ToLocal(&promise)) return {};
  return promise.As<v8::Promise>();
}

void InitializeMeta(v8::Local<v8::Context> /*context*/, Module module,
                    v8::Local<v8::Object> meta) {
  if (!importer.IsEmpty()) return;
  Value arguments[] = {meta, module->GetResourceName()};
  std::ignore =
      CallPart("modules", Text("initializeMeta"),
               v8::Array::New(v8::Isolate::GetCurrent(), arguments, 2));
}

}  // namespace

void Install(v8::Isolate* isolate) {
  isolate->SetHostImportModuleDynamicallyCallback(Import);
  isolate->SetHostInitializeImportMetaObjectCallback(InitializeMeta);
}

void Compile(const CallInfo& info) {
  Module module;
  if (CompileModule({info[0], info[1], info[2], info[3]}).ToLocal(&module)) {
    Add(info, module);
  }
}

void Synthesize(const CallInfo& info) {
  v8::Isolate* isolate = info.GetIsolate();
  v8::LocalVector<v8::String> names(isolate);
  for (uint32_t i = 0; i < info[1].As<v8::Array>()->Length(); ++i) {
    names.push_back(ElementOf(info[1], i).As<v8::String>());
  }
  Record& record = Add(info, v8::Module::CreateSyntheticModule(
                                 isolate, info[0].As<v8::String>(),
                                 {names.data(), names.size()}, SetExports));
  record.names.Reset(isolate, info[1]);
  record.values.Reset(isolate, info[2]);
}

void Requests(const CallInfo& info) {
  const v8::Local<v8::FixedArray> requests =
      ModuleAt(info[0])->GetModuleRequests();
  v8::LocalVector<v8::Value> specifiers(info.GetIsolate());
  for (int i = 0; i < requests->Length(); ++i) {
    specifiers.push_back(
        requests->Get(i).As<v8::ModuleRequest>()->GetSpecifier());
  }
  info.GetReturnValue().Set(
      v8::Array::New(info.GetIsolate(), specifiers.data(), specifiers.size()));
}

void Link(const CallInfo& info) {
  std::vector<uint32_t> links(info[1].As<v8::Array>()->Length());
  for (uint32_t i = 0; i < links.size(); ++i) {
    links[i] =
        ElementOf(info[1], i)->Uint32Value(CurrentContext()).FromMaybe(0);
  }
  RecordAt(info[0]).links = std::move(links);
}

void OnImport(const CallInfo& info) {
  importer.Reset(info.GetIsolate(), info[0].As<v8::Function>());
}

void Instantiate(const CallInfo& info) {
  const Module module = ModuleAt(info[0]);
  if (module->GetStatus() == v8::Module::kUninstantiated) {
    std::ignore = module->InstantiateModule(CurrentContext(), Resolve);
  }
}

void Evaluate(const CallInfo& info) {
  const v8::Local<v8::Context> context = CurrentContext();
  const Module module = ModuleAt(info[0]);
  const bool at_once = info[1]->IsTrue();
  if (module->GetStatus() == v8::Module::kUninstantiated &&
      module->InstantiateModule(context, Resolve).IsNothing()) {
    return;
  }
  // It is further up the stack, in a cycle through require().
  if (module->GetStatus() == v8::Module::kEvaluating) return;
  if (module->GetStatus() != v8::Module::kErrored) {
    if (at_once && module->IsGraphAsync()) {
      ThrowTypeError("A module with top-level await needs import().");
      return;
    }
    Value promise;
    if (!module->Evaluate(context).ToLocal(&promise) || Stopping()) return;
    MarkAsHandled(promise.As<v8::Promise>());
    info.GetReturnValue().Set(promise);
    if (module->GetStatus() != v8::Module::kErrored) return;
  }
  // V8 records a termination as null.
  const Value thrown = module->GetException();
  info.GetIsolate()->ThrowException(
      thrown->IsNull()
          ? v8::Exception::Error(Text("The module was stopped while it ran."))
          : thrown);
}

void Namespace(const CallInfo& info) {
  info.GetReturnValue().Set(ModuleAt(info[0])->GetModuleNamespace());
}

}  // namespace donky::modules
