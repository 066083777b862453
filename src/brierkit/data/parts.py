"""Moved to `brierkit.runtime`."""

from brierkit.runtime import Parts as Parts
