"""The data inside a treemap page."""

import base64
import json
import re
import zlib

import msgspec

from sizeguard.output.views.treemap.tiles import Tile


def embedded(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page)[1])


def embedded_tiles(page):
    packed = base64.b64decode(embedded(page)["tiles"])
    return msgspec.json.decode(zlib.decompress(packed), type=Tile)


def walk(tile):
    yield tile
    for child in tile.children:
        yield from walk(child)
