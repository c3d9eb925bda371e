import csv
import shutil
import zipfile

import numpy as np
import pytest
from making import coco, digest, picture, results, write, yolo

import seatrial
from seatrial import InputError
from seatrial.data import dataset
from seatrial.data.formats import archive
from seatrial.data.formats.mot import read_tracks

# Two images of 100 x 100 px. `a` has a boat and a buoy. The predictions find the boat, and a false one in `b`.
BOAT, BUOY = "0 0.25 0.3 0.3 0.2", "1 0.8 0.8 0.1 0.1"
CSV = "filename,class,xmin,ymin,xmax,ymax\na.png,boat,10,20,40,40\na.png,buoy,75,75,85,85\nb.png,,,,,\n"


def voc(path, *objects, size=100):
    tags = ("name", "xmin", "ymin", "xmax", "ymax")
    body = "".join(
        "<object><name>{}</name><bndbox>{}</bndbox>{}</object>\n".format(
            one[0],
            "".join(f"<{tag}>{value}</{tag}>" for tag, value in zip(tags[1:], one[1:5], strict=True)),
            "".join(one[5:]),
        )
        for one in objects
    )
    return write(path, f"<annotation><size><width>{size}</width><height>{size}</height></size>\n{body}</annotation>")


def yolo_truth(folder):
    return yolo(folder, {"images/a.png": f"{BOAT}\n{BUOY}", "images/b.png": ""}, ["boat", "buoy"])


def coco_truth(folder):
    truth = coco([("a", 0, [10, 20, 30, 20]), ("a", 1, [75, 75, 10, 10])], "ab", {0: "boat", 1: "buoy"})
    for image in truth["images"]:
        image.update(width=100, height=100)
    return write(folder / "t.json", truth)


def voc_truth(folder):
    voc(folder / "Annotations/a.xml", ("boat", 10, "20.0", 40, 40), ("buoy", 75, 75, 85, 85))
    return voc(folder / "Annotations/b.xml").parents[1]


def csv_truth(folder):
    picture(folder / "a.png")
    picture(folder / "b.png")
    return write(folder / "t.csv", CSV)


def dota_truth(folder):
    picture(folder / "images/a.png")
    picture(folder / "images/b.png")
    write(folder / "labelTxt/a.txt", "10 20 40 20 40 40 10 40 boat 0\n75 75 85 75 85 85 75 85 buoy 0")
    return write(folder / "labelTxt/b.txt", "").parent


def darknet_truth(folder):
    yolo(folder / "data/obj", {"a.png": f"{BOAT}\n{BUOY}", "b.png": ""})
    write(folder / "data/obj.names", "boat\nbuoy\n")
    write(folder / "data/test.txt", "data/obj/a.png\ndata/obj/b.png\n")
    return write(
        folder / "data/obj.data", "classes = 2\nvalid = data/test.txt\nnames = data/obj.names\nbackup = backup/"
    )


def roboflow_truth(folder):
    yolo(folder / "export", {"valid/images/a.png": f"{BOAT}\n{BUOY}", "valid/images/b.png": ""})
    write(folder / "export/data.yaml", "val: ../valid/images\nnc: 2\nnames: ['boat', 'buoy']")
    return shutil.make_archive(folder / "export", "zip", folder, "export")


def yolo_found(folder):
    write(folder / "a.txt", f"{BOAT} 0.8")
    write(folder / "b.txt", "0 0.5 0.5 0.2 0.2 0.99")
    return write(folder / "classes.txt", "boat\nbuoy").parent


def coco_found(folder):
    return write(
        folder / "p.json", results(("a", "boat", [10, 20, 30, 20], 0.8), ("b", "Boat", [40, 40, 20, 20], 0.99))
    )


def whole_coco_found(folder):
    found = coco(
        [(7, 5, [10, 20, 30, 20], {"score": 0.8}), (8, 5, [40, 40, 20, 20], {"score": 0.99})], (7, 8), {5: "boat"}
    )
    found["images"] = [{"id": 7, "file_name": "x/a.jpg"}, {"id": 8, "file_name": "x/b.jpg"}]
    return write(folder / "p.json", found)


def voc_found(folder):
    voc(folder / "a.xml", ("boat", 10, 20, 40, 40, "<confidence>0.8</confidence>"))
    return voc(folder / "b.xml", ("boat", 40, 40, 60, 60, "<score>0.99</score>")).parent


def csv_found(folder):
    return write(
        folder / "p.csv", "image,label,x,y,w,h,conf\nC:\\x\\a.jpg,boat,10,20,30,20,0.8\nb,boat,40,40,20,20,0.99"
    )


def by_class_found(folder):
    return write(folder / "comp4_det_test_boat.txt", "a 0.8 10 20 40 40\nb 0.99 40 40 60 60").parent


@pytest.mark.parametrize("found", [yolo_found, coco_found, whole_coco_found, voc_found, csv_found, by_class_found])
@pytest.mark.parametrize(
    "truth", [yolo_truth, coco_truth, voc_truth, csv_truth, dota_truth, darknet_truth, roboflow_truth]
)
def test_any_truth_against_any_predictions(tmp_path, truth, found):
    paths = truth(tmp_path / "truth"), found(tmp_path / "found")
    before, score = digest(tmp_path), seatrial.score(*paths)
    assert (score.classes["boat"].map, score.classes["buoy"].map, score.images, score.precision) == (0.5, 0, 2, 0.5)
    assert digest(tmp_path) == before


@pytest.mark.parametrize("to", ["out.json", "out.csv", "out"])
@pytest.mark.parametrize("truth", [yolo_truth, coco_truth, voc_truth, dota_truth, roboflow_truth])
def test_converting_changes_no_score(tmp_path, truth, to):
    paths = truth(tmp_path / "truth"), coco_found(tmp_path / "found")
    seatrial.convert(paths[0], tmp_path / "t" / to)
    seatrial.convert(paths[0], tmp_path / "p" / to, predictions=paths[1])
    again = seatrial.score(tmp_path / "t" / to, tmp_path / "p" / to, image_size=(100, 100))
    assert again.classes == seatrial.score(*paths).classes
    with pytest.raises(InputError, match="exists already"):
        seatrial.convert(paths[0], tmp_path / "t" / to)


def test_names_stay_text_in_a_spreadsheet_and_files_stay_in_their_folder(tmp_path):
    truth = coco([("../../up", 1, [1, 1, 5, 5])], ["../../up"], {1: "=HYPERLINK(1)"})
    seatrial.convert(write(tmp_path / "t.json", truth), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open() as file:
        assert next(csv.DictReader(file))["class"] == "'=HYPERLINK(1)"
    assert seatrial.load(tmp_path / "t.csv").classes.names == ("=HYPERLINK(1)",)
    seatrial.convert(tmp_path / "t.json", tmp_path / "a/b/out")
    assert list(tmp_path.rglob("up.txt")) == [tmp_path / "a/b/out/labels/up.txt"]


@pytest.mark.parametrize(
    "text",
    [
        "image,class,xmin,ymin,xmax,ymax\na.jpg,boat,1000,20.5,1030,40",
        "\ufeffSurvey 7\r\n\r\n Image Name ;Label;X min (px);Y_Min;xMax;ymax;\r\n"
        "a.jpg;boat;1.000;20,5;1030;40;\r\n;;;;;\r\n",
        'sep=,\nfile,name,left,top,width,height\n"a.jpg","boat","1,000","20.5","30","19.5"',
        "filename\twidth\theight\tclass\txmin\tymin\txmax\tymax\na.jpg\t2000\t100\tboat\t1000\t20.5\t1030\t40",
        "image,class,x_center,y_center,w,h,image_width,image_height\na.jpg,boat,0.5075,0.3025,0.015,0.195,2000,100",
        "a.jpg,1000,20.5,1030,40,boat",
    ],
)
def test_one_table_however_it_is_saved(tmp_path, text):
    truth = seatrial.load(write(tmp_path / "t.csv", text))
    assert (truth.images.path.tolist(), truth.classes.names) == (["a.jpg"], ("boat",))
    np.testing.assert_allclose(truth.boxes.xywh, [[1000, 20.5, 30, 19.5]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("what,is,this\n1,2,3", r"t\.csv:1: no header"),
        ("image;class;x;y;w;h\na;boat;1,234;5;5;5", r"t\.csv:2: .*decimal comma or a thousands"),
        ("image,class,x,y,w,h\na,boat,1,2,3,4\na,boat,1,2,x,4", r"t\.csv:3: 'x' is not a number"),
        ("image,class,xmin,ymin,xmax,ymax\na,boat,9,9,3,4", r"t\.csv:2: .*negative"),
    ],
)
def test_bad_tables(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        seatrial.load(write(tmp_path / "t.csv", text))


def test_voc_half_pixels_and_bad_numbers(tmp_path):
    assert seatrial.load(voc(tmp_path / "a.xml", ("boat", "12.0", 1, 30.5, 9))).boxes.xywh.tolist() == [
        [12, 1, 18.5, 8]
    ]
    with pytest.raises(InputError, match=r"a\.xml:2: 'twelve' is not a number"):
        seatrial.load(voc(tmp_path / "a.xml", ("boat", "twelve", 1, 30, 9)))


@pytest.mark.parametrize("times_found", [0, 1, 2])
def test_a_difficult_box_is_neither_a_miss_nor_a_false_alarm(tmp_path, times_found):
    truth = voc(tmp_path / "a.xml", ("boat", 0, 0, 9, 9, "<difficult>1</difficult>"), ("boat", 50, 50, 70, 70))
    found = results(*[("a", "boat", [0, 0, 9, 9], 0.9)] * times_found, ("a", "boat", [50, 50, 20, 20], 0.5))
    score = seatrial.score(truth, write(tmp_path / "p.json", found))
    assert (score.map, score.precision, score.recall) == (1, 1, 1)


def test_classes_that_are_only_named(tmp_path):
    truth = voc_truth(tmp_path / "truth")
    numbered = write(tmp_path / "n.json", results(("a", 1, [10, 20, 30, 20], 0.8)))
    with pytest.raises(InputError, match="--names"):
        seatrial.score(truth, numbered)
    assert seatrial.score(truth, numbered, names=["buoy", "boat", "wreck"]).classes["boat"].map == 1
    found = results(("a", "boat", [10, 20, 30, 20], 0.8), ("a", "wreck", [10, 20, 30, 20], 0.8))
    assert seatrial.score(truth, write(tmp_path / "p.json", found)).classes["wreck"].false_positives == 1
    with pytest.raises(InputError, match="class 'wreck' is not in"):
        seatrial.score(truth, write(tmp_path / "p.json", found[1:]))


@pytest.mark.parametrize("line", ["0 0.9 0.5 0.5 0.2 0.1", "0 0.5 0.5 0.2 0.1 0.9"])
def test_the_confidence_second_or_last(tmp_path, line):
    truth = yolo(tmp_path / "t", {"a.png": "0 0.5 0.5 0.2 0.1"})
    found = write(tmp_path / "p/a.txt", f"{line}\n{line.replace('0.5', '0.1').replace('0.9', '0.8')}").parent
    score = seatrial.score(truth, found)
    assert score.map == 1
    assert "confidence is read as" in score.notes[0]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0 0.5 0.5 0.2 0.1", r"a\.txt:1: .*save_conf"),
        ("0 0.5 0.5 0.4 0.3 0.2", "--confidence-column"),
        ("0 0.5 0.5 0.2 0.1 nan", r"a\.txt:1: 'nan'"),
    ],
)
def test_yolo_predictions_that_cannot_be_read(tmp_path, line, message):
    with pytest.raises(InputError, match=message):
        seatrial.load_predictions(write(tmp_path / "p/a.txt", line).parent)


def test_a_zip_stays_in_its_folder_and_within_its_limit(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as file:
        file.writestr("../outside.txt", "0" * 2000)
    with pytest.raises(InputError, match="outside the zip"):
        seatrial.load(tmp_path / "a.zip")
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="past the limits"):
        seatrial.load(tmp_path / "a.zip")
    with pytest.raises(InputError, match="cannot unpack"):
        seatrial.load(write(tmp_path / "b.zip", "not a zip"))


def test_xml_and_yaml_do_not_expand(tmp_path):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    secret = write(tmp_path / "secret", "boat")
    for name in ("&e12;", "&file;"):
        text = voc(tmp_path / "a.xml", (name, 1, 1, 2, 2)).read_text()
        doctype = f'<!DOCTYPE annotation [<!ENTITY e0 "x">{entities}<!ENTITY file SYSTEM "{secret.as_uri()}">]>'
        with pytest.raises(InputError, match=r"a\.xml:\d"):
            seatrial.load(write(tmp_path / "a.xml", doctype + text))
    aliases = "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(12))
    with pytest.raises(InputError, match="`train`"):
        seatrial.load(write(tmp_path / "data.yaml", f"a0: &a0 x\n{aliases}train: *a12"))


def test_limits_on_size_and_boxes(tmp_path, monkeypatch):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(5 << 30)
    with pytest.raises(InputError, match="past the limit of 4,096 MB"):
        seatrial.load(tmp_path / "huge.json")
    monkeypatch.setattr(dataset, "MAX_BOXES", 2)
    with pytest.raises(InputError, match="boxes are past the limit"):
        seatrial.load(write(tmp_path / "t.csv", CSV))


def test_one_class_spelled_in_several_ways_is_one_class(tmp_path):
    names = ["bou\u00e9e", "boue\u0301e", "BOU\u00c9E", "bou\u00e9e."]
    rows = "".join(f"{n}.jpg,{name},10,10,30,30\n" for n, name in enumerate(names))
    dataset = seatrial.load(write(tmp_path / "t.csv", f"```csv\nimage,class,xmin,ymin,xmax,ymax\n{rows}```\n"))
    assert (dataset.classes.names, len(dataset.images)) == ((names[0],), 4)


@pytest.mark.parametrize("row", ['1,1,"1,012.5",20,30,40', "1;1;1.012,5;20;30;40;;", "sep=;\n1;1;1 012,5;20;30;40"])
def test_a_spreadsheets_cell_is_one_field(tmp_path, row):
    assert read_tracks(write(tmp_path / "t.txt", row)).xywh.tolist() == [[1012.5, 20, 30, 40]]
    with pytest.raises(InputError, match=r"t\.txt:1: '' is not a number"):
        read_tracks(write(tmp_path / "t.txt", "1,1,,20,30,40,1"))
