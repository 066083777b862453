"""Scores of arrays, one for each case. The outcome comes first, and lower is better."""

from brierkit.rules.distributions import crps_cdf, crps_ensemble
from brierkit.rules.quantiles import WisParts, interval, quantile, wis

__all__ = ["WisParts", "crps_cdf", "crps_ensemble", "interval", "quantile", "wis"]
