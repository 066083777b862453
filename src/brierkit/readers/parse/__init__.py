"""From tables whose roles are known to checked `Forecasts`."""
