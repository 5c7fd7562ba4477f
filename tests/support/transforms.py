"""The input transforms of docs/catalogue.md in PyTorch's own operators, for 1 x 3 x H x W images."""

import math

import numpy as np
import scipy.fft
import torch
from torch.nn import functional

from draws import Stream, below, philox, uniform

MASK = 0xFFFFFFFF
# The canvas over the image, the chance, the interpolation, and whether the image may lie flush.
DI = {
    "rap": (330 / 299, 0.7, "nearest", False),
    "vt": (331 / 299, 0.5, "nearest", False),
    "transferattack": (1.1, 0.5, "bilinear", False),
    "rdi": (340 / 299, 1, "nearest", False),
    "linbp": (256 / 224, 0.5, "nearest", True),
    "blackboxbench": (299 / 224, 0.5, "nearest", True),
    "everywhere": (1, 0.7, "nearest", False),
}


class Dice:
    def __init__(self, key, stream, iteration, copy):
        self.words = iter(philox(key, stream, iteration & MASK, copy, np.arange(1100))[:, 0])

    def word(self):
        return next(self.words)

    def below(self, count):
        return below(self.word(), count)

    def between(self, low, high):
        return low + (high - low) * float(uniform(self.word()))


def permuted(words, count, index):
    side = math.isqrt(count - 1) + 1
    left, right = divmod(index, side)
    while True:
        for turn in range(8):
            mixed = (
                ((int(words[turn % 4]) + turn * 0x9E3779B9) & MASK ^ right) * 0x85EBCA6B
            ) & MASK
            left, right = (
                right,
                (left + below((mixed ^ mixed >> 15) * 0xC2B2AE35 & MASK, side)) % side,
            )
        if left * side + right < count:
            return left * side + right


def fractions(key, stream, iteration, copy, shape, normal=False):
    count = math.prod(shape)
    u = uniform(philox(key, stream, iteration & MASK, copy, np.arange(-(-count // 4)))).reshape(
        -1, 2
    )
    if normal:
        angle = 2 * np.pi * u[:, 1:]
        u = np.sqrt(-2 * np.log(1 - u[:, :1])) * np.hstack([np.cos(angle), np.sin(angle)])
    return torch.tensor(u.ravel()[:count].reshape(shape))


def noise_like(image, key, stream, iteration, copy, normal=False):
    _, channels, height, width = image.shape
    shape = (1, height, width, channels)
    return fractions(key, stream, iteration, copy, shape, normal).permute(0, 3, 1, 2)


def pixel_fractions(image, key, stream, iteration, copy):
    index = np.arange(math.prod(image.shape[2:])).reshape(image.shape[2:])
    words = philox(key, stream, iteration & MASK, copy, index)
    return torch.tensor(uniform(words[..., :3])).permute(2, 0, 1)[None]


def resized(image, size, mode):
    if mode == "bilinear":
        return functional.interpolate(image, size, mode=mode)
    rows, columns = (
        torch.arange(n) * old // n for n, old in zip(size, image.shape[2:], strict=True)
    )
    return image[:, :, rows][..., columns]


def framed(image, words, canvas, mode, flush=False, least=None):
    least = least or image.shape[2:]
    size = [low + below(words[0], c - low + flush) for low, c in zip(least, canvas, strict=True)]
    spare = [c - s for c, s in zip(canvas, size, strict=True)]
    top, left = below(words[1], spare[0] + flush), below(words[2], spare[1] + flush)
    return functional.pad(resized(image, size, mode), (left, spare[1] - left, top, spare[0] - top))


def diversified(image, words, preset):
    ratio, _, mode, flush = DI[preset]
    sides = image.shape[2:]
    least = [max(side - 29, 1) for side in sides] if preset == "everywhere" else None
    canvas = framed(image, words, [int(side * ratio + 1e-9) for side in sides], mode, flush, least)
    return canvas if preset == "rap" else resized(canvas, sides, mode)


def spectrum(image, key, k, copy):
    noisy = image.detach() + 16 / 255 * noise_like(image, key, Stream.SPECTRUM_NOISE, k, copy, True)
    gains = 0.5 + fractions(key, Stream.SPECTRUM_GAIN, k, copy, image.shape).numpy()
    result = scipy.fft.idctn(gains * scipy.fft.dctn(noisy.numpy(), axes=(2, 3)), axes=(2, 3))
    return image + (torch.tensor(result) - image).detach()


def sampled(image, rows, columns):
    """Bilinear, at places in pixels, with zeros outside."""
    height, width = image.shape[2:]
    grid = torch.stack([(2 * columns + 1) / width - 1, (2 * rows + 1) / height - 1], -1)
    return functional.grid_sample(image, grid[None], align_corners=False)


def turned_places(image, sine, cosine):
    middle, centre = ((side - 1) / 2 for side in image.shape[2:])
    u = torch.arange(image.shape[2], dtype=torch.float64)[:, None] - middle
    v = torch.arange(image.shape[3], dtype=torch.float64)[None] - centre
    return middle + (cosine * u + sine * v), centre + (cosine * v - sine * u)


def shuffled(image, axis, dice):
    weights = np.array([dice.between(1, 2) for _ in range(3)])
    lengths = np.rint(weights / weights.sum() * image.shape[axis]).astype(int)
    lengths[lengths.argmax()] += image.shape[axis] - lengths.sum()
    pieces = list(image.split(lengths.tolist(), axis))
    for k in (2, 1):
        other = dice.below(k + 1)
        pieces[k], pieces[other] = pieces[other], pieces[k]
    return pieces


def strips(image, key, k, copy):
    dice = Dice(key, Stream.STRIPS, k, copy)
    upright, result = dice.below(2), []
    for strip in shuffled(image.mT if upright else image, 2, dice):
        angle = math.radians(dice.between(-24, 24))
        turned = sampled(strip, *turned_places(strip, math.sin(angle), math.cos(angle)))
        result.append(torch.cat(shuffled(turned, 3, dice), 3))
    return torch.cat(result, 2).mT if upright else torch.cat(result, 2)


def bent(image, vector):
    """Solves the whole thin-plate system, with no use of its symmetry."""

    def terms(points):
        squared = torch.cdist(points, controls) ** 2
        return torch.cat(
            [squared * torch.log(squared + 1e-9), torch.ones(len(points), 1), points], 1
        )

    height, width = image.shape[2:]
    line = torch.tensor([-1.0, 0, 1], dtype=torch.float64)
    controls = torch.cartesian_prod(line, line)
    system = torch.cat([terms(controls), functional.pad(terms(controls)[:, 9:].T, (0, 3))])
    moves = torch.zeros(12, 2, dtype=torch.float64).index_add(0, torch.tensor([4]), vector[None])
    places = torch.cartesian_prod(
        *(torch.linspace(-1, 1, side, dtype=torch.float64) for side in (height, width))
    ).flip(1)
    grid = places + terms(places) @ torch.linalg.solve(system, moves)
    return functional.grid_sample(image, grid.view(1, height, width, 2), align_corners=False)


def clipped(image):
    """What rounding alone takes past the range keeps its gradient."""
    limited = image.clamp(0, 1).detach()
    return torch.where((limited - image).abs() < 1e-3 / 255, image, limited)


def low_pass(block):
    for _ in range(2):
        size = block.shape[2]
        kept = torch.tensor(scipy.fft.dct(np.eye(size), axis=0, norm="ortho"))[
            : size - size * 2 // 5
        ]
        block = (kept.T @ kept @ block).mT
    return block


def changed_block(block, noise, dice, operations):
    operation, word = dice.below(operations), dice.word()
    kept = torch.tensor([dice.between(0, 1) >= 0.1 for _ in range(3)]).view(1, 3, 1, 1)
    sides = block.shape[2:]
    return [
        lambda: block.roll(below(word, sides[0]), 2),
        lambda: block.roll(below(word, sides[1]), 3),
        lambda: block.flip(2),
        lambda: block.flip(3),
        lambda: block.rot90(2, (2, 3)),
        lambda: block * float(uniform(word)),
        lambda: clipped(block + 16 / 255 * (2 * noise - 1)),
        lambda: clipped(
            resized(resized(block, [n * 4 // 5 + 1 for n in sides], "bilinear"), sides, "bilinear")
        ),
        lambda: low_pass(block),
        lambda: block * kept / 0.9,
    ][operation]()


def blocks(image, key, k, copy, operations):
    dice, cuts = Dice(key, Stream.BLOCKS, k, copy), []
    for side in image.shape[2:]:
        places = list(range(1, side))
        cuts.append(sorted(places.pop(dice.below(len(places))) for _ in range(2)))
    both = torch.cat([image, pixel_fractions(image, key, Stream.BLOCK_NOISE, k, copy)])
    rows = [
        torch.cat(
            [changed_block(*b.split(1), dice, operations) for b in band.tensor_split(cuts[1], 3)], 3
        )
        for band in both.tensor_split(cuts[0], 2)
    ]
    return torch.cat(rows, 2)


def linked(image, words):
    link, sides = below(words[3], 31), image.shape[2:]
    if link < 3:
        return image.flip(1 + link) if link else image
    if link < 5:
        return image.roll(below(words[0], sides[link - 3]), link - 1)
    if link < 14:
        angle = math.radians((5, -5, 15, -15, 45, -45, 90, -90, 180)[link - 5])
        places = turned_places(image, round(math.sin(angle), 9), round(math.cos(angle), 9))
        return sampled(image, *(place.round() for place in places))
    if link < 21:
        return image / (link - 12)
    canvas = [side * (11 + 2 * (link - 21)) // 10 for side in sides]
    return resized(framed(image, words, canvas, "bilinear"), sides, "bilinear")


def chained(image, key, k, copy, turn):
    length = 2 + permuted(philox(key, Stream.CHAIN, k, copy - turn), 93, turn) // 31
    for link in range(length):
        image = linked(image, philox(key, Stream.LINK, k, copy, link))
    return image


def single_cell(image, variant):
    if variant == 0:
        return image
    (row, column), (height, width) = divmod(variant - 1, 3), (side // 3 for side in image.shape[2:])
    inside = torch.zeros(image.shape[2:], dtype=torch.bool)
    inside[row * height : (row + 1) * height, column * width : (column + 1) * width] = True
    return torch.where(inside, image, torch.tensor([0.485, 0.456, 0.406]).view(1, 3, 1, 1))


def patched(image, key, probe):
    side = 1 + 2 * (probe % 4)
    chosen = pixel_fractions(image, key, Stream.PATCHES, -1, probe) < 0.3
    if side > 1:
        rows, columns = (length // side for length in image.shape[2:])
        words, count = philox(key, Stream.PATCHES, MASK, probe), 3 * rows * columns
        order = torch.tensor([permuted(words, count, i) for i in range(count)])
        cells = (order < int(0.3 * count)).view(1, rows, columns, 3).permute(0, 3, 1, 2)
        chosen = torch.zeros_like(chosen)
        chosen[..., : rows * side, : columns * side] = cells.repeat_interleave(
            side, 2
        ).repeat_interleave(side, 3)
    return torch.where(chosen, image * pixel_fractions(image, key, Stream.PROBE, -1, probe), image)


def grafted(image, partner, key, probe):
    dice = Dice(key, Stream.PROBE, -1, probe)
    taken = torch.tensor([dice.between(0, 1) < 0.1 for _ in range(25)]).view(1, 1, 5, 5)
    return torch.where(resized(taken, image.shape[2:], "nearest"), partner, image)
