#include "engine/modules.h"

#include <tuple>
#include <unordered_map>
#include <utility>

#include "engine/debugger/debugger.h"
#include "engine/errors/syntax.h"
#include "engine/jobs.h"
#include "engine/parts.h"
#include "engine/stop.h"

namespace donky::modules {
namespace {

using Module = v8::Local<v8::Module>;

// What Instantiate() was given, with the place of each list by its module's
// hash.
struct Graph {
  const List<v8::Array>& lists;
  std::unordered_multimap<int, size_t> places;
};

const Graph* linking = nullptr;

// Takes the place of the loader.
v8::Global<v8::Function> importer;

MaybeValue NewRecord(Module module) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  static const v8::Eternal<v8::ObjectTemplate> shape = [isolate] {
    const auto holder = v8::ObjectTemplate::New(isolate);
    holder->SetInternalFieldCount(1);
    return v8::Eternal<v8::ObjectTemplate>(isolate, holder);
  }();
  const v8::Local<v8::Context> context = CurrentContext();
  v8::Local<v8::Object> record;
  if (!shape.Get(isolate)->NewInstance(context).ToLocal(&record) ||
      record->SetPrototype(context, v8::Null(isolate)).IsNothing()) {
    return {};
  }
  record->SetInternalField(0, module);
  return record;
}

v8::MaybeLocal<v8::Module> Resolve(v8::Local<v8::Context> /*context*/,
                                   size_t request, Module referrer) {
  auto [each, end] = linking->places.equal_range(referrer->GetIdentityHash());
  for (; each != end; ++each) {
    const v8::Local<v8::Array> list = linking->lists[each->second];
    Record found;
    if (Is(ElementOf(list, 0), &found) && found.module == referrer &&
        Is(ElementOf(list, static_cast<uint32_t>(request + 1)), &found)) {
      return found.module;
    }
  }
  ThrowTypeError("A module has not been linked.");
  return {};
}

bool Link(Module root, const Graph& graph) {
  if (root->GetStatus() != v8::Module::kUninstantiated) return true;
  const Graph* outer = std::exchange(linking, &graph);
  v8::TryCatch caught(v8::Isolate::GetCurrent());
  debugger::SetLinking(true);
  const bool linked =
      root->InstantiateModule(CurrentContext(), Resolve).IsJust();
  debugger::SetLinking(false);
  linking = outer;
  if (!linked) {
    AddPosition(caught);
    caught.ReThrow();
  }
  return linked;
}

bool CheckLinked(Module module) {
  if (module->GetStatus() >= v8::Module::kInstantiated) return true;
  ThrowTypeError("The module has not been instantiated.");
  return false;
}

// A synthetic module's options are an array of its names and its function.
v8::MaybeLocal<v8::Promise> RunSynthetic(v8::Local<v8::Context> context,
                                         Module module) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  List<v8::String> names;
  v8::Local<v8::Function> run;
  v8::Local<v8::Array> values;
  if (!ReadElements(ValueOf(module->GetSyntheticModuleHostDefinedOptions()),
                    &names, &run) ||
      !Read(run->Call(context, v8::Undefined(isolate), 0, nullptr), &values)) {
    return {};
  }
  for (uint32_t i = 0; i < names.size(); ++i) {
    if (module
            ->SetSyntheticModuleExport(isolate, names[i], ElementOf(values, i))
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

Value ArrayOf(List<v8::Value>& values) {
  return v8::Array::New(v8::Isolate::GetCurrent(), values.data(),
                        values.size());
}

// Each attribute takes `stride` elements, of which these are the first two.
Value NamesAndValues(v8::Local<v8::FixedArray> attributes, int stride) {
  List<v8::Value> list;
  for (int i = 0; i < attributes->Length(); ++i) {
    if (i % stride < 2) list.push_back(ValueOf(attributes->Get(i)));
  }
  return ArrayOf(list);
}

template <typename Describe>
Value EachRequest(Module module, Describe describe) {
  const v8::Local<v8::FixedArray> requests = module->GetModuleRequests();
  List<v8::Value> list;
  for (int i = 0; i < requests->Length(); ++i) {
    v8::Local<v8::ModuleRequest> request;
    if (donky::Is(requests->Get(i), &request))
      list.push_back(describe(request));
  }
  return ArrayOf(list);
}

v8::MaybeLocal<v8::Promise> Import(v8::Local<v8::Context> context,
                                   v8::Local<v8::Data> /*options*/,
                                   Value referrer,
                                   v8::Local<v8::String> specifier,
                                   v8::Local<v8::FixedArray> attributes) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  Value arguments[] = {specifier, referrer,
                       importer.IsEmpty() ? NamesAndValues(attributes, 2)
                                          : Value(context->Global())};
  const v8::MaybeLocal<v8::Value> result =
      importer.IsEmpty() ? CallPart("modules", Text("importModule"), arguments)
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

bool Is(Value value, Record* out) {
  v8::Local<v8::Object> record;
  return donky::Is(value, &record) && record->InternalFieldCount() == 1 &&
         donky::Is(record->GetInternalField(0), &out->module);
}

MaybeValue Compile(String name, String text, Cache cache, Offsets offsets) {
  Module module;
  if (!CompileModule({name, text, cache, offsets}).ToLocal(&module)) return {};
  return NewRecord(module);
}

MaybeValue Synthesize(String name, const List<v8::String>& names,
                      v8::Local<v8::Function> run) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::Local<v8::Set> distinct = v8::Set::New(isolate);
  for (const String each : names) {
    if (distinct->Add(CurrentContext(), each).IsEmpty()) return {};
  }
  if (distinct->Size() != names.size()) {
    ThrowTypeError("Each export needs a name of its own.");
    return {};
  }
  Value options[] = {distinct->AsArray(), run};
  const Module module = v8::Module::CreateSyntheticModule(
      isolate, name, {names.data(), names.size()}, RunSynthetic,
      v8::Array::New(isolate, options, std::size(options)));
  if (!Link(module, {{}, {}})) return {};
  return NewRecord(module);
}

MaybeValue Requests(Record record) {
  return EachRequest(record.module,
                     [](auto request) { return request->GetSpecifier(); });
}

MaybeValue Attributes(Record record) {
  return EachRequest(record.module, [](auto request) {
    return NamesAndValues(request->GetImportAttributes(), 3);
  });
}

bool IsAsync(Record record) {
  return record.module->GetStatus() >= v8::Module::kInstantiated &&
         record.module->IsGraphAsync();
}

void OnImport(v8::Local<v8::Function> load) {
  importer.Reset(v8::Isolate::GetCurrent(), load);
}

void Instantiate(Record root, const List<v8::Array>& graph) {
  Graph given{graph, {}};
  for (size_t i = 0; i < graph.size(); ++i) {
    Record record;
    if (!ReadElements(graph[i], &record)) return;
    given.places.emplace(record.module->GetIdentityHash(), i);
  }
  Link(root.module, given);
}

uint32_t StatusOf(Record record) {
  const v8::Module::Status status = record.module->GetStatus();
  if (status < v8::Module::kInstantiated) return kUnlinked;
  if (status == v8::Module::kInstantiated) return kLinked;
  if (status == v8::Module::kEvaluating) return kRunning;
  // V8 calls a module evaluated while it still waits. Evaluating it again runs
  // nothing, and gives the promise that tells.
  v8::Local<v8::Promise> promise;
  if (status == v8::Module::kErrored ||
      !Read(record.module->Evaluate(CurrentContext()), &promise)) {
    return kFailed;
  }
  MarkAsHandled(promise);
  return promise->State() == v8::Promise::kPending ? kRunning : kFinished;
}

MaybeValue Evaluate(Record record, bool at_once) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::Local<v8::Context> context = CurrentContext();
  const Module module = record.module;
  if (!CheckLinked(module)) return {};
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

MaybeValue Namespace(Record record) {
  if (!CheckLinked(record.module)) return {};
  return record.module->GetModuleNamespace();
}

}  // namespace donky::modules
