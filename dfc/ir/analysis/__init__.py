"""Analyses of kernels that both the language and the scheduler use: dependence, lags, loops."""
