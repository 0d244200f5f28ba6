from tests.forgery import edit_result
from tests.frozen.v2.cases import held_out_ipo as small_run

__all__ = ["CASES", "small_run"]


def timed_out(run):
    def time_out(answer):
        answer.update(grade="timeout", completion="", returned=[])
        answer["exchanges"][-1].update(outcome="timeout", status=None, usage=None, finish_reason=None)

    edit_result(run, "ipo", "answer:2", time_out)


CASES = {"timed-out": ("real", timed_out)}
