"""Self-contained HTML pages, and the folders of results that they belong to."""

from weberfit.runtime.lazy import lazy_names

__getattr__, __dir__, __all__ = lazy_names(
    __name__,
    {
        "Page": "page",
        "write_network_fits": "network_fits",
        "write_network_noise": "network_fits",
        "write_population": "population",
        "write_power": "planning",
        "write_reliability": "planning",
        "write_recovery": "recovery",
        "write_results": "results",
        "write_comparison": "comparisons",
    },
)
