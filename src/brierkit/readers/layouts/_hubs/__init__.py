"""Parts of the readers of hubverse hubs and scoringutils tables."""
