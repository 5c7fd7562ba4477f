"""The engine's random draws, as docs/draws.md states them."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

MASK = 0xFFFFFFFF
Key = tuple[int, int]


class Stream(IntEnum):
    KEY = 0
    PARTNER = 1
    JITTER = 2
    COIN = 3
    PLACEMENT = 4
    TARGET = 5
    DEFENCE = 7
    SAMPLE = 9
    PICK = 10
    SPECTRUM_NOISE = 11
    SPECTRUM_GAIN = 12
    STRIPS = 13
    BEND = 14
    BLOCKS = 15
    BLOCK_NOISE = 16
    CHAIN = 17
    LINK = 18
    CELL = 19
    GHOST = 20
    MIXUP = 21
    PROBE = 22
    PATCHES = 23


def philox(
    key: Key, stream: int, iteration: int, copy: int, index: ArrayLike = 0
) -> NDArray[np.uint64]:
    """Four 32-bit words for each index, on the last axis."""
    a, b, c, d = np.broadcast_arrays(
        *(np.asarray(v, np.uint64) for v in (index, copy, iteration, stream))
    )
    for round_ in range(10):
        low, high = (key[0] + round_ * 0x9E3779B9) & MASK, (key[1] + round_ * 0xBB67AE85) & MASK
        first, second = a * np.uint64(0xD2511F53), c * np.uint64(0xCD9E8D57)
        a, b, c, d = (second >> 32) ^ b ^ low, second & MASK, (first >> 32) ^ d ^ high, first & MASK
    return np.stack([a, b, c, d], axis=-1)


def key_of(seed: int, name: str | None = None) -> Key:
    """The key of an image's draws or, with no name, of those that all images share."""
    number = 0 if name is None else 0xCBF29CE484222325
    for byte in (name or "").encode():
        number = (number ^ byte) * 0x100000001B3 % 2**64
    words = philox((seed & MASK, seed >> 32), Stream.KEY, 0, number >> 32, number & MASK)
    return int(words[0]), int(words[1])


def below(word: Any, count: int) -> int:
    return int(word) * count >> 32


def uniform(words: NDArray[np.uint64]) -> NDArray[np.float64]:
    return (words >> np.uint64(8)).astype(np.float64) / 2**24


def coin(seed: int, iteration: int, copy: int, chance: float) -> bool:
    return bool(uniform(philox(key_of(seed), Stream.COIN, iteration, copy))[0] < chance)
