"""Video, read and written a frame at a time through PyAV. A folder of images counts as a video too."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from seatrial.extras import require
from seatrial.files import atomic_writer, find_files
from seatrial.imaging.images import SUFFIXES, read_picture, resize, white_level
from seatrial.messages import InputError, note, option, pluralise

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".mpg", ".mpeg", ".wmv", ".flv")
FOLDER_FPS = 10.0
_CONTAINERS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska"}
# Playlists are left out: they would make FFmpeg open other files and addresses.
_READABLE = {"format_whitelist": "mov,matroska,webm,avi,mpegts,mpeg,asf,flv,h264,hevc", "protocol_whitelist": "none"}
_TIME_BASE = Fraction(1, 90_000)
_MAX_PIXEL_ASPECT = 4


class VideoFrame(NamedTuple):
    seconds: float
    """From the first frame."""
    size: tuple[int, int]
    """Width and height."""
    rgb: Callable[[], np.ndarray]
    grey: Callable[[tuple[int, int]], np.ndarray]
    """At a width and height. Both are worked out only when called."""
    pixel_aspect: Fraction = Fraction(1)
    """A pixel's width over its height. HDV, AVCHD and DV store pixels that are not square."""

    @property
    def square_size(self) -> tuple[int, int]:
        """The size at which its pixels are square. One side is stretched, so that no detail is lost."""
        width, height = self.size
        if self.pixel_aspect > 1:
            return round(width * self.pixel_aspect), height
        return width, round(height / self.pixel_aspect)


def _read_folder(folder: Path, fps: float) -> Iterator[VideoFrame]:
    from natsort import natsorted

    files = natsorted(find_files(folder, SUFFIXES), key=str)
    if not files:
        raise InputError(f"{folder}: there are no images in this folder.")
    white = white_level(files)
    for number, file in enumerate(files):
        pixels = np.asarray(read_picture(file, white))
        height, width = pixels.shape[:2]
        grey = partial(resize, cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
        yield VideoFrame(number / fps, (width, height), pixels.copy, grey)


def _wrap_frame(decoded: Any, seconds: float, pixel_aspect: Fraction) -> VideoFrame:
    """A PyAV frame, turned upright."""
    quarter_turns = round(decoded.rotation / 90) % 4
    size = (decoded.width, decoded.height)
    if quarter_turns % 2:
        size = (decoded.height, decoded.width)
        pixel_aspect = 1 / pixel_aspect

    def convert(pixel_format: str) -> np.ndarray:
        return np.ascontiguousarray(np.rot90(decoded.to_ndarray(format=pixel_format), quarter_turns))

    def convert_to_grey(size: tuple[int, int]) -> np.ndarray:
        return cv2.resize(convert("gray"), size, interpolation=cv2.INTER_AREA)

    return VideoFrame(seconds, size, partial(convert, "rgb24"), convert_to_grey, pixel_aspect)


def _read_pixel_aspect(path: Path, stream: Any) -> Fraction:
    pixel_aspect = Fraction(stream.sample_aspect_ratio or 1)
    if not 1 / _MAX_PIXEL_ASPECT <= pixel_aspect <= _MAX_PIXEL_ASPECT:
        raise InputError(
            f"{path}: its header says that pixels are {float(pixel_aspect):.3g} times as wide as high, which no "
            "camera records. Mend its aspect ratio."
        )
    return pixel_aspect


def _decode(container: Any, stream: Any, pixel_aspect: Fraction) -> Iterator[VideoFrame]:
    """A frame whose time is missing or runs backwards comes one usual interval after the one before."""
    stream.codec_context.thread_type = "AUTO"
    interval = 1 / float(stream.guessed_rate or 25)
    first_stamp = None
    seconds = -1.0
    for number, decoded in enumerate(container.decode(stream)):
        stamp = number * interval if decoded.time is None else decoded.time
        if first_stamp is None:
            first_stamp = stamp
        seconds = stamp - first_stamp if stamp - first_stamp > seconds else seconds + interval
        yield _wrap_frame(decoded, seconds, pixel_aspect)


def _read_file(path: Path) -> Iterator[VideoFrame]:
    require("video")
    import av

    frame_count = 0
    last_seconds = 0.0
    stated_seconds = 0.0
    try:
        with path.open("rb") as file, av.open(file, "r", container_options=_READABLE) as container:
            for stream in container.streams.video[:1]:
                if stream.duration and stream.time_base:
                    stated_seconds = float(stream.duration * stream.time_base)
                else:
                    stated_seconds = (container.duration or 0) / av.time_base
                for frame in _decode(container, stream, _read_pixel_aspect(path, stream)):
                    frame_count += 1
                    last_seconds = frame.seconds
                    yield frame
    except av.FFmpegError as error:
        if not frame_count:
            cause = "An MP4 file that was cut off has lost its index, and needs repair first."
            raise InputError(f"{path}: not a video that can be read ({error.strerror}). {cause}") from None
        stated_seconds = np.inf
    if not frame_count:
        raise InputError(f"{path}: there are no video frames in this file.")
    slack = max(0.5, 3 * last_seconds / frame_count)
    if stated_seconds > last_seconds + slack:
        note(
            f"{path}: the video is cut off or damaged after {last_seconds:.1f} s. Its first "
            f"{pluralise(frame_count, 'frame')} are used."
        )


def read_video(path: Path, fps: float | None = None) -> Iterator[VideoFrame]:
    """A file's frames keep their own times, however uneven. A folder's are `fps` a second, in order of number."""
    if fps is not None and (not path.is_dir() or not fps > 0):
        raise InputError(f"{option('fps')} is for a folder of frames, and is above 0. A video has its own times.")
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder.")
    frames = _read_folder(path, fps or FOLDER_FPS) if path.is_dir() else _read_file(path)
    first_size = None
    for number, frame in enumerate(frames, 1):
        first_size = first_size or frame.size
        if frame.size != first_size:
            width, height = frame.size
            raise InputError(f"{path}: frame {number} is {width}x{height}, unlike those before it.")
        yield frame


def check_video_name(path: Path) -> None:
    require("video")
    if path.suffix.lower() not in _CONTAINERS:
        raise InputError(f"{path}: a video is written as {', '.join(_CONTAINERS)}.")


@contextmanager
def video_writer(path: Path) -> Iterator[Callable[..., None]]:
    """Yield `write_frame(pixels, seconds, pixel_aspect=1)`, which writes RGB bytes as H.264."""
    import av

    def write_frame(pixels: np.ndarray, seconds: float, pixel_aspect: Fraction = Fraction(1)) -> None:
        # Colour is stored at half size, so both sides must be even.
        height, width = (side // 2 * 2 for side in pixels.shape[:2])
        if not stream.codec_context.is_open:
            stream.codec_context.width = width
            stream.codec_context.height = height
            stream.codec_context.sample_aspect_ratio = pixel_aspect
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels[:height, :width]), "rgb24")
        frame.pts = round(seconds / _TIME_BASE)
        frame.time_base = _TIME_BASE
        container.mux(stream.encode(frame))

    with atomic_writer(path) as file, av.open(file, "w", _CONTAINERS[path.suffix.lower()]) as container:
        stream: Any = container.add_stream("h264", options={"preset": "veryfast", "crf": "20"})
        stream.codec_context.time_base = _TIME_BASE
        yield write_frame
        container.mux(stream.encode())
