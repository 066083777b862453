"""How much memory an input takes to read, counted in rows of the usual width.

A usual row, of eight short cells, peaks at about 150 bytes. The figures below are measured against
it, and need only be right to a factor of two.
"""

USUAL_COLUMNS = 8
USUAL_LINE = 80  # bytes
JSON_LINE = 20  # bytes that count as a usual row, since each becomes part of a Python object
MANY_COLUMNS = 100  # more are taken to be a vector, such as a probability for each class
VECTOR_ITEM = 0.5  # usual rows: an item is copied several times, and gets a label
NUMBER_BYTES = 8


def row_weight(columns: float, list_bytes: float, text_bytes: float) -> float:
    """How many usual rows a row counts as, by its columns and the bytes of its lists and text."""
    items = list_bytes / NUMBER_BYTES
    if columns > MANY_COLUMNS:
        items += columns
    return max(1, columns / USUAL_COLUMNS, items * VECTOR_ITEM, text_bytes / USUAL_LINE)


def text_weight(lines: bytes, is_json: bool) -> float:
    """How many usual rows these lines of a CSV or JSON Lines file count as."""
    count = max(1, lines.count(b"\n"))
    columns = max(map(lines.count, b",;\t|")) / count
    weight = count * row_weight(columns, 0, len(lines) / count)
    return max(weight, len(lines) / JSON_LINE) if is_json else weight
