"""Which of two like targets is which, after they have passed each other."""

from collections.abc import Mapping
from dataclasses import dataclass

from sdhvt_rt.presets.geometry import iou, shared_area
from sdhvt_rt.presets.realtime import tuning
from sdhvt_rt.presets.realtime.sighting import Sighting
from sdhvt_rt.presets.realtime.target import Target
from sdhvt_rt.result import Box

Pair = tuple[int, int]  # of slots


@dataclass
class Passage:
    """The first target against the second, as x + iy. The camera's motion cancels in it."""

    offset: complex
    velocity: complex
    steps: float = 0.0  # since the two were last apart


class Crossings:
    """While they overlap, two like objects give one peak, and its follower may leave with either.

    So they are taken to keep the relative velocity that they had before.
    """

    def __init__(self) -> None:
        self._passages: dict[Pair, Passage] = {}

    def note(self, targets: Mapping[int, Target], neighbours: set[Pair], steps: float) -> None:
        """Call it before a frame's decisions, which come `steps` after the targets' boxes."""
        for pair in {*neighbours, *self._passages}:
            passage = self._passages.pop(pair, None)
            first, second = (targets[slot] for slot in pair)
            a, b = first.motion, second.motion
            if first.in_sight and second.in_sight and not shared_area(a.box, b.box):
                if pair not in neighbours:
                    continue
                passage = Passage(_offset(a.box, b.box), complex(*a.velocity) - complex(*b.velocity))
            if passage and passage.steps < tuning.LONGEST_PASSAGE:
                passage.offset += steps * passage.velocity
                passage.steps += steps
                self._passages[pair] = passage

    def forget(self, slot: int) -> None:
        self._passages = {pair: passage for pair, passage in self._passages.items() if slot not in pair}

    def untangle(
        self,
        targets: Mapping[int, Target],
        sightings: Mapping[int, list[Sighting]],
        chosen: dict[int, Sighting],
    ) -> None:
        """Exchange the choices and the motions of two targets that are parting the wrong way round."""
        for (a, b), passage in self._passages.items():
            if a not in chosen or b not in chosen:
                continue
            first, second = chosen[a].peak.box, chosen[b].peak.box
            if iou(first, second) > tuning.PARTED_IOU:
                continue
            along = (_offset(first, second) * passage.offset.conjugate()).real
            if along > -tuning.REVERSAL * first.w * first.h:
                continue
            for_a, for_b = _as_good(sightings[a], second, chosen[a]), _as_good(sightings[b], first, chosen[b])
            if for_a and for_b:
                for_a.rival_cost = for_b.rival_cost = 0.0  # each was taken for the other's object
                chosen[a], chosen[b] = for_a, for_b
                targets[a].exchange_places(targets[b])


def _offset(a: Box, b: Box) -> complex:
    return complex(*a.centre) - complex(*b.centre)


def _as_good(sightings: list[Sighting], box: Box, chosen: Sighting) -> Sighting | None:
    """The sighting at `box`, unless the target's looks clearly prefer the chosen one."""
    for sighting in sightings:
        alike = sighting.peak.logit > chosen.peak.logit - tuning.ALIKE_MARGIN
        if alike and iou(sighting.peak.box, box) > tuning.RIVAL_IOU:
            return sighting
    return None
