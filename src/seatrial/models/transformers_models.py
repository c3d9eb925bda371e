"""RT-DETR, and any other detector that transformers implements."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import huggingface_hub
import safetensors.torch
import torch
import transformers
from torch import Tensor, nn
from transformers.models.auto.modeling_auto import MODEL_FOR_OBJECT_DETECTION_MAPPING_NAMES

from seatrial.messages import InputError
from seatrial.models.adapting import IMAGENET, Normalise, stages_of, unpadded
from seatrial.models.detector import Candidates, Detector, Targets

Config = dict[str, Any]
"""All that is needed to build the model again without the hub: its `network`, and its input's `mean` and `std`."""

_FETCHING = ("auto_map", "implementation", "quantization", "pretrained", "id2label", "label2id")


def _inert(settings: dict[str, Any]) -> dict[str, Any]:
    """Without the keys that make transformers or timm fetch code or weights. Weights files hold such settings."""
    kept = {key: own for key, own in settings.items() if key[0] != "_" and not any(word in key for word in _FETCHING)}
    if kept.get("model_type") != "timm_backbone":
        kept.pop("backbone", None)
    if any(mark in str(kept.get(key)) for key in ("backbone", "architecture") for mark in ":/"):
        raise InputError("This model's backbone is defined by another repository, which seatrial does not follow.")
    return {key: _inert(own) if isinstance(own, dict) else own for key, own in kept.items()}


@contextmanager
def _quiet() -> Iterator[None]:
    level = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(level)


def _file(repository: str, name: str) -> Path:
    local = Path(repository) / name
    return local if local.is_file() else Path(huggingface_hub.hf_hub_download(repository, name))


def _detects(repository: str) -> bool:
    kind = json.loads(_file(repository, "config.json").read_bytes()).get("model_type")
    return kind in MODEL_FOR_OBJECT_DETECTION_MAPPING_NAMES


def hub_config(repository: str) -> Config:
    if not _detects(repository):
        raise InputError(f"hf:{repository} is not a detector that transformers knows. A backbone goes in `weights`.")
    network = transformers.AutoConfig.from_pretrained(repository, trust_remote_code=False).to_dict()
    inputs = json.loads(_file(repository, "preprocessor_config.json").read_bytes())
    mean, std = inputs.get("image_mean", IMAGENET[0]), inputs.get("image_std", IMAGENET[1])
    return {"network": _inert(network), **({"mean": mean, "std": std} if inputs.get("do_normalize", True) else {})}


def hub_state(repository: str) -> dict[str, Tensor]:
    """Of a detector, under today's names, or of a backbone."""
    if not _detects(repository):
        return safetensors.torch.load_file(_file(repository, "model.safetensors"))
    with _quiet(), torch.random.fork_rng([]):
        options: Any = {"trust_remote_code": False, "weights_only": True}
        return transformers.AutoModelForObjectDetection.from_pretrained(repository, **options).state_dict()


def rt_detr_config(size: int) -> Config:
    """RT-DETR-R50 (Zhao et al., CVPR 2024). Its queries are picked among the cells, so a small input has fewer."""
    cells = sum((size // stride) ** 2 for stride in (8, 16, 32))
    return {"network": {"model_type": "rt_detr", "freeze_backbone_batch_norms": False, "num_queries": min(300, cells)}}


class _FullPrecision(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            return super().forward(x.float())


class Transformer(Detector):
    square, nms_iou = True, None

    def __init__(self, config: Config, classes: int) -> None:
        super().__init__()
        self.classes, self.normalise = classes, Normalise(config.get("mean", [0.0]), config.get("std", [1.0]))
        with _quiet():
            settings = transformers.AutoConfig.for_model(**_inert(config["network"]) | {"num_labels": classes})
            self.net = transformers.AutoModelForObjectDetection.from_config(settings, trust_remote_code=False)
        self.net.float().requires_grad_(True)
        # Boxes come as fractions of the image, which bfloat16 would round to 1 in 256.
        for module in self.net.modules():
            if type(module) is nn.Linear and module.out_features == 4:
                module.__class__ = _FullPrecision

    @staticmethod
    def _extent(images: Tensor) -> Tensor:
        return images.new_tensor([images.shape[3], images.shape[2]])

    def loss(self, images: Tensor, targets: Targets) -> Tensor:
        labels = []
        for boxes, classes in unpadded(targets):
            first, second = (corner / self._extent(images) for corner in boxes.split(2, 1))
            labels.append({"class_labels": classes, "boxes": torch.cat([(first + second) / 2, second - first], 1)})
        try:
            return len(images) * self.net(pixel_values=self.normalise(images), labels=labels).loss
        except ValueError:  # its matching raises this on NaN
            if all(parameter.abs().max() < 1e4 for parameter in self.parameters()):
                raise
            return next(self.parameters()).sum() * torch.nan

    def propose(self, images: Tensor) -> Candidates:
        outputs = self.net(pixel_values=self.normalise(images))
        centres, sides = (part * self._extent(images) for part in outputs.pred_boxes.float().split(2, -1))
        logits = outputs.logits.float()
        scores = logits.sigmoid() if logits.shape[-1] == self.classes else logits.softmax(-1)[..., :-1]
        return Candidates(torch.cat([centres - sides / 2, centres + sides / 2], -1), scores)

    def layers(self) -> list[list[nn.Module]]:
        backbone = getattr(self.net.base_model, "backbone", None)
        return stages_of(backbone) if backbone is not None else []
