"""A few training steps of each lesson, so that `doctor` finds a GPU's fault before a long run does."""

import sys
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path

import msgspec

from benchseal.errors import CannotProceed
from benchseal.format.records import decode, encode_line
from benchseal.format.text import counted
from benchseal.protocols.mnist import pins
from benchseal.protocols.mnist.records import CONFIG, METRICS, Budget, Config, Device, Epoch, LessonName
from benchseal_runners.host.children import Children
from benchseal_runners.mnist.train import run_lesson
from benchseal_runners.training.device import VISIBLE, GpuShares
from benchseal_runners.training.faults import gpu_full, last_error

STEPS = 3
SECONDS = 300

_MODULE = "benchseal_runners.mnist.trial"
_OTHERWISE = "Try another torch build or driver, or set mnist.device=cpu."


def try_lessons(budgets: Mapping[LessonName, Budget], device: Device, gpus: int) -> str:
    """Train, evaluate and save each lesson on every GPU at once. `CannotProceed` names each GPU's fault."""
    short = {
        name: msgspec.structs.replace(budget, epochs=1, max_train_batches=STEPS, max_eval_batches=1)
        for name, budget in budgets.items()
    }
    shares, count = GpuShares(gpus), max(1, gpus)
    with ExitStack() as stack, ThreadPoolExecutor(count) as threads, Children() as children:
        environments = [stack.enter_context(shares.environment()) for _ in range(count)]
        trials = [threads.submit(_try_on, children, short, device, one) for one in environments]
        wait(trials)
    faults = [error for trial in trials if isinstance(error := trial.exception(), CannotProceed)]
    if faults:
        raise CannotProceed("\n".join(fault.cause for fault in faults), faults[0].next_step)
    places = [trial.result() for trial in trials]
    return f"{counted(len(short), 'lesson')} took up to {STEPS} steps each on {'; '.join(places)}"


def _try_on(
    children: Children, budgets: dict[LessonName, Budget], device: Device, environment: Mapping[str, str]
) -> str:
    where = f"GPU {environment[VISIBLE]}" if device == "cuda" else "the CPU"
    with tempfile.TemporaryDirectory(prefix="benchseal-trial-") as out:
        command = [sys.executable, "-P", "-m", _MODULE, device, encode_line(budgets).decode(), out]
        ended = children.run(command, timeout=SECONDS, env=environment)
        if ended.exit_code != 0:
            begun = [name for name in budgets if Path(out, name).exists()] or list(budgets)[:1]
            if ended.exit_code is None:
                raise CannotProceed(f"{begun[-1]} did not finish in {SECONDS} s on {where}.", _OTHERWISE)
            reason = last_error(ended.log) or f"exit code {ended.exit_code}\n{ended.log[-500:].strip()}"
            raise gpu_full(reason) or CannotProceed(f"{begun[-1]} failed on {where}: {reason}", _OTHERWISE)
        for name in budgets:
            metrics = decode(Path(out, name, METRICS).read_bytes(), Epoch).metrics
            if broken := [metric for metric, value in metrics.items() if value is None]:
                raise CannotProceed(
                    f"{name} gave a {broken[0]} that is not finite on {where}.",
                    f"Lower mnist.learning_rate if you set it. {_OTHERWISE}",
                )
        config = decode(Path(out, name, CONFIG).read_bytes(), Config)
    return f"{where}, in {config.precision} precision"


def _train(device: Device, budgets: str, out: Path) -> None:
    """Run in the child. One process takes all lessons, since starting CUDA costs more than their steps."""
    for name, budget in decode(budgets.encode(), dict[LessonName, Budget]).items():
        (out / name).mkdir()
        run_lesson(name, "fake", pins.SEEDS[0], device, budget, out / name)


if __name__ == "__main__":
    _train("cuda" if sys.argv[1] == "cuda" else "cpu", sys.argv[2], Path(sys.argv[3]))
