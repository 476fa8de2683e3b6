"""Analyses built on fits."""

from weberfit.runtime.lazy import lazy_names

__getattr__, __dir__, __all__ = lazy_names(
    __name__,
    {
        "activity_components": "cue_coding",
        "input_geometry": "cue_coding",
        "output_by_cue": "cue_coding",
        "cue_reliabilities": "cues",
        "ideal_observer": "cues",
        "psychophysical_kernels": "cues",
        "decoded_trajectories": "reversals",
        "reversal_curves": "reversals",
        "reversal_speeds": "reversals",
        "learning_rates": "rates",
        "noise_by_update": "activity",
        "compare_networks": "networks",
        "estimates": "estimates",
        "noise_free_floor": "floor",
        "performance_by_noise": "performance",
        "predictive_checks": "predictive",
        "recover": "recovery",
        "group_power": "power",
        "split_half": "reliability",
        "test_retest": "reliability",
    },
)
