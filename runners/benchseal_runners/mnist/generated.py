"""Generated digits in MNIST's file format. They take only integers and a hash, so are alike everywhere."""

import hashlib
import struct

import numpy as np

from benchseal.protocols.mnist import pins

_FONT = """
.###. ..#.. .###. ####. ...#. ##### ..##. ##### .###. .###.
#...# .##.. #...# ....# ..##. #.... .#... ....# #...# #...#
#...# ..#.. ....# ....# .#.#. ####. #.... ...#. #...# #...#
#...# ..#.. ...#. .###. #..#. ....# ####. ..#.. .###. .####
#...# ..#.. ..#.. ....# ##### ....# #...# ..#.. #...# ....#
#...# ..#.. .#... ....# ...#. #...# #...# .#... #...# ...#.
.###. .###. ##### ####. ...#. .###. .###. .#... .###. .##..
"""


def _images_and_labels(part: str, count: int) -> tuple[bytes, bytes]:
    """Each glyph is enlarged three times, moved, slanted and given uneven ink."""
    glyphs = np.array([cell == "#" for cell in "".join(_FONT.split())]).reshape(7, 10, 5).transpose(1, 0, 2)
    margin = 16
    canvas = np.pad(glyphs.repeat(3, 1).repeat(3, 2), ((0, 0), (margin, margin), (margin, margin)))

    stream = hashlib.shake_256(f"benchseal digits: {part}".encode()).digest(count * 29 * 28)
    chance = np.frombuffer(stream, np.uint8).reshape(count, 29, 28)
    label, down, right, slant = (chance[:, 28, index, None, None].astype(int) for index in range(4))
    row, column = np.ogrid[:28, :28]
    source_row = margin + row - 1 - down % 5
    source_column = margin + column - 4 - right % 5 + (row - 14) * (slant % 7 - 3) // 12
    images = canvas[label % 10, source_row, source_column] * (255 - chance[:, :28] // 4)
    return (
        struct.pack(">4I", 0x803, count, 28, 28) + images.astype(np.uint8).tobytes(),
        struct.pack(">2I", 0x801, count) + (label % 10).astype(np.uint8).tobytes(),
    )


def generated_files() -> dict[str, bytes]:
    train, test = pins.SIZES["fake"]
    contents = (*_images_and_labels("train", train), *_images_and_labels("test", test))
    names = (pins.TRAIN_IMAGES, pins.TRAIN_LABELS, pins.TEST_IMAGES, pins.TEST_LABELS)
    return dict(zip(names, contents, strict=True))
