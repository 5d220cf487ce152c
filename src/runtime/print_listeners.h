// Functions of the host program that take what a graph would print. Thread-safe.
#pragma once

#include <string>

namespace runnel {

using PrintListener = void (*)(const char* text);

void add_print_listener(PrintListener listener);

// Returns whether there was any.
bool tell_print_listeners(const std::string& text);

}  // namespace runnel
