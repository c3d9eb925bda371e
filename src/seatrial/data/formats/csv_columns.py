"""Which column of a table of boxes is which, going by the names that people and tools give them."""

import re
from typing import NamedTuple

_NAMES = {
    "image": "filename file imagename imagepath filepath imagefile path image img imgname imgpath imageid frame photo",
    "class": "classname labelname categoryname class label category name type object classid categoryid labelid cls",
    "score": "score confidence conf probability prob confidencescore",
    "left": "xmin minx x1 left bboxleft bbleft xtl",
    "top": "ymin miny y1 top bboxtop bbtop ytl",
    "right": "xmax maxx x2 right xbr",
    "bottom": "ymax maxy y2 bottom ybr",
    "x": "x bboxx boxx",
    "y": "y bboxy boxy",
    "cx": "cx xc xcenter xcentre centerx centrex",
    "cy": "cy yc ycenter ycentre centery centrey",
    "w": "bboxwidth boxwidth bbwidth bboxw boxw w width",
    "h": "bboxheight boxheight bbheight bboxh boxh h height",
    "image_width": "imagewidth imgwidth imgw width",
    "image_height": "imageheight imgheight imgh height",
    "angle": "angle theta rotation angledeg angledegrees anglerad angleradians",
    "difficult": "difficult",
    "crowd": "iscrowd crowd isgroupof",
    "split": "split set subset",
    **{f"{axis}{n}": f"{axis}{n}" for axis in "xy" for n in "1234"},
}
_LAYOUTS = {
    "corners": ("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4"),
    "xyxy": ("left", "top", "right", "bottom"),
    "cxcywh": ("cx", "cy", "w", "h"),
    "ltwh": ("left", "top", "w", "h"),
    "xywh": ("x", "y", "w", "h"),
}


class Header(NamedTuple):
    layout: str
    shape: list[int]
    """The columns of the layout's coordinates."""
    place: dict[str, int]


WITHOUT_NAMES = Header("xyxy", [1, 2, 3, 4], {"image": 0, "class": 5, "score": 6})
"""The order that keras-retinanet made common."""


def header_of(cells: list[str]) -> Header | None:
    """None unless the cells name an image and a box. Case, spacing and a unit in brackets do not matter."""
    words = [re.sub(r"[(\[].*[)\]]|[^a-z0-9]", "", cell.lower()) for cell in cells]
    found = {role: [words.index(name) for name in names.split() if name in words] for role, names in _NAMES.items()}
    place = {role: columns[0] for role, columns in found.items() if columns}
    for layout, roles in _LAYOUTS.items():
        if "image" in place and all(role in place for role in roles):
            shape = [place[role] for role in roles]
            return Header(layout, shape, {role: column for role, column in place.items() if column not in shape})
    return None
