"""Columns on a terminal."""

from collections.abc import Sequence

from shutterline.camera.command_line.terminal import say


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(map(str.ljust, row, widths)).rstrip())
