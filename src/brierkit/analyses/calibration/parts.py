"""A score's parts: by isotonic regression, and by buckets."""

import numpy as np

from brierkit.analyses.buckets import Bins
from brierkit.analyses.calibration.points import Points, expected_loss
from brierkit.arrays import Floats, ratio, run_starts, sum_by
from brierkit.engine import Protocol


def summed_losses(points: Points, bins: Bins, protocol: Protocol) -> dict[str, Floats]:
    """Each row's weighted sums of the losses that `parts` sets against each other."""
    whole, buckets = points.merged(points.first), points.merged(run_starts(bins.of(points.p)))

    def loss(of: Points, p: Floats, rate: Floats, scale: Floats | float = 1.0) -> Floats:
        return of.total(of.weight * scale * expected_loss(protocol, of.series, p, rate))

    def noise(of: Points) -> Floats:
        """What fitting a rate to the outcomes gains by luck (Ferro and Fricker)."""
        others = ratio(of.weight**2, of.squares) - 1
        return loss(of, of.rate, of.rate, np.where(others > 1e-9, ratio(np.ones(1), others), 0))

    blocks = points.blocks
    fitted = blocks.weight * expected_loss(
        protocol, points.series[blocks.start], blocks.rate, blocks.rate
    )
    return {
        "fitted": sum_by(points.row[blocks.start], fitted, points.size),
        "uncertainty": loss(whole, whole.rate, whole.rate),
        "bucket_said": loss(buckets, buckets.p, buckets.rate),
        "bucket_best": loss(buckets, buckets.rate, buckets.rate),
        "within": loss(buckets, buckets.p, buckets.p) - loss(points, points.p, points.p),
        "bucket_noise": noise(buckets),
        "whole_noise": noise(whole),
    }


def parts(score: Floats, means: dict[str, Floats], correctable: Floats) -> dict[str, Floats]:
    """Both decompositions, from the means of `summed_losses`. `correctable` is 1 or NaN."""
    uncertainty = means["uncertainty"]
    bucket_noise, whole_noise = (means[f"{of}_noise"] * correctable for of in ("bucket", "whole"))
    with np.errstate(invalid="ignore"):
        reliability = means["bucket_said"] - means["bucket_best"]
        resolution = uncertainty - means["bucket_best"]
        figures = {
            "miscalibration": score - means["fitted"],
            "discrimination": uncertainty - means["fitted"],
            "uncertainty": uncertainty,
            "reliability": reliability,
            "resolution": resolution,
            "within_bin_variance": means["within"],
            "within_bin_covariance": means["bucket_said"] + means["within"] - score,
            "reliability_corrected": reliability - bucket_noise,
            "resolution_corrected": resolution - bucket_noise + whole_noise,
            "uncertainty_corrected": uncertainty + whole_noise,
        }
    # A difference of equal sums is 0, not a speck on either side of it.
    return {name: np.where(np.abs(x) < 1e-14, 0, x) for name, x in figures.items()}
