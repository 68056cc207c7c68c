// The engine that the package ships.
#include "engine/engine.h"

int main() { donky::RunEngine(nullptr); }
