"""Protobuf's wire format, for the two fields that hold pixels: `data` and `bundle`.

Its own encoder would copy them five times over, and its parser twice. Fields may come in any
order, so it still handles all the others.
"""

from collections.abc import Iterator

from shutterline.proto.shutterline_pb2 import Reply

Data = bytes | memoryview
Encoded = list[Data]
"""A message's bytes, in parts."""
WITH_LENGTH, FIXED_BYTES = 2, {1: 8, 5: 4}
"""A key's last three bits say that a length follows, or so many bytes, or else a number."""
DATA = Reply.DATA_FIELD_NUMBER << 3 | WITH_LENGTH
BUNDLE = Reply.BUNDLE_FIELD_NUMBER << 3 | WITH_LENGTH
"""The two keys, which are the same in a Request."""


def as_field(key: int, parts: Encoded) -> Encoded:
    """The key, the length seven bits at a time, and then the content."""
    prefix = [key]
    size = sum(map(len, parts))
    while size > 127:
        prefix.append(size & 127 | 128)
        size >>= 7
    return [bytes([*prefix, size]), *parts]


def number_at(wire: memoryview, at: int) -> tuple[int, int]:
    """A number that is stored as those lengths are, and where it ends."""
    number = shift = 0
    while wire[at] > 127:
        number = number | (wire[at] & 127) << shift
        shift = shift + 7
        at = at + 1
    return number | wire[at] << shift, at + 1


def replies_in(wire: memoryview) -> Iterator[tuple[Reply, Data]]:
    """A reply, or each of a bundle, beside its data."""
    reply = Reply()
    data = wire[:0]
    end = 0
    is_bundle = False
    while (start := end) < len(wire):
        key, body = number_at(wire, start)
        if key & 7 in FIXED_BYTES:
            end = body + FIXED_BYTES[key & 7]
        else:
            size, body = number_at(wire, body)
            end = body + size if key & 7 == WITH_LENGTH else body
        if key == BUNDLE:
            is_bundle = True
            yield from replies_in(wire[body:end])
        elif key == DATA:
            data = wire[body:end]
        else:
            reply.MergeFromString(bytes(wire[start:end]))
    if not is_bundle:
        yield reply, data
