"""Finding the blocks in which a person met the same sequence of rewards again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from weberfit.datasets.matching_blocks import ABSENT, CodedBlocks
from weberfit.datasets.trials import Trials

LOOK_BACK = 500  # blocks; a limit keeps the search linear in the data

_FALSE_FINDS = 0.001  # their expected share at most, and their chance in a study without repeats
_PAIRS_AT_ONCE = 2**18


class Play(NamedTuple):
    """One block of a repeated sequence.

    Attributes:
        rows: Its rows of the trial table.
        positions: Each row's trial of the sequence, from 0.
        arms: The first play's name for each of its arms.
    """

    rows: np.ndarray
    positions: np.ndarray
    arms: np.ndarray


@dataclass(frozen=True)
class RepeatedSequence:
    """Rewards that one person played more than once, in one condition."""

    participant: str
    condition: str | None
    plays: list[Play]


def find_repeats(trials: Trials, by: str | None = None) -> list[RepeatedSequence]:
    """The sequences that were played again, in order of their first plays."""
    first = trials.arrays.first
    groups = trials.groups(by)
    if first.sum() == len(groups):
        return []
    numbers, coded = first.cumsum() - 1, CodedBlocks.of(trials)
    own_blocks = [numbers[group.rows[first[group.rows]]] for group in groups]
    owners = {block: group for group, own in zip(groups, own_blocks, strict=True) for block in own}
    edges = np.r_[np.flatnonzero(first), len(first)]

    def play(block: int, arms: np.ndarray) -> Play:
        rows = np.arange(edges[block], edges[block + 1])
        return Play(rows, coded.places[rows] - coded.starts[block], arms)

    # By first play: all that the plays so far tell of the sequence, and those plays.
    known: dict[int, np.ndarray] = {}
    plays: dict[int, list[Play]] = {}
    originals: dict[int, int] = {}
    for later, earlier in _links(coded, own_blocks):
        original, cells = originals.get(earlier, earlier), coded.block(later)
        so_far = known.get(original, coded.block(original))
        if found := coded.match(later, original, so_far):
            originals[later], known[original] = original, _merged(so_far, cells, found.arms)
            plays.setdefault(original, [play(original, np.arange(trials.arms))])
            plays[original].append(play(later, found.arms))
    return [RepeatedSequence(*owners[block][:2], plays[block]) for block in sorted(plays)]


def source_cells(sequences: Sequence[RepeatedSequence], rows: int, arms: int) -> np.ndarray:
    """(rows, arms): a number for each reward, which is the same wherever it is played again."""
    sources = np.arange(rows * arms).reshape(rows, arms)
    for sequence in sequences:
        length = max(play.positions[-1] for play in sequence.plays) + 1
        earliest = np.empty((length, arms), int)
        for play in reversed(sequence.plays):
            earliest[np.ix_(play.positions, play.arms)] = sources[play.rows]
        for play in sequence.plays:
            sources[play.rows] = earliest[np.ix_(play.positions, play.arms)]
    return sources


def _links(coded: CodedBlocks, own_blocks: list[np.ndarray]) -> list[tuple[int, int]]:
    """Each block that repeats an earlier one, with that one.

    The odds against chance, over the number of earlier blocks, are an e-value. Benjamini and
    Hochberg's procedure on those (e-BH) asks less of each one the more repeats a study has.
    """
    least, links, evidence = -np.log(_FALSE_FINDS), {}, {}
    for later, earlier, tried in _pairs(own_blocks):
        bounds = coded.most_evidence(later, earlier) - np.log(tried)
        hopeful = np.flatnonzero(bounds >= least)
        for pair in hopeful[np.lexsort((-bounds[hopeful], later[hopeful]))]:
            block = int(later[pair])
            if block not in links and (found := coded.match(block, earlier[pair])):
                links[block] = int(earlier[pair])
                evidence[block] = found.evidence - np.log(tried[pair])
    strongest = sorted(links, key=evidence.__getitem__, reverse=True)
    tested = sum(len(own) - 1 for own in own_blocks)
    needed = least + np.log(tested / np.arange(1, len(links) + 1))
    enough = np.flatnonzero([evidence[block] for block in strongest] >= needed)
    return [(block, links[block]) for block in sorted(strongest[: enough.max(initial=-1) + 1])]


def _pairs(own_blocks: list[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """In batches: blocks, earlier ones of the same group, and how many each block is tried on."""
    blocks = np.concatenate(own_blocks)
    tried = np.concatenate([np.arange(len(own)) for own in own_blocks]).clip(max=LOOK_BACK)
    batch = tried.cumsum() // _PAIRS_AT_ONCE
    for places in np.split(np.arange(len(blocks)), np.flatnonzero(np.diff(batch)) + 1):
        later = places.repeat(tried[places])
        back = tried[places].cumsum().repeat(tried[places]) - np.arange(len(later))
        yield blocks[later], blocks[later - back], tried[later]


def _merged(so_far: np.ndarray, cells: np.ndarray, arms: np.ndarray) -> np.ndarray:
    merged = np.full((max(len(so_far), len(cells)), len(arms)), ABSENT, cells.dtype)
    merged[: len(cells), arms] = cells
    merged[: len(so_far)] = np.maximum(merged[: len(so_far)], so_far)
    return merged
