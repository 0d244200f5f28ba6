"""Do the runner's jobs until it closes standard input. Standard output carries only the reports."""

import atexit
import gc
import os
import sys
from pathlib import Path

import msgspec

from benchseal.format.records import encode_line
from benchseal_runners.rlvr.messages import Generate, Order, Report, Setup, Supervise, Train


def main() -> None:
    reports = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def tell(report: Report) -> None:
        reports.write(encode_line(report))
        reports.flush()

    def hear() -> Order:
        order: Order = msgspec.json.decode(sys.stdin.buffer.readline() or sys.exit(), type=Order)
        return order

    # Imported only now, so that what a library prints goes to the log.
    gc.disable()
    import torch

    from benchseal_runners.rlvr.trainer.jobs import Jobs

    gc.freeze()
    gc.enable()
    atexit.register(gc.unfreeze)  # Torch's bindings would end the log with a list of leaks.

    setup = hear()
    assert isinstance(setup, Setup)
    torch.set_num_threads(setup.threads)
    rank = int(os.environ.get("RANK", 0))
    if setup.spec.device == "cuda":
        torch.cuda.set_device(rank)
    if setup.spec.processes > 1:
        # accelerate joins a group that exists. Its own launcher would listen on every interface.
        torch.distributed.init_process_group(
            "nccl" if setup.spec.device == "cuda" else "gloo",
            init_method=Path(setup.scratch, "group").as_uri(),
            rank=rank,
            world_size=setup.spec.processes,
        )
    jobs = Jobs(setup, tell, hear)
    while True:
        match hear():
            case Generate() as generate:
                jobs.generate(generate)
            case Supervise() as supervise:
                jobs.supervise(supervise)
            case Train() as train:
                jobs.train(train)
        gc.collect()


main()
