#include "planner/engine.h"
