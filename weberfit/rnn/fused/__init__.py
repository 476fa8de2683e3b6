"""The built-in networks on compiled CPU kernels, with no torch."""
