"""One run of one lesson, in a process of its own: `python -m benchseal_runners.mnist.train LESSON`."""

import io
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click
import msgspec

from benchseal.cli import NOT_DONE
from benchseal.console import say, show
from benchseal.errors import CannotProceed
from benchseal.explaining import explain
from benchseal.format.atomic import write_atomically
from benchseal.format.records import encode, encode_line
from benchseal.protocols.mnist import pins
from benchseal.protocols.mnist.records import (
    CHECKPOINT,
    CONFIG,
    LOG,
    METRICS,
    SAMPLES,
    Budget,
    Config,
    Dataset,
    Device,
    LessonName,
)
from benchseal_runners.mnist import data
from benchseal_runners.mnist.sources import source_sha256
from benchseal_runners.training.device import chosen_device
from benchseal_runners.training.faults import gpu_full

COULD_NOT_TRAIN = NOT_DONE
"""The exit code for a fault that is not the lesson's."""
PREDICTIONS = "predictions.txt"
PEAK_MEMORY = "peak-cuda-bytes.txt"


def changed_budget(lesson: LessonName, overrides: dict[str, int | float]) -> Budget:
    """A lesson without noise levels or samples stays without."""
    own = msgspec.structs.asdict(pins.LESSONS[lesson].budget)
    usable = {name: value for name, value in overrides.items() if own[name] or name.startswith("max_")}
    try:
        return msgspec.convert(own | usable, Budget)
    except msgspec.ValidationError as error:
        raise CannotProceed(f"That is no budget: {error}.") from None


def run_lesson(
    name: LessonName, dataset: Dataset, seed: int, device: Device, budget: Budget, out: Path
) -> None:
    if out.exists() and any(out.iterdir()):
        raise CannotProceed(
            f"{out} is not empty, and results are never overwritten.", "Choose another --out."
        )
    files = data.read_files(dataset)

    import torch
    from safetensors.torch import save

    from benchseal_runners.mnist import loop
    from benchseal_runners.mnist.lessons.lesson import Generative

    loop.make_deterministic()
    where = loop.open_device(device)
    gpu = torch.cuda.get_device_name() if device == "cuda" else None
    config = Config(
        lesson=name,
        seed=seed,
        dataset=dataset,
        data_sha256=data.hashes(files),
        source_sha256=source_sha256(name),
        budget=budget,
        device=device,
        gpu=gpu,
        threads=torch.get_num_threads(),
        instruction_set=torch.backends.cpu.get_cpu_capability(),
        torch=str(torch.__version__),
        precision=loop.measured_precision(where),
    )
    write_atomically(out / CONFIG, encode(config))

    def log(line: str) -> None:
        show(line)
        with (out / LOG).open("a", encoding="utf-8") as file:
            print(line, file=file)

    digits = "MNIST" if dataset == "mnist" else "generated digits"
    log(f"{name}, seed {seed}, on {digits}, with {gpu or f'the CPU only ({config.instruction_set})'}")
    lesson = loop.new_lesson(name, budget, seed, where)
    lines = b""
    for epoch, found in loop.train(lesson, *loop.split(name, *loop.load_digits(files, where))):
        write_atomically(out / METRICS, lines := lines + encode_line(epoch))
        shown = (f"{key} {'not finite' if at is None else f'{at:.4f}'}" for key, at in epoch.metrics.items())
        log(f"epoch {epoch.epoch} of {budget.epochs}, {epoch.steps} steps: {', '.join(shown)}")
        if found.scores is not None and epoch.epoch == budget.epochs:
            write_atomically(out / PREDICTIONS, "".join(map(str, found.scores.argmax(1).tolist())).encode())

    tensors = {key: tensor.cpu().contiguous() for key, tensor in lesson.state_dict().items()}
    write_atomically(out / CHECKPOINT, save(tensors))
    if isinstance(lesson, Generative):
        loop.sample_grid(lesson).save(picture := io.BytesIO(), "PNG")
        write_atomically(out / SAMPLES, picture.getvalue())
    if device == "cuda":
        write_atomically(out / PEAK_MEMORY, b"%d" % torch.cuda.max_memory_allocated())


def option(field: str) -> str:
    return f"--{field.replace('_', '-')}"


def _budget_options(command: Callable[..., None]) -> Callable[..., None]:
    for field in reversed(Budget.__struct_fields__):
        kind = float if field == "learning_rate" else int
        command = click.option(option(field), type=kind, help="Changes the protocol's budget.")(command)
    return command


@click.command()
@click.argument("lesson", type=click.Choice(list(pins.LESSONS)))
@click.option("--dataset", type=click.Choice(get_args(Dataset)), default="mnist", show_default=True)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=pins.SEEDS[0], show_default=True)
@click.option("--device", type=click.Choice(["auto", *get_args(Device)]), default="auto", show_default=True)
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="A new folder.")
@_budget_options
def main(lesson: LessonName, dataset: Dataset, seed: int, device: str, out: Path, **budget: Any) -> None:
    """Train one lesson with one seed. Only `benchseal run mnist` makes evidence that can be sealed."""
    try:
        overrides = {name: value for name, value in budget.items() if value is not None}
        run_lesson(lesson, dataset, seed, chosen_device(device), changed_budget(lesson, overrides), out)
    except Exception as error:
        # Another program's use of the GPU says nothing about the lesson.
        known = explain(error) or gpu_full(str(error).partition("\n")[0])
        if known is None:
            raise
        say(f"Error: {known}")
        sys.exit(COULD_NOT_TRAIN)


if __name__ == "__main__":
    main()
