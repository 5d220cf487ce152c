// One element's step of each optimiser; see numerics/optimizers.h.

// Moves a running average towards `sample`, keeping `decay` of the old value.
template <class V>
RUNNEL_INLINE V blended(V average, V sample, V decay) {
  return average + (sample - average) * (1 - decay);
}

namespace optimizer {

template <int kSlotCount, int kScalarCount>
struct Counts {
  static constexpr int kSlots = kSlotCount;
  static constexpr int kScalars = kScalarCount;
};

struct GradientDescent : Counts<1, 1> {
  template <class V>
  RUNNEL_INLINE static void step(V (&slots)[1], V grad, const V (&scalars)[1], bool /*option*/) {
    slots[0] = slots[0] - grad * scalars[0];
  }
};

struct Momentum : Counts<2, 2> {
  template <class V>
  RUNNEL_INLINE static void step(V (&slots)[2], V grad, const V (&scalars)[2], bool nesterov) {
    auto& [var, accum] = slots;
    const auto& [lr, momentum] = scalars;
    accum = accum * momentum + grad;
    var = var - (nesterov ? grad + accum * momentum : accum) * lr;
  }
};

struct KerasMomentum : Counts<2, 2> {
  template <class V>
  RUNNEL_INLINE static void step(V (&slots)[2], V grad, const V (&scalars)[2], bool nesterov) {
    auto& [var, accum] = slots;
    const auto& [lr, momentum] = scalars;
    accum = accum * momentum - grad * lr;
    var = var + (nesterov ? accum * momentum - grad * lr : accum);
  }
};

struct AdagradV2 : Counts<2, 2> {
  template <class V>
  RUNNEL_INLINE static void step(V (&slots)[2], V grad, const V (&scalars)[2], bool update_slots) {
    auto& [var, accum] = slots;
    const auto& [lr, epsilon] = scalars;
    if (update_slots) accum = accum + grad * grad;
    var = var - grad * lr / (sqrt(accum) + epsilon);
  }
};

struct Adagrad : Counts<2, 1> {
  template <class V>
  RUNNEL_INLINE static void step(V (&slots)[2], V grad, const V (&scalars)[1], bool update_slots) {
    const V without_epsilon[] = {scalars[0], number<V>(0)};
    AdagradV2::step(slots, grad, without_epsilon, update_slots);
  }
};

struct Adadelta : Counts<3, 3> {
  template <class V>
  RUNNEL_INLINE static void step(V (&slots)[3], V grad, const V (&scalars)[3], bool /*option*/) {
    auto& [var, accum, accum_update] = slots;
    const auto& [lr, rho, epsilon] = scalars;
    accum = accum * rho + grad * grad * (1 - rho);
    const V update = sqrt(accum_update + epsilon) / sqrt(accum + epsilon) * grad;
    var = var - update * lr;
    accum_update = accum_update * rho + update * update * (1 - rho);
  }
};

struct RMSProp : Counts<3, 4> {
  template <class V>
  RUNNEL_INLINE static void step(V (&slots)[3], V grad, const V (&scalars)[4], bool /*option*/) {
    auto& [var, ms, mom] = slots;
    const auto& [lr, rho, momentum, epsilon] = scalars;
    ms = blended(ms, grad * grad, rho);
    mom = mom * momentum + grad * lr / sqrt(ms + epsilon);
    var = var - mom;
  }
};

struct CenteredRMSProp : Counts<4, 4> {
  template <class V>
  RUNNEL_INLINE static void step(V (&slots)[4], V grad, const V (&scalars)[4], bool /*option*/) {
    auto& [var, mg, ms, mom] = slots;
    const auto& [lr, rho, momentum, epsilon] = scalars;
    ms = blended(ms, grad * grad, rho);
    mg = blended(mg, grad, rho);
    mom = mom * momentum + grad * lr / sqrt(ms - mg * mg + epsilon);
    var = var - mom;
  }
};

struct Adam : Counts<3, 6> {
  template <class V>
  RUNNEL_INLINE static V corrected_rate(V lr, V beta1_power, V beta2_power) {
    return lr * sqrt(1 - beta2_power) / (1 - beta1_power);
  }

  template <class V>
  RUNNEL_INLINE static void step(V (&slots)[3], V grad, const V (&scalars)[6], bool nesterov) {
    auto& [var, m, v] = slots;
    const auto& [beta1_power, beta2_power, lr, beta1, beta2, epsilon] = scalars;
    m = blended(m, grad, beta1);
    v = blended(v, grad * grad, beta2);
    const V direction = nesterov ? blended(m, grad, beta1) : m;
    var = var - direction * corrected_rate(lr, beta1_power, beta2_power) / (sqrt(v) + epsilon);
  }
};

struct AdamWithAmsgrad : Counts<4, 6> {
  template <class V>
  RUNNEL_INLINE static void step(V (&slots)[4], V grad, const V (&scalars)[6], bool /*option*/) {
    auto& [var, m, v, vhat] = slots;
    const auto& [beta1_power, beta2_power, lr, beta1, beta2, epsilon] = scalars;
    m = blended(m, grad, beta1);
    v = blended(v, grad * grad, beta2);
    vhat = maximum(vhat, v);
    var = var - m * Adam::corrected_rate(lr, beta1_power, beta2_power) / (sqrt(vhat) + epsilon);
  }
};

struct AdaMax : Counts<3, 5> {
  template <class V>
  RUNNEL_INLINE static void step(V (&slots)[3], V grad, const V (&scalars)[5], bool /*option*/) {
    auto& [var, m, v] = slots;
    const auto& [beta1_power, lr, beta1, beta2, epsilon] = scalars;
    m = blended(m, grad, beta1);
    v = maximum(beta2 * v, abs(grad));
    var = var - lr / (1 - beta1_power) * (m / (v + epsilon));
  }
};

struct FtrlV2 : Counts<3, 5> {
  template <class V>
  RUNNEL_INLINE static V inverse_rate(V accum, V lr_power) {
    return any(lr_power == V(-0.5)) ? sqrt(accum) : pow(accum, -lr_power);
  }

  template <class V>
  RUNNEL_INLINE static void step(V (&slots)[3], V grad, const V (&scalars)[5], bool multiply_linear_by_lr) {
    auto& [var, accum, linear] = slots;
    const auto& [lr, l1, l2, l2_shrinkage, lr_power] = scalars;
    const V factor = multiply_linear_by_lr ? lr : V(1);
    const V divisor = multiply_linear_by_lr ? V(1) : lr;
    const V before = inverse_rate(accum, lr_power);
    accum = accum + grad * grad;
    const V after = inverse_rate(accum, lr_power);
    linear = linear + ((grad + l2_shrinkage * 2 * var) * factor - (after - before) / divisor * var);
    const V threshold = l1 * factor;
    const V shrunk = (copysign(threshold, linear) - linear) / (after / divisor + l2 * 2 * factor);
    var = select(abs(linear) <= threshold, V(0), shrunk);
  }
};

struct Ftrl : Counts<3, 4> {
  template <class V>
  RUNNEL_INLINE static void step(V (&slots)[3], V grad, const V (&scalars)[4], bool multiply_linear_by_lr) {
    const auto& [lr, l1, l2, lr_power] = scalars;
    const V without_shrinkage[] = {lr, l1, l2, V(0), lr_power};
    FtrlV2::step(slots, grad, without_shrinkage, multiply_linear_by_lr);
  }
};

}  // namespace optimizer
