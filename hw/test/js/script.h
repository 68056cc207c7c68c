// Running a script on MuJS, in the same way with a domain and without.
#ifndef HW_TEST_JS_SCRIPT_H_
#define HW_TEST_JS_SCRIPT_H_

#include <mujs.h>

inline js_State* NewEngine() { return js_newstate(nullptr, nullptr, 0); }

// Returns whether it threw nothing.
inline bool RunScript(js_State* engine, const char* source) {
  return js_dostring(engine, source) == 0;
}

#endif  // HW_TEST_JS_SCRIPT_H_
