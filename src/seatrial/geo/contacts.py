"""Joining the sightings of one object, in overlapping pictures or on several passes, into one contact."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy

from seatrial.geo.earth import from_geocentric, to_geocentric
from seatrial.geo.sightings import Place, Sighting

DEGREE_DIGITS = 8
"""About a millimetre."""

_CANDIDATES = 8
_SAME_PASS_FRAMES = 2
_SAME_PASS_METRES = 0.5
"""Neighbouring frames of a sonar's line share their pings, and so the error of their navigation."""
_SHARED_GROUND_METRES = 1.5
"""For a gap that was measured by shared ground: half a metre of error, and a slow current from one shot to the next."""
_REACH = 1.5
"""Up to this multiple of the usual errors, shared ground may show two sightings to be one object."""
_SIGHTINGS_TRIED = 3
_CUT_WEIGHT = 1e-3
_MIN_WEIGHT = 1e-9

_STATE = np.dtype(
    [
        ("number", "i8"),
        ("label", "i4"),
        ("point", "f8", 3),  # geocentric
        ("weight", "f8"),
        ("radius", "f8"),
        ("error", "f8"),
        ("line", "i8"),  # of the latest sighting; 0 for a picture that belongs to none
        ("picture", "i8"),
    ]
)


MeasureGap = Callable[[Sighting, Sighting], float | None]
"""The metres between two sightings, where their pictures tell that better than their positions do."""


class Thumbnail(NamedTuple):
    jpeg: bytes
    size: list[int]
    """Of the crop that it shows, in the picture's pixels."""
    outline: list[list[float]]
    """The box's corners in that crop."""


@dataclass(slots=True)
class Contact:
    number: int
    """From 1, in the order in which they were first seen."""
    sightings: list[Sighting]
    position: tuple[float, float] | None = None
    """The mean of the sightings by score. One that a picture's edge cuts counts only where all are cut."""
    thumbnail: Thumbnail | None = None

    @property
    def best(self) -> Sighting:
        return max(self.sightings, key=lambda sighting: sighting.score)

    @property
    def fullest(self) -> Place | None:
        """The place that gives its size: the best scored that shows all of it, or else the largest."""
        ranked = sorted(self.sightings, key=lambda sighting: -sighting.score)
        places = [sighting.place for sighting in ranked if sighting.place]
        whole = (place for place in places if not place.is_cut and place.length_m is not None)
        return next(whole, None) or max(places, key=lambda place: place.length_m or 0, default=None)

    def describe(self, classes: Sequence[str]) -> dict[str, Any]:
        """What every output says of it, beside its position. Where it was seen is where it scored best."""
        best = self.best
        fullest = self.fullest
        heading = {"heading_deg": fullest.heading_deg} if fullest and fullest.heading_deg is not None else {}
        return {
            "contact": self.number,
            "class": classes[best.label],
            "score": round(best.score, 4),
            "length_m": fullest.length_m if fullest else None,
            "width_m": fullest.width_m if fullest else None,
            **heading,
            "sightings": len(self.sightings),
            "image": best.image,
            **dict(zip(("xmin", "ymin", "xmax", "ymax"), best.box_xyxy, strict=True)),
            "seconds": best.seconds,
            **best.viewpoint._asdict(),
            "images": [sighting.image for sighting in self.sightings],
        }


class Chart(NamedTuple):
    classes: list[str]
    contacts: list[Contact]
    """Best scored first. Those without a position may have been left out."""
    counts_by_label: Counter[int]
    """Of all the contacts."""
    tracks: list[list[np.ndarray]]
    """For each line, flight or mosaic, the positions of each of its pictures' tracks."""

    def count_by_class(self) -> dict[str, int]:
        return {name: self.counts_by_label[label] for label, name in enumerate(self.classes)}


def _assign(rows: np.ndarray, columns: np.ndarray, costs: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` rows, its own column or -1, at the least total cost. To have none costs 1."""
    distinct, places = np.unique(columns, return_inverse=True)
    everyone = np.arange(count)
    # Each row gets a spare column, which stands for none. All costs are raised by 1, since 0 would mean no edge.
    weights = np.concatenate([costs, np.ones(count)]) + 1
    edges = (np.concatenate([rows, everyone]), np.concatenate([places, len(distinct) + everyone]))
    graph = scipy.sparse.csr_matrix((weights, edges))
    _, chosen = scipy.sparse.csgraph.min_weight_full_bipartite_matching(graph)
    return np.concatenate([distinct, np.full(count, -1)])[chosen]


class ContactList:
    """Takes one picture's sightings at a time. They are matched one to one, so no two of them join."""

    def __init__(
        self, merge_distance: float | None, keep_unplaced: bool = True, measure_gap: MeasureGap = lambda a, b: None
    ) -> None:
        """Without `keep_unplaced`, memory does not grow with the length of a video."""
        self.counts_by_label: Counter[int] = Counter()
        self._merge_distance = merge_distance
        self._keep_unplaced = keep_unplaced
        self._measure_gap = measure_gap
        self._contacts: dict[int, Contact] = {}
        self._placed = np.zeros(0, _STATE)
        self._line_numbers: dict[str | None, int] = {None: 0}
        self._pictures = 0

    def _make_states(self, sightings: list[Sighting]) -> np.ndarray:
        states = np.zeros(len(sightings), _STATE)
        positions = np.zeros((len(sightings), 2))
        for state, position, sighting in zip(states, positions, sightings, strict=True):
            place = sighting.place
            assert place
            position[:] = place.longitude, place.latitude
            state["label"] = sighting.label
            state["weight"] = max(sighting.score, _MIN_WEIGHT) * (_CUT_WEIGHT if place.is_cut else 1)
            state["radius"] = (place.length_m or 0) / 2
            state["error"] = place.error_m
            state["line"] = self._line_numbers.setdefault(sighting.viewpoint.line, len(self._line_numbers))
        states["point"] = to_geocentric(positions)
        states["picture"] = self._pictures
        return states

    def _find_limits(self, new: np.ndarray, known: np.ndarray) -> np.ndarray:
        """How far apart the centres of each pair may lie."""
        touching = new["radius"] + known["radius"]
        if self._merge_distance is None:
            # Adding all of these up would join neighbouring objects about twice as often.
            limits = np.maximum(np.hypot(new["error"], known["error"]), touching)
        else:
            limits = touching + self._merge_distance
        is_same_line = (new["line"] > 0) & (new["line"] == known["line"])
        is_same_pass = is_same_line & (new["picture"] - known["picture"] <= _SAME_PASS_FRAMES)
        return np.where(is_same_pass, touching + _SAME_PASS_METRES, limits)

    def _measure_by_pictures(self, sighting: Sighting, number: int) -> float:
        """The gap to that contact's latest sighting for which one can be had, or NaN."""
        latest = reversed(self._contacts[number].sightings[-_SIGHTINGS_TRIED:])
        gaps = (self._measure_gap(earlier, sighting) for earlier in latest)
        return next((gap for gap in gaps if gap is not None), np.nan)

    def _weigh_pairs(
        self, sightings: list[Sighting], new: np.ndarray, known: np.ndarray, distances: np.ndarray
    ) -> np.ndarray:
        """(new, candidates): each pair's distance over its limit."""
        limits = np.maximum(self._find_limits(new[:, None], known), _MIN_WEIGHT)
        gaps = np.full(limits.shape, np.nan)
        reach = np.maximum(limits, _REACH * np.hypot(new["error"][:, None], known["error"]))
        for row, candidate in np.argwhere(distances < reach).tolist():
            gaps[row, candidate] = self._measure_by_pictures(sightings[row], known["number"][row, candidate])
        slack = _SHARED_GROUND_METRES if self._merge_distance is None else self._merge_distance
        gap_limits = np.maximum(new["radius"][:, None] + known["radius"] + slack, _MIN_WEIGHT)
        return np.where(np.isnan(gaps), distances / limits, gaps / gap_limits)

    def _match(self, sightings: list[Sighting], new: np.ndarray) -> np.ndarray:
        """For each sighting and its state, all of one class, its row among the placed contacts or -1."""
        placed = self._placed
        rows = np.flatnonzero(placed["label"] == new["label"][0])
        if len(rows):
            widest = _SAME_PASS_METRES + (self._merge_distance or 0)
            widest += sum((_REACH * states["error"] + states["radius"]).max() for states in (new, placed))
            points = placed["point"][rows]
            is_near = (points >= new["point"].min(0) - widest) & (points <= new["point"].max(0) + widest)
            rows = rows[is_near.all(1)]
        if not len(rows):
            return np.full(len(new), -1)
        ranks = range(1, min(_CANDIDATES, len(rows)) + 1)
        distances, nearest = scipy.spatial.KDTree(placed["point"][rows]).query(new["point"], ranks)
        shares = self._weigh_pairs(sightings, new, placed[rows[nearest]], distances)
        new_rows, candidates = np.nonzero(shares < 1)
        # With squared distances, an offset that all of a picture's sightings share does not change who pairs up.
        costs = shares[new_rows, candidates] ** 2
        return _assign(new_rows, rows[nearest[new_rows, candidates]], costs, len(new))

    def _join(self, rows: np.ndarray, new: np.ndarray) -> None:
        known = self._placed[rows]
        known["weight"] += new["weight"]
        share = new["weight"] / known["weight"]
        known["point"] += share[:, None] * (new["point"] - known["point"])
        known["error"] += share * (new["error"] - known["error"])
        known["radius"] = np.maximum(known["radius"], new["radius"])
        known["line"] = new["line"]
        known["picture"] = new["picture"]
        self._placed[rows] = known

    def _start_contact(self, sighting: Sighting) -> Contact:
        self.counts_by_label[sighting.label] += 1
        contact = Contact(self.counts_by_label.total(), [])
        if sighting.place or self._keep_unplaced:
            self._contacts[contact.number] = contact
        return contact

    def _place(self, sightings: list[Sighting]) -> list[Contact]:
        new = self._make_states(sightings)
        rows = np.full(len(new), -1)
        for label in np.unique(new["label"]):
            of_class = np.flatnonzero(new["label"] == label)
            rows[of_class] = self._match([sightings[row] for row in of_class], new[of_class])
        is_known = rows >= 0
        self._join(rows[is_known], new[is_known])
        new["number"][is_known] = self._placed["number"][rows[is_known]]
        new["number"][~is_known] = [self._start_contact(sightings[row]).number for row in np.flatnonzero(~is_known)]
        self._placed = np.concatenate([self._placed, new[~is_known]])
        return [self._contacts[number] for number in new["number"].tolist()]

    def add_picture(self, sightings: list[Sighting]) -> list[Contact]:
        """Returns the contact of each. One without a position is a contact of its own."""
        self._pictures += 1
        with_place = [sighting for sighting in sightings if sighting.place]
        placed = iter(self._place(with_place) if with_place else [])
        contacts = [next(placed) if sighting.place else self._start_contact(sighting) for sighting in sightings]
        for contact, sighting in zip(contacts, sightings, strict=True):
            contact.sightings.append(sighting)
        return contacts

    def finish(self) -> list[Contact]:
        """All of them, with their positions, best scored first."""
        if len(self._placed):
            positions = from_geocentric(self._placed["point"]).round(DEGREE_DIGITS).tolist()
            for number, (longitude, latitude) in zip(self._placed["number"].tolist(), positions, strict=True):
                self._contacts[number].position = (longitude, latitude)
        return sorted(self._contacts.values(), key=lambda contact: -contact.best.score)
