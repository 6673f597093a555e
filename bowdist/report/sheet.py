"""A contact sheet of a search's matches, or of groups of copies."""

import posixpath
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from bowdist.arrays import Bytes
from bowdist.errors import InputError

TILE_SIDE = 160
MOST_TILES = 1100
OUTLINE_COLOR = 0, 255, 128

MATCHES_ACROSS = 10
_MARGIN, _LINE = 8, 15
_WIDTH, _HEIGHT = TILE_SIDE + _MARGIN, TILE_SIDE + 2 * _LINE + 2 * _MARGIN
_NAME_LENGTH = 26


class Tile(NamedTuple):
    pixels: Bytes | None  # within TILE_SIDE, or None if the file is gone
    caption: str
    path: str
    outline: Sequence[tuple[float, float]] = ()  # of a region, in shares of the longest side


def check_sheet_size(queries: int, top: int) -> None:
    if queries * (top + 1) > MOST_TILES:
        raise InputError(
            f"a sheet holds {MOST_TILES:,} pictures, and {queries:,} queries with {top:,} matches "
            "each are more: give fewer, or a lower --top"
        )


def draw_sheet(groups: Iterable[Sequence[Tile]]) -> Image.Image:
    """The first tile of each group stands alone in the left column."""
    rows: list[Sequence[Tile | None]] = []
    for query, *matches in groups:
        for start in range(0, len(matches), MATCHES_ACROSS):
            rows.append([None if start else query, *matches[start : start + MATCHES_ACROSS]])
    size = max(map(len, rows)) * _WIDTH + _MARGIN, len(rows) * _HEIGHT + _MARGIN
    sheet, font = Image.new("RGB", size, "white"), ImageFont.load_default(12)
    pen = ImageDraw.Draw(sheet)
    pen.rectangle((0, 0, _WIDTH + _MARGIN // 2, sheet.height), "#e6ebf2")
    for row, tiles in enumerate(rows):
        for column, tile in enumerate(tiles):
            if tile is None:
                continue
            x, y = _MARGIN + column * _WIDTH, _MARGIN + row * _HEIGHT
            if tile.pixels is None:
                pen.text((x, y + TILE_SIDE // 2), "not readable now", "gray", font)
            else:
                sheet.paste(
                    _outlined(tile.pixels, tile.outline), (x, y + TILE_SIDE - len(tile.pixels))
                )
            pen.text((x, y + TILE_SIDE + 2), tile.caption, "black", font)
            pen.text((x, y + TILE_SIDE + 2 + _LINE), _short_name(tile.path), "#555", font)
    return sheet


def _outlined(pixels: Bytes, outline: Sequence[tuple[float, float]]) -> Image.Image:
    """Light on dark, so that the line shows on any picture."""
    picture = Image.fromarray(pixels)
    corners = [(x * max(picture.size), y * max(picture.size)) for x, y in (*outline, *outline[:1])]
    for color, width in (("black", 4), (OUTLINE_COLOR, 2)) if outline else ():
        ImageDraw.Draw(picture).line(corners, color, width, "curve")
    return picture


def _short_name(path: str) -> str:
    """With its folder, which is often its class. The built-in font has little beyond ASCII."""
    name = posixpath.join(*path.split("/")[-2:])[-_NAME_LENGTH:]
    return "".join(it if it.isascii() and it.isprintable() else "?" for it in name)
