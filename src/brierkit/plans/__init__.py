"""Frozen plans: the protocol, questions and forecasts so far, fixed before the outcomes are in."""
