"""Starting from weights that were trained before."""

from collections import Counter
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

import safetensors.torch
from torch import Tensor, nn

from seatrial.extras import require
from seatrial.messages import InputError, abbreviate, note, option
from seatrial.models.detector import Detector
from seatrial.models.hub import HUB_PREFIX, explain_download_errors
from seatrial.models.pickled import read_pickled
from seatrial.models.spec import ModelSpec, State
from seatrial.models.weights import require_finite
from seatrial.store.tensors import verify_checksum

_MIN_MATCHING_SHARE = 0.25


def _read_weights_file(file: Path) -> State:
    if file.suffix != ".safetensors":
        return read_pickled(file)
    try:
        state = safetensors.torch.load_file(file)
    except safetensors.SafetensorError as error:
        raise InputError(f"{file}: this is damaged, or is not a safetensors file ({error}).") from None
    verify_checksum(file)
    return state


def read_starting_weights(weights: str | Path, spec: ModelSpec) -> State:
    """The tensors of a file, of a hub name, or of this model's published weights."""
    if isinstance(weights, Path):
        return _read_weights_file(weights)
    if weights.startswith(HUB_PREFIX):
        require("transformers")
        from seatrial.models.transformers_models import fetch_hub_weights

        with explain_download_errors(weights):
            return fetch_hub_weights(weights.removeprefix(HUB_PREFIX))
    if weights not in spec.published_weights:
        raise InputError(
            f"seatrial has no {weights!r} weights for {spec.name}. Name a file of your own in {option('weights')}."
        )
    way_on = (
        f"Offline, copy the download's cache from a connected machine, or give {option('weights')} a file, "
        f"or start from random weights with {option('weights', 'none')}."
    )
    with explain_download_errors(f"The {weights} weights for {spec.name}", way_on):
        return spec.published_weights[weights]()


def _find_prefix(model_state: Mapping[str, Tensor], state: Mapping[str, Tensor]) -> str:
    """Where in the model the tensors belong: a backbone's names lack the start of the detector's."""
    values_by_prefix = Counter({"": 0})
    for name, tensor in model_state.items():
        word_starts = [0, *(place + 1 for place, letter in enumerate(name) if letter == ".")]
        for start in word_starts:
            if name[start:] in state and state[name[start:]].shape == tensor.shape:
                values_by_prefix[name[:start]] += tensor.numel()
    return max(values_by_prefix, key=values_by_prefix.__getitem__)


def _is_fused(model: nn.Module, state: Mapping[str, Tensor]) -> bool:
    """Whether a batch norm was folded away: its convolution then has a bias, and its own tensors are gone."""
    for block_name, block in model.named_modules():
        for (conv_name, conv), (norm_name, norm) in pairwise(block.named_children()):
            if isinstance(conv, nn.Conv2d) and conv.bias is None and isinstance(norm, nn.BatchNorm2d):
                prefix = f"{block_name}." if block_name else ""
                if f"{prefix}{conv_name}.bias" in state and f"{prefix}{norm_name}.running_mean" not in state:
                    return True
    return False


def _list_fresh_modules(model: nn.Module, loaded: set[str]) -> list[str]:
    """The outermost modules that have parameters, of which none was loaded."""
    fresh: list[str] = []
    for name, module in model.named_modules():
        if not name or (fresh and name.startswith(f"{fresh[-1]}.")):
            continue
        keys = [key for key, _ in module.named_parameters(name)]
        if keys and loaded.isdisjoint(keys):
            fresh.append(name)
    return fresh


def load_matching_weights(model: Detector, state: Mapping[str, Tensor], source: str, model_name: str) -> set[str]:
    """Copy each tensor whose name and shape fit, tell the user, and return the names of those that were filled."""
    model_state = model.state_dict()
    prefix = _find_prefix(model_state, state)
    matching = {}
    for key, tensor in state.items():
        # Names that the model lacks are passed on, because torchvision renames those of its older files.
        if prefix + key not in model_state or model_state[prefix + key].shape == tensor.shape:
            matching[prefix + key] = tensor
    if _is_fused(model, matching):
        raise InputError(
            f"{source}: these weights were saved after their batch norms had been fused into the convolutions, "
            "and cannot be trained further. Give the checkpoint from before fuse(), such as the best.pt of training."
        )
    loaded = model_state.keys() - set(model.load_state_dict(matching, strict=False).missing_keys)
    require_finite(model, source)

    model_size = sum(parameter.numel() for parameter in model.parameters())
    source_size = sum(tensor.numel() for tensor in state.values())
    loaded_size = sum(parameter.numel() for key, parameter in model.named_parameters() if key in loaded)
    if loaded_size <= _MIN_MATCHING_SHARE * min(model_size, source_size):
        raise InputError(f"{source}: only {loaded_size / model_size:.0%} of {model_name} fits. It is another model's.")

    message = f"{model_name} takes {loaded_size / model_size:.1%} of its parameters from {source}."
    fresh = _list_fresh_modules(model, loaded)
    backbone = {id(parameter) for module in model.backbone() for parameter in module.parameters()}
    if fresh and backbone == {id(parameter) for key, parameter in model.named_parameters() if key in loaded}:
        message += " All after the backbone starts afresh."
    elif fresh:
        message += f" These start afresh: {abbreviate(fresh, 6)}."
    note(message)
    return loaded


def freeze_layers(model: Detector, count: int, loaded: set[str], freeze_statistics: bool) -> None:
    """Hold what was loaded into the first layers. What was not, such as a change's module, still learns."""
    layers = model.layers()
    if count > len(layers):
        raise InputError(f"{option('freeze', count)}: this model has {len(layers)} layers that can be frozen.")
    frozen = {part for layer in layers[:count] for module in layer for part in module.modules()}
    for name, module in model.named_modules():
        if module not in frozen:
            continue
        for key, parameter in module.named_parameters(name, recurse=False):
            if key in loaded:
                parameter.requires_grad_(False)
        if freeze_statistics and isinstance(module, nn.BatchNorm2d) and f"{name}.running_mean" in loaded:
            module.eval()
    if not any(parameter.requires_grad for parameter in model.parameters()):
        raise InputError(f"{option('freeze', count)} leaves nothing to train.")
