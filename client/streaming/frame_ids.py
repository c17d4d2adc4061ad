"""Frame indices from the camera's own ids, so that lost frames leave a gap."""

COUNTER_TOPS = {2**bits - 1 for bits in (8, 12, 15, 16, 24, 31, 32, 63)}
MAX_GAP = 2**32


def frames_between(last_id: int | None, frame_id: int | None) -> int:
    """How far the index moves on: 1, unless the ids show that frames were lost."""
    if last_id is None or frame_id is None or frame_id == last_id:
        return 1
    if frame_id > last_id:
        return min(frame_id - last_id, MAX_GAP)
    # GigE Vision counters skip 0 when they wrap, and signed ones turn negative.
    wrapped = last_id in COUNTER_TOPS and frame_id in (0, 1, -last_id - 1)
    return 1 if wrapped else 2
