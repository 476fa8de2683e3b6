"""Analyses built on fits."""

from weberfit.runtime.lazy import lazy_names

__getattr__, __dir__, __all__ = lazy_names(
    __name__,
    {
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
