"""Protobuf's wire format, for the two fields that hold pixels: `data` and `bundle`.

Its own encoder would copy them five times over, and its parser twice. Fields may come in any
order, so it still handles all the others.
"""

from collections.abc import Iterator

from shutterline.proto.shutterline_pb2 import Reply

Data = bytes | memoryview
Encoded = list[Data]
"""A message's bytes, in parts."""
DATA, BUNDLE = (number << 3 | 2 for number in (Reply.DATA_FIELD_NUMBER, Reply.BUNDLE_FIELD_NUMBER))
"""Their keys, which are the same in a Request. The 2 says that a length follows."""


def as_field(key: int, parts: Encoded) -> Encoded:
    """The key, the length seven bits at a time, and then the content."""
    prefix, size = [key], sum(map(len, parts))
    while size > 127:
        prefix.append(size & 127 | 128)
        size >>= 7
    return [bytes([*prefix, size]), *parts]


def number_at(wire: memoryview, at: int) -> tuple[int, int]:
    """A number that is stored as those lengths are, and where it ends."""
    number = shift = 0
    while wire[at] > 127:
        number, shift, at = number | (wire[at] & 127) << shift, shift + 7, at + 1
    return number | wire[at] << shift, at + 1


def replies_in(wire: memoryview) -> Iterator[tuple[Reply, Data]]:
    """A reply, or each of a bundle, beside its data. Its fields are numbers or have a length."""
    reply, data, end, key = Reply(), wire[:0], 0, 0
    while (start := end) < len(wire):
        key, end = number_at(wire, start)
        size, body = number_at(wire, end)
        end = body + size * (key & 7 == 2)
        if key == BUNDLE:
            yield from replies_in(wire[body:end])
        elif key == DATA:
            data = wire[body:end]
        else:
            reply.MergeFromString(bytes(wire[start:end]))
    if key != BUNDLE:
        yield reply, data
