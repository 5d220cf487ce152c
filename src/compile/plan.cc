#include "compile/plan.h"

#include "base/error.h"
#include "compile/environment.h"
#include "runtime/run_state.h"

namespace runnel {

std::optional<Layout> Plan::layout_for(std::span<const Tensor> arguments) const {
  std::optional<SizeBinding> binding = sizes.bind(arguments);
  return binding ? std::optional(lay_out(std::move(*binding))) : std::nullopt;
}

Layout Plan::lay_out(SizeBinding binding) const {
  Layout layout{.views = views.evaluate(sizes, binding)};
  memory.lay_out(sizes, binding, layout);
  layout.values = std::move(binding.values);
  for (const Tensor& value : layout.values) {
    if (value.has_value()) value.buffer()->mark_long_lived();
  }
  return layout;
}

std::optional<std::vector<Tensor>> Plan::run(Environment& environment, const Layout& layout,
                                             std::span<const Tensor> arguments, const RunSettings& settings) const {
  ThreadPool& threads = environment.threads;
  RunState state(threads, environment.config.optimize, layout, premises.size() > 0 ? &premises : nullptr);
  std::vector<Tensor> results(programs[0].results.size());
  std::optional<Replayer::Caller> caller;
  if (replayer) caller.emplace(*replayer);
  const bool may_replay =
      replayer && settings.results_on_host && !settings.observer && !settings.kernel_states && !state.has_deadline();
  if (may_replay && replayer->try_whole(arguments, results, state)) return results;
  state.observer = settings.observer;
  state.kernel_states = settings.kernel_states;
  std::vector<Tensor> inputs(arguments.begin(), arguments.end());
  try {
    programs[0].run(inputs, results, state);
  } catch (...) {
    if (state.is_stale()) return std::nullopt;
    state.check_devices();  // what a card found in an earlier step is the first failure, and may be the cause
    throw;
  }
  if (state.is_stale()) return std::nullopt;
  state.check_devices();
  for (Tensor& result : results) {
    state.arena().move_out(result);
    if (settings.results_on_host && result.device()) result = copy_to(result, nullptr, &threads);
  }
  return results;
}

}  // namespace runnel
