"""Plots. Each takes matplotlib axes as `ax`, or makes its own, and returns them."""

from weberfit.runtime.lazy import lazy_names

__getattr__, __dir__, __all__ = lazy_names(
    __name__,
    {
        "panels": "style",
        "population_difference": "population",
        "population_groups": "population",
        "shrinkage": "population",
        "held_out_scores": "checks",
        "observed_against_predicted": "checks",
        "performance_curve": "checks",
        "reward_weights": "checks",
        "stay_by_reward": "checks",
        "confusion_matrix": "recovery",
        "noise_floor": "recovery",
        "recovered_parameter": "recovery",
        "trade_off": "recovery",
        "trials_needed": "recovery",
        "value_trajectory": "trajectories",
        "noise_share": "trajectories",
        "mean_curves": "groups",
        "mean_dots": "groups",
        "mean_matrix": "groups",
        "learning_curves": "networks",
        "network_fractions": "networks",
        "evidence": "fits",
        "parameter": "fits",
        "weber_fractions": "fits",
        "model_frequencies": "comparison",
        "fixed_effects": "comparison",
        "sensitivity": "comparison",
    },
)
