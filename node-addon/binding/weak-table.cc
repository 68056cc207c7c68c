// Weak references that work within one turn of the event loop. A WeakRef keeps
// its object until the turn has ended, and a FinalizationRegistry says nothing
// until then. src/handles/weak-table.ts is the caller.
#include "node-addon/binding/binding.h"
#include "node-addon/binding/collector.h"

namespace donky {
namespace {

struct WeakTable {
  napi_env env;
  std::vector<napi_ref> slots;
};

void Free(WeakTable* table) {
  for (napi_ref weak : table->slots) {
    if (weak != nullptr) napi_delete_reference(table->env, weak);
  }
  delete table;
}

napi_value NewWeakTable(napi_env env) {
  return FromHandle<Free>(env, new WeakTable{env, {}}, {});
}

// Anything but an object or a function leaves the slot empty.
void SetWeak(napi_env env, WeakTable* table, size_t slot, napi_value value) {
  if (slot >= table->slots.size()) table->slots.resize(slot + 1);
  napi_ref& weak = table->slots[slot];
  if (weak != nullptr) napi_delete_reference(env, std::exchange(weak, nullptr));
  napi_create_reference(env, value, 0, &weak);
}

napi_value GetWeak(napi_env env, WeakTable* table, size_t slot) {
  napi_value value = nullptr;
  if (slot < table->slots.size() && table->slots[slot] != nullptr) {
    napi_get_reference_value(env, table->slots[slot], &value);
  }
  return value;
}

}  // namespace

void ExportWeakTables(napi_env env, napi_value exports) {
  const napi_property_descriptor functions[] = {
      {.utf8name = "newWeakTable", .method = Bind<NewWeakTable>},
      {.utf8name = "setWeak", .method = Bind<SetWeak>},
      {.utf8name = "getWeak", .method = Bind<GetWeak>},
      {.utf8name = "collectGarbage", .method = Bind<CollectGarbage>},
  };
  napi_define_properties(env, exports, std::size(functions), functions);
}

}  // namespace donky
