"""The former home of these names, kept until their importers have moved."""

from brierkit.analyses.scorecard import category_column as category_column
