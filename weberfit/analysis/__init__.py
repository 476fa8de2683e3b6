"""Analyses built on fits."""

from weberfit.runtime.lazy import lazy_names

__getattr__, __dir__, __all__ = lazy_names(
    __name__,
    {
        "activity_components": "networks.cues",
        "input_geometry": "networks.cues",
        "output_by_cue": "networks.cues",
        "cue_reliabilities": "networks.cues",
        "ideal_observer": "networks.cues",
        "psychophysical_kernels": "networks.cues",
        "decoded_trajectories": "networks.bandits",
        "reversal_curves": "networks.bandits",
        "reversal_speeds": "networks.bandits",
        "learning_rates": "networks.rates",
        "noise_by_update": "networks.bandits",
        "compare_networks": "networks.people",
        "fit_networks": "network_fits.training",
        "network_noise": "network_fits.noise",
        "bias_and_variance": "checks.bias_variance",
        "repeated_blocks": "checks.bias_variance",
        "estimates": "estimates",
        "noise_free_floor": "checks.floor",
        "performance_by_noise": "checks.performance",
        "predictive_checks": "checks.predictive",
        "recover": "recovery.study",
        "power": "planning.plans",
        "group_power": "planning.plans",
        "reliability": "planning.reliabilities",
        "split_half": "planning.reliabilities",
        "test_retest": "planning.reliabilities",
    },
)
