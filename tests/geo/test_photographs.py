import cv2
import numpy as np
import pytest
from bright_spots import paint
from making import ground, picture
from surveying import HARBOUR, chart, measure_misses, photograph, to_position

from seatrial.geo.drone_tags import read_shot
from seatrial.geo.photographs import PhotoLocator
from seatrial.options.geo import ContactOptions

SIZE = (512, 384)
FOCAL = 24 / np.hypot(36, 24) * np.hypot(*SIZE)


def spot(x, y):
    return paint(*SIZE, [(x - 5, y - 5, 10, 10)])


def locate(path, point_xy, **options):
    return PhotoLocator(read_shot(path, ContactOptions(**options)), "").cast_rays(np.array([point_xy], float))[0]


@pytest.mark.parametrize(
    ("angles", "pixel", "east_north"),
    [
        ({}, (256 + FOCAL / 2, 192), (25, 0)),
        ({}, (256, 192 - FOCAL / 2), (0, 25)),
        ({"GimbalYawDegree": 90}, (256, 192 - FOCAL / 2), (25, 0)),
        ({"GimbalYawDegree": 180, "GimbalRollDegree": 180}, (256, 192 - FOCAL / 2), (0, 25)),
        ({"GimbalYawDegree": -90, "GimbalPitchDegree": -45}, (256, 192), (-50, 0)),
        ({"GimbalPitchDegree": -45}, (256, 192 + FOCAL / 3), (0, 25)),
        ({"GimbalPitchDegree": -45, "GimbalRollDegree": 90}, (256 + FOCAL / 3, 192), (0, 25)),
    ],
)
def test_a_ray_meets_the_water_where_trigonometry_says(tmp_path, angles, pixel, east_north):
    path = photograph(tmp_path / "a.jpg", spot(9, 9), **angles)
    assert locate(path, pixel) == pytest.approx(east_north, abs=1e-6)


def test_the_factorys_calibration_undoes_a_wide_lens_even_in_a_shrunk_copy(tmp_path):
    distortion = [-0.267, 0.112, 0.0009, 0.0001, -0.033]
    dewarp = f"2018-09-07;3420,3410,-40,20,{','.join(map(str, distortion))}"
    path = photograph(tmp_path / "a.jpg", spot(9, 9), DewarpData=dewarp, DewarpFlag=0, CalibratedOpticalCenterX=2560)
    camera = np.array([[342, 0, 252], [0, 341, 194], [0, 0, 1.0]])
    pixel = cv2.projectPoints(np.array([[42, 30, 50.0]]), np.zeros(3), np.zeros(3), camera, np.array(distortion))[0]
    assert locate(path, pixel.ravel()) == pytest.approx((42, -30), abs=0.02)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_changes_no_position(model, tmp_path, orientation):
    path = photograph(tmp_path / "a.jpg", spot(400, 100), exif={"Orientation": orientation})
    expected = to_position(HARBOUR, 144 * 50 / FOCAL, 92 * 50 / FOCAL)
    assert measure_misses(chart(model, path, tmp_path)[1], [expected]) < 0.1


def test_the_assumed_height_is_said_and_can_be_stated(model, tmp_path):
    path = photograph(tmp_path / "a.jpg", spot(256, 192), position=(179.99999, -33))
    result, [feature] = chart(model, path, tmp_path)
    assert any("50.0 m above the water" in text for text in result.notes)
    assert feature["properties"]["length_m"] == pytest.approx(500 / FOCAL, abs=0.01)
    assert measure_misses([feature], [(179.99999, -33)]) < 0.01
    _, [feature] = chart(model, path, tmp_path, takeoff_height=25, fov=90)
    assert feature["properties"]["height_m"] == 75
    assert feature["properties"]["length_m"] == pytest.approx(750 / 256, abs=0.01)


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"position": None}, "no GPS fix"),
        ({"position": (0, 0)}, "no GPS fix"),
        ({"without": ["GimbalYawDegree"]}, "gimbal's angles"),
        ({"GimbalPitchDegree": 0}, "gimbal's angles"),
        ({"without": ["RelativeAltitude"]}, "their height"),
        ({"RelativeAltitude": -3}, "below the take-off point"),
        ({"exif": {"FocalLengthIn35mmFilm": 0}}, "focal length"),
        ({"exif": {"DigitalZoomRatio": 2}}, "digital zoom"),
        ({"exif": {"ExifImageWidth": 4000, "ExifImageHeight": 2250}}, "cropped"),
        ({"exif": {"Software": "Microsoft Windows Photo Viewer 10.0"}}, "may have been turned"),
        ({"GimbalPitchDegree": -2}, "near the horizon"),
    ],
)
def test_a_photograph_that_lacks_anything_gets_no_position(model, tmp_path, tags, cause):
    result, [feature] = chart(model, photograph(tmp_path / "a.jpg", spot(256, 192), **tags), tmp_path)
    assert feature["geometry"] is None
    assert any(cause in text for text in result.notes)


@pytest.mark.parametrize("turned", [(), (1,), (1, 2), (0, 1, 2)])
def test_one_object_in_overlapping_photographs_is_one_contact_even_if_some_were_turned(model, tmp_path, turned):
    world = cv2.resize(ground(1, 130, 150) // 2, (512, 600), interpolation=cv2.INTER_CUBIC)
    world[295:305, 395:405] = 255
    metres = 50 / FOCAL
    for number, top in enumerate((0, 100, 200)):
        view = np.rot90(world[top : top + 384], 2 if number in turned else 0)
        photograph(tmp_path / f"flight/{number}.jpg", view, to_position(HARBOUR, 0, -top * metres))
    picture(tmp_path / "flight/plain.png", spot(50, 50))
    result, features = chart(model, tmp_path / "flight", tmp_path)
    assert sorted(feature["properties"]["sightings"] for feature in features) == [1, 3]
    assert measure_misses(features, [to_position(HARBOUR, 144 * metres, -108 * metres)]) < 0.2
    assert any("upside down" in text for text in result.notes) == bool(turned)


def fly_over(folder, spots_x, gps_error=0, plain=False):
    """Two photographs that overlap. Each shows one object, so many pixels of 14 cm from the left."""
    for number, (top, x) in enumerate(zip((0, 100), spots_x, strict=True)):
        world = cv2.resize(ground(1, 130, 150) // 2, (512, 600), interpolation=cv2.INTER_CUBIC) * (not plain)
        world[295:305, x - 5 : x + 5] = 255
        position = to_position(HARBOUR, number * gps_error, -top * 50 / FOCAL)
        photograph(folder / f"{number}.jpg", world[top : top + 384], position)
    return folder


@pytest.mark.parametrize(
    ("flight", "contacts"),
    [
        ({"spots_x": (400, 426)}, 2),
        ({"spots_x": (400, 426), "gps_error": -3}, 2),
        ({"spots_x": (400, 400), "gps_error": 7}, 1),
        ({"spots_x": (400, 416)}, 1),
        ({"spots_x": (400, 426), "plain": True}, 1),
        ({"spots_x": (400, 400), "gps_error": 7, "plain": True}, 2),
    ],
)
def test_shared_ground_tells_neighbours_apart_where_the_gps_cannot(model, tmp_path, flight, contacts):
    assert len(chart(model, fly_over(tmp_path / "flight", **flight), tmp_path)[1]) == contacts


def test_a_stated_merge_distance_allows_for_drift_over_shared_ground(model, tmp_path):
    flight = fly_over(tmp_path / "flight", spots_x=(400, 426))
    assert len(chart(model, flight, tmp_path, merge_distance=3)[1]) == 1
