"""A training run and its folder: resuming, validating, and keeping the best model."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock, Timeout

from sdhvt_rt.errors import InputError
from sdhvt_rt.export.checkpoints import Checkpoint, load_checkpoint
from sdhvt_rt.export.data.dataset import DataFiles, load_dataset
from sdhvt_rt.export.to_onnx import export_model
from sdhvt_rt.export.training.loop import Process, Trainer
from sdhvt_rt.export.training.options import TrainingOptions, weights_path
from sdhvt_rt.export.training.start import RATES, averaged_with_start, load_teacher, new_run, require_network
from sdhvt_rt.export.training.validation import Auc, tracking_auc
from sdhvt_rt.model import Model

CHECKPOINT, MODEL, LOCK = "checkpoint.safetensors", "model.onnx", ".lock"
HALFWAY = 0.5

log = logging.getLogger("sdhvt_rt")


def run_training(files: DataFiles, options: TrainingOptions, folder: Path, auc: Auc) -> None:
    """Start a run in `folder`, or resume the one that is there."""
    with Process.joined() as process, _locked(folder) if process.rank == 0 else nullcontext():
        checkpoint = _open_run(
            folder, options, options.identity() | {"data or camera options": files.digest()}
        )
        record = checkpoint.record
        progress = options.progress(record)
        if progress >= 1 and _is_assessed(record) and (folder / MODEL).exists():
            log.info("nothing was trained: %s is finished. Raise --steps or --minutes to go on", folder)
            return
        teacher = load_teacher(options.teacher, checkpoint.network) if options.teacher else None
        trainer = Trainer(load_dataset(files), checkpoint, teacher, options, process, folder / CHECKPOINT)

        stops = [1.0]
        if files.held_out and progress < HALFWAY:
            stops.insert(0, HALFWAY)
        if files.held_out and progress == 0 and "start" in record:
            stops.insert(0, 0.0)
        for stop in stops:
            trainer.train(until=stop)
            if process.rank == 0 and not (_is_assessed(record) and (folder / MODEL).exists()):
                validations = record["validations"]
                untouched = _untouched_model(checkpoint, options)
                validations.append(_keep_if_best(checkpoint, files, folder, auc, untouched))
                if options.progress(record) >= 1 and options.start and files.held_out:
                    averaged = averaged_with_start(checkpoint, options)
                    validations.append(_keep_if_best(averaged, files, folder, auc))
                trainer.save()
        if process.rank == 0:
            _summarise(record["validations"], folder / MODEL)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / LOCK).acquire(timeout=0)
    except Timeout:
        raise InputError(f"another run is training in {folder}: wait for it, or give another --out") from None
    with held:
        yield


def _open_run(folder: Path, options: TrainingOptions, identity: dict[str, Any]) -> Checkpoint:
    if (folder / CHECKPOINT).exists():
        checkpoint = load_checkpoint(folder / CHECKPOINT)
    elif (folder / MODEL).exists():
        raise InputError(f"{folder} holds a {MODEL} but no run to resume: give another --out")
    else:
        checkpoint = new_run(options)
    record = checkpoint.record
    if "identity" not in record:  # a new run, or one of format 1
        require_network(checkpoint.network, options, folder / CHECKPOINT)
        record.setdefault("rate", options.rate or RATES.get(checkpoint.network.kind))
        record["identity"] = identity
        record["validations"] = []
    if changed := [name for name, value in identity.items() if record["identity"].get(name) != value]:
        raise InputError(
            f"the run in {folder} had other {', '.join(changed)}: give another --out. "
            f"To go on from its weights, add --start {folder / CHECKPOINT}"
        )
    return checkpoint


def _is_assessed(record: dict[str, Any]) -> bool:
    """Whether the latest weights have had their chance to become the model."""
    if not record["validations"]:
        return "validation" in record  # format 1 always wrote the last weights
    return record["validations"][-1]["steps"] == record["steps"]


def _untouched_model(checkpoint: Checkpoint, options: TrainingOptions) -> Path | None:
    """The starting model, if the network is still that. Another export would have other int8 ranges."""
    if checkpoint.record["steps"] or options.crop or options.start is None:
        return None
    path = weights_path(options.start)
    return (
        path if path.suffix.lower() == ".onnx" and Model.load(path).kind == checkpoint.network.kind else None
    )


def _keep_if_best(
    checkpoint: Checkpoint, files: DataFiles, folder: Path, auc: Auc, exported: Path | None = None
) -> dict[str, Any]:
    """Make it the folder's model unless that scored higher, and return the entry for the record."""
    record = checkpoint.record
    with TemporaryDirectory(prefix=".", dir=folder) as scratch:
        candidate = Path(scratch) / MODEL
        if exported:
            shutil.copyfile(exported, candidate)
        else:
            export_model(checkpoint, candidate)
        score = None
        kept = True
        if files.held_out:
            score = round(
                tracking_auc(candidate, checkpoint.network.kind, files.held_out, files.camera, auc), 4
            )
            log.info("%s: AUC %.3f on %d held-out sequences", _stage(record), score, len(files.held_out))
            best = _last_kept(record["validations"])
            kept = best is None or score >= best["auc"] or not (folder / MODEL).exists()
        if kept:
            candidate.replace(folder / MODEL)
    return {"steps": record["steps"], "averaged": record.get("averaged", False), "auc": score, "kept": kept}


def _stage(record: dict[str, Any]) -> str:
    return f"step {record['steps']}" + (", averaged with the start" if record.get("averaged") else "")


def _last_kept(validations: list[dict[str, Any]]) -> dict[str, Any] | None:
    return next((validation for validation in reversed(validations) if validation["kept"]), None)


def _summarise(validations: list[dict[str, Any]], model: Path) -> None:
    first, best = validations[0], _last_kept(validations)
    assert best is not None
    if best["auc"] is None:
        log.info("wrote %s, not validated: that needs --val, or two sequences or more", model)
    elif best["steps"] == 0:
        log.warning(
            "training did not raise the held-out AUC of %.3f: %s has the starting weights", best["auc"], model
        )
    elif first["steps"] == 0:
        log.info(
            "wrote %s, from %s: held-out AUC %.3f, and %.3f before",
            model,
            _stage(best),
            best["auc"],
            first["auc"],
        )
    else:
        log.info("wrote %s, from %s: held-out AUC %.3f", model, _stage(best), best["auc"])
