from benchseal.format.claims import Deviation
from benchseal.format.records import plain, sha256
from tests.forgery import edit_json, edit_result
from tests.frozen.v2.cases import held_out_ipo as small_run

__all__ = ["CASES", "small_run"]


def timed_out(run):
    def time_out(answer):
        answer.update(grade="timeout", completion="", returned=[])
        answer["exchanges"][-1].update(outcome="timeout", status=None, usage=None, finish_reason=None)

    edit_result(run, "ipo", "answer:2", time_out)


def solved_locks(run):
    name, lock = "python.lock.json", b'{"specs": [], "packages": []}'
    (run / "ipo/inputs" / name).write_bytes(lock)

    def note(plan):
        plan["carried"][name] = sha256(lock)
        plan["deviations"].append(plain(Deviation("solved-locks", "noted", "", name)))

    edit_json(run / "ipo/plan.json", note)


CASES = {"timed-out": ("real", timed_out), "solved-locks": ("real", solved_locks)}
