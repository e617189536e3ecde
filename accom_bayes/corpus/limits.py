"""Limits on input, far above real use, so that a broken file fails fast."""

MESSAGE_BYTES = 10_000_000
RECORD_CHARACTERS = 250_000_000  # one line, or one conversation in JSON
JSON_DEPTH = 100
PACKING_RATIO = 200  # conversations pack about 4 to 1
UNPACKED_FLOOR = 250_000_000


def unpacked_bytes(packed: int) -> int:
    """The most that a compressed file of this size may unpack to."""
    return max(UNPACKED_FLOOR, PACKING_RATIO * packed)
