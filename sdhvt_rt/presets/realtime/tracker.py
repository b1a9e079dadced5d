"""The `realtime` preset's frame: each target plans, the pipeline searches once, and each finishes."""

from contextlib import suppress
from itertools import count

import numpy as np

from sdhvt_rt.backends.device import Device
from sdhvt_rt.backends.network import MAX_TARGETS
from sdhvt_rt.errors import InputError
from sdhvt_rt.presets.clock import ONE_FRAME, Interval
from sdhvt_rt.presets.geometry import shared_area
from sdhvt_rt.presets.method import Insight
from sdhvt_rt.presets.realtime.crossings import Crossings
from sdhvt_rt.presets.realtime.mask import target_pixels
from sdhvt_rt.presets.realtime.pipeline import Found, Query, RealtimePipeline
from sdhvt_rt.presets.realtime.settings import RealtimeSettings
from sdhvt_rt.presets.realtime.sighting import Sighting, assign
from sdhvt_rt.presets.realtime.target import Target
from sdhvt_rt.presets.realtime.view import CameraWatch
from sdhvt_rt.result import Box, Result
from sdhvt_rt.sensor.frame import Frame
from sdhvt_rt.system.stopwatch import Stopwatch


class RealtimeTracker:
    capacity, searches_frame = MAX_TARGETS, True

    def __init__(self, settings: RealtimeSettings, device: Device, stopwatch: Stopwatch) -> None:
        self._settings, self._device, self._stopwatch = settings, device, stopwatch
        self._targets: dict[int, Target] = {}
        self._last_searched = 0

    def init(self, frame: Frame, box: Box) -> None:
        self._targets = {}
        self._crossings = Crossings()
        self._device.reset()
        self._pipeline = RealtimePipeline(self._device, frame)
        self.add(frame, box)

    def add(self, frame: Frame, box: Box) -> int:
        slot = next(slot for slot in count() if slot not in self._targets)
        self._pipeline.reserve(slot + 1)
        target = Target(self._settings, frame, box, self._device.model.window, self._stopwatch)
        query = target.query(box)
        self._search(frame, {slot: query})
        found = self._search(frame, {slot: query._replace(templates=(box, box))})
        target.memory.measure_bias(found.peaks[slot])
        if not self._targets:
            self._camera = CameraWatch(found.thumbnail)
        self._targets[slot] = target
        return slot

    def remove(self, slot: int) -> None:
        del self._targets[slot]
        self._crossings.forget(slot)

    def correct(self, slot: int, frame: Frame, box: Box) -> None:
        target = self._targets[slot]
        found = self._search(frame, {slot: target.query(box)})
        target.correct(frame, found, box)
        self._crossings.forget(slot)
        if len(self._targets) == 1:  # the frame may be one that `update` has not seen
            self._camera = CameraWatch(found.thumbnail)

    def lose(self, slot: int) -> None:
        self._targets[slot].lose()

    def update(self, frame: Frame, interval: Interval = ONE_FRAME) -> dict[int, Result]:
        targets = self._targets
        if not targets:
            return {}
        queries = {slot: target.plan(interval) for slot, target in targets.items()}
        found = self._search(frame, queries)
        view = self._camera.observe(found.thumbnail, interval)
        requests = {slot: target.begin(interval, view) for slot, target in targets.items()}
        neighbours = {slot: self._neighbours(slot, query.window) for slot, query in queries.items()}
        others = {slot: [targets[key].motion.expected for key in keys] for slot, keys in neighbours.items()}
        sightings = self._weigh(queries, found, others)

        repeats = {slot: query for slot, query in requests.items() if query}
        if repeats:  # only after a jump of the camera, a cut or dropped frames
            with suppress(InputError):  # NaN in those windows; it is too late to refuse the frame
                for slot, more in self._weigh(repeats, self._search(frame, repeats), others).items():
                    sightings[slot] += more

        chosen = assign(sightings)
        pairs = {(min(slot, key), max(slot, key)) for slot, keys in neighbours.items() for key in keys}
        self._crossings.note(targets, pairs, interval.steps)
        self._crossings.untangle(targets, sightings, chosen)
        results = {
            slot: target.finish(chosen.get(slot), interval, others[slot]) for slot, target in targets.items()
        }
        if not repeats:  # which would have taken the place of the windows to learn from
            for slot, target in targets.items():
                target.learn(queries[slot], found)
        return results

    def overview(self) -> np.ndarray:
        return self._pipeline.overview

    def insight(self) -> Insight:
        return self._pipeline.insight(self._last_searched)

    def target_pixels(self, slot: int, frame: Frame, box: Box) -> np.ndarray:
        return target_pixels(frame, box, self._targets[slot].memory.spectra if self._settings.drsd else None)

    def _search(self, frame: Frame, queries: dict[int, Query]) -> Found:
        found = self._pipeline.search(frame, queries)
        self._last_searched = max(queries)
        return found

    def _neighbours(self, slot: int, window: Box) -> list[int]:
        """The other targets in sight that are expected within the window."""
        return [
            key
            for key, other in self._targets.items()
            if key != slot and shared_area(other.motion.expected, window) and other.in_sight
        ]

    def _weigh(
        self, queries: dict[int, Query], found: Found, others: dict[int, list[Box]]
    ) -> dict[int, list[Sighting]]:
        return {
            slot: self._targets[slot].weigh(query, found, found.peaks[slot], others[slot])
            for slot, query in queries.items()
        }
