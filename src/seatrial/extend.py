"""What a file of your own models and changes imports. docs/extending.md has an example of each."""

from seatrial.models.changes.change import Change
from seatrial.models.detector import Candidates, Detector, Targets
from seatrial.models.yolo.blocks import Conv
from seatrial.models.yolo.plan import Layer, Plan

__all__ = ["Candidates", "Change", "Conv", "Detector", "Layer", "Plan", "Targets"]
