"""The statistics of calibration, for many rows of a result at once.

forecasts       the input: weighted yes/no forecasts in order, and how they depend on each other
significance    the tests of calibration
slope           the calibration slope and its interval
decomposition   a score's parts, and the consistency resampling that gives their chance level
curves          the reliability curve, histogram, Murphy diagram and ROC curve
"""
