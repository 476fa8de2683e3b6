"""Noise or misfit: a rule that is learned from the data, with noise and without."""
