"""Statistics of plain arrays. Nothing here knows of protocols, tables or wording."""
