"""How much memory an input takes to read, counted in rows of the usual width.

A usual row has eight short cells. The figures below are rough: they only decide when an input goes
through disk, and how large its partitions are.
"""

USUAL_COLUMNS = 8
USUAL_LINE = 80  # bytes
JSON_LINE = 20  # bytes that count as a usual row, since each becomes part of a Python object
LIST_ITEM = 0.5  # usual rows: an item is copied several times
# More items or columns than this are taken to be a probability for each class. They count for
# more, because as text each takes up to 100 bytes while it is parsed.
LONG_VECTOR = 100
LONG_VECTOR_ITEM = 1
NUMBER_BYTES = 8


def row_weight(columns: float, list_bytes: float, text_bytes: float) -> float:
    """Estimate how many usual rows a row counts as, from its columns, lists and text."""
    items = list_bytes / NUMBER_BYTES
    if columns > LONG_VECTOR:
        items += columns
    per_item = LONG_VECTOR_ITEM if items > LONG_VECTOR else LIST_ITEM
    return max(1, columns / USUAL_COLUMNS, items * per_item, text_bytes / USUAL_LINE)


def text_weight(lines: bytes, is_json: bool) -> float:
    """Estimate how many usual rows these lines of a CSV or JSON Lines file count as."""
    count = max(1, lines.count(b"\n"))
    columns = max(map(lines.count, b",;\t|")) / count
    weight = count * row_weight(columns, 0, len(lines) / count)
    return max(weight, len(lines) / JSON_LINE) if is_json else weight
