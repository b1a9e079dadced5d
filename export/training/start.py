"""The network and the learning rate with which a new run starts."""

from typing import Any

import torch

from sdhvt_rt.errors import InputError
from sdhvt_rt.export.checkpoints import Checkpoint, load_checkpoint
from sdhvt_rt.export.networks import NETWORKS, BoxNet, Net, build_network
from sdhvt_rt.export.networks.grow import ACCURATE_SIZES, grow_accurate, with_crop
from sdhvt_rt.export.networks.pretrained import BACKBONE, load_resnet
from sdhvt_rt.export.training.options import TrainingOptions, weights_path

FRAMING = {"crop": 112, "window": 0.875}
SIZES: dict[str, dict[str, Any]] = {"realtime": FRAMING, "accurate": FRAMING | ACCURATE_SIZES, "paper": {}}
RATES = {"realtime": 3e-3, "accurate": 2e-3, "paper": 1.5e-3}  # peaks, for a new network
GROWN_RATE = 1e-3  # for an `accurate` network that starts from a `realtime` one
FINE_TUNING_RATE = 2e-4


def new_run(options: TrainingOptions) -> Checkpoint:
    if options.preset not in (None, *NETWORKS):
        raise InputError(
            f"the preset {options.preset!r} cannot be trained: choose from {', '.join(NETWORKS)}"
        )
    torch.manual_seed(options.seed)
    record: dict = {"steps": 0, "clips": 0, "seconds": 0.0}
    if options.start is None:
        kind = options.preset or "realtime"
        network = build_network(kind, SIZES[kind] | ({"widths": options.widths} if options.widths else {}))
        if isinstance(network, BoxNet) and network.resnet:
            load_resnet(network, options.backbone or BACKBONE)
        rate = RATES[kind]
    else:
        earlier = load_checkpoint(weights_path(options.start))
        network = earlier.network
        rate = FINE_TUNING_RATE
        record["start"] = earlier.record
        if options.preset == "accurate" and isinstance(network, BoxNet) and network.kind == "realtime":
            network = grow_accurate(network, options.backbone or BACKBONE)
            rate = GROWN_RATE
        require_network(network, options, options.start)
    if options.crop:
        if not isinstance(network, BoxNet):
            raise InputError("the paper preset's crops are fixed: leave out --crop")
        network = with_crop(network, options.crop)
    return Checkpoint(network, record | {"rate": options.rate or rate})


def averaged_with_start(checkpoint: Checkpoint, options: TrainingOptions) -> Checkpoint:
    """Halfway between the starting weights and the trained ones, which forgets less (Wortsman et al.)."""
    network = new_run(options).network
    trained = checkpoint.network.state_dict()
    for name, value in network.state_dict().items():
        if value.is_floating_point():
            value.lerp_(trained[name].cpu(), 0.5)
    return Checkpoint(network, checkpoint.record | {"averaged": True}, samples=checkpoint.samples)


def require_network(network: Net, options: TrainingOptions, source: object) -> None:
    widths = tuple(network.config["widths"])
    if options.preset not in (None, network.kind) or options.widths not in (None, widths):
        raise InputError(
            f"{source} holds the {network.kind} preset's network, of widths {','.join(map(str, widths))}: "
            "leave out --preset and --widths"
        )


def load_teacher(name: str, student: Net) -> BoxNet:
    teacher = load_checkpoint(weights_path(name)).network
    if not isinstance(teacher, BoxNet) or not isinstance(student, BoxNet):
        raise InputError("only realtime and accurate networks teach and are taught: leave out --teacher")
    if (teacher.crop, teacher.stride, teacher.window) != (student.crop, student.stride, student.window):
        raise InputError(
            f"{name} takes crops of {teacher.crop} px at stride {teacher.stride}, and its student "
            f"{student.crop} px at stride {student.stride}: give a teacher of the student's sizes"
        )
    return teacher.eval()
