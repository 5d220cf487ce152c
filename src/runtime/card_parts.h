// A run that cannot be replayed whole, such as a loop that generates text until its data says to stop, is replayed in
// parts. A part is a stretch of steps in which the host needs nothing that the card computes there. The host's steps
// run first, and then all of the card's as one recording.
#pragma once

#include "runtime/program.h"

namespace runnel {

class Replayer;

// Makes one step of each part that has enough kernels. The replayer must outlive the program's runs.
void join_card_parts(Program& program, Replayer& replayer);

}  // namespace runnel
