import json

import numpy as np
import pytest
from making import write

import seatrial
from seatrial.data.formats import plain_results as module


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(module, "_PIECE_BYTES", 150)


def records(rng, count):
    def number():
        value = rng.uniform(1, 10) * 10.0 ** rng.integers(-6, 5)
        return [value, float(np.float32(value)), round(value, 2), int(value)][rng.integers(4)]

    fields = [
        {"image_id": int(rng.choice([3, 7, 10**15])), "category_id": int(rng.integers(-1, 4)), "score": number()}
        | {"bbox": [-number(), number(), number(), number()]}
        for _ in range(count)
    ]
    return [{str(key): own[key] for key in rng.permutation(list(own))} for own in fields]


def columns(listed):
    return np.array([[one["image_id"], one["category_id"], one["score"], *one["bbox"]] for one in listed]).T


@pytest.mark.parametrize("style", [{}, {"indent": 2}, {"separators": (",", ":")}])
def test_every_number_is_pythons_own(style, tmp_path):
    listed = records(np.random.default_rng(0), 3000)
    np.testing.assert_array_equal(module.plain_results(json.dumps(listed, **style).encode()), columns(listed))
    read = seatrial.load_predictions(write(tmp_path / "p.json", listed))
    assert [read.images[row].id for row in read.detections.image] == [one["image_id"] for one in listed]
    assert [read.categories[row].id for row in read.detections.label] == [one["category_id"] for one in listed]


def test_after_any_damage_it_gives_up_or_reads_what_python_reads():
    rng = np.random.default_rng(1)
    whole, read = json.dumps(records(rng, 4)), 0
    for place, length, mark in zip(
        rng.integers(len(whole), size=5000),
        rng.integers(3, size=5000),
        rng.choice([*'{}[],:"-+.e1 x', ""], 5000),
        strict=True,
    ):
        text = whole[:place] + mark + whole[place + length :]
        if (table := module.plain_results(text.encode())) is not None:
            np.testing.assert_array_equal(table, columns(json.loads(text)).astype(float))
            read += 1
    assert read > 300
