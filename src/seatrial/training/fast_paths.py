"""Compiling and CUDA graphs. Each is used only once it has agreed with the plain step, and dropped if it has not."""

import os
import shutil
import sysconfig
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

import torch

from seatrial.messages import InputError, note, option
from seatrial.options.machine import MachineOptions
from seatrial.training.cuda_graph import capture_graph
from seatrial.training.memory import is_out_of_memory
from seatrial.training.runtime import keep_random_state
from seatrial.training.trial import DisagreementError, Reference, Trial, Work

_PIXELS_THAT_REPAY_COMPILING = 100_000 * 640**2
_OLDEST_GENERATION_FOR_TRITON = 7
_MAX_INCONCLUSIVE_TRIALS = 100
"""Each costs three steps. Fewer batches than this bring a float16 loss scale from its start down to 1."""
_MAX_DISAGREEMENTS = 3
"""Now and then rounding gives an anchor to another box, which moves many gradients. A fault shows in every batch."""


@dataclass
class FastPaths:
    """Those that may be tried. The seeds of an entry share this, so one that has failed is not tried again."""

    compile: bool = False
    capture: bool = False
    inconclusive_trials: int = 0
    """In a row."""
    disagreements: Counter[str] = field(default_factory=Counter)
    """In a row, for each path."""

    @property
    def any(self) -> bool:
        return self.compile or self.capture

    def drop_all(self) -> None:
        self.compile = False
        self.capture = False


def _find_compile_obstacle(device: torch.device) -> str | None:
    if not find_spec("triton"):
        return "Triton is not installed"
    if torch.cuda.get_device_capability(device)[0] < _OLDEST_GENERATION_FOR_TRITON:
        return "this card is too old for Triton"
    if not shutil.which(os.environ.get("CC", "gcc")):
        return "gcc is not installed"
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        return "Python's headers are not installed (python3-dev in Debian and Ubuntu)"
    return None


def choose_fast_paths(machine: MachineOptions, device: torch.device, pixels_ahead: float) -> FastPaths:
    """Both need CUDA. On a CPU, the compiled step is no faster than the one with fused norms."""
    if device.type != "cuda":
        if machine.compile:
            raise InputError(f"{option('compile', True)} is for an NVIDIA GPU. Leave it out.")
        return FastPaths()
    should_compile = pixels_ahead >= _PIXELS_THAT_REPAY_COMPILING if machine.compile is None else machine.compile
    obstacle = _find_compile_obstacle(device) if should_compile else None
    if obstacle:
        note(f"Training goes on without compiling, because {obstacle}.")
    return FastPaths(compile=should_compile and not obstacle, capture=machine.capture)


def _name_cause(error: Exception) -> str:
    cause = getattr(error, "inner_exception", error)  # the compiler wraps what went wrong
    first_line = str(cause).strip().partition("\n")[0].rstrip(".")
    return first_line if isinstance(cause, DisagreementError) else f"{type(cause).__name__}: {first_line}"


@contextmanager
def _drop_on_failure(paths: FastPaths, path: str, description: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the compiler's kinds have no common base
        if is_out_of_memory(error):
            raise  # the trainer makes room, and starts again
        paths.disagreements[path] += 1
        if isinstance(error, DisagreementError) and paths.disagreements[path] < _MAX_DISAGREEMENTS:
            return
        setattr(paths, path, False)
        cause = _name_cause(error)
        note(f"Training goes on without {description} ({cause}). {option(path, False)} spares the attempt.")
    else:
        del paths.disagreements[path]


def find_fastest(plain: Work, compiled: Work | None, trial: Trial, paths: FastPaths) -> Work | None:
    """The fastest way to do what `plain` does, or None if it will take another batch to tell."""
    if not paths.compile:
        compiled = None
    if not compiled and not paths.capture:
        return plain
    with keep_random_state(trial.device):
        reference = Reference.measure(trial, plain)
        if reference is None:
            paths.inconclusive_trials += 1
            if paths.inconclusive_trials >= _MAX_INCONCLUSIVE_TRIALS:
                paths.drop_all()
                note("Training goes on without CUDA graphs or compiling, since overflows prevent their check.")
            return None
        paths.inconclusive_trials = 0
        fastest = plain
        if compiled:
            with _drop_on_failure(paths, "compile", "compiling"):
                reference.require_agreement(compiled)
                fastest = compiled
            if paths.compile and paths.disagreements["compile"]:
                return None
        if paths.capture:
            with _drop_on_failure(paths, "capture", "CUDA graphs"):
                with trial.leaving_no_trace():
                    replay = capture_graph(fastest)
                    replay()  # so that the replay which is checked finds the graph's memory used, as all later ones do
                reference.require_agreement(replay)
                fastest = replay
            if paths.capture and paths.disagreements["capture"]:
                return None
    return fastest
