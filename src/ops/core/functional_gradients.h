#pragma once

namespace runnel {

class GradientContext;

// Of If and Case: the same choice, among the branches' gradients.
void branch_gradient(GradientContext& g);

// The loop saves in lists what each iteration's gradient needs, and a second loop pops them.
void while_gradient(GradientContext& g);

}  // namespace runnel
