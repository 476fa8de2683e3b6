"""Published results, made again and set beside the originals."""

from weberfit.runtime.lazy import lazy_names

__getattr__, __dir__, __all__ = lazy_names(
    __name__,
    {
        "Reproduction": "results",
        "controller": "controller_paper",
        "figure": "figures",
        "weber_fractions": "fractions",
    },
)
