"""Ask a model for small Python functions, and test each in a sandbox."""

import re
from collections.abc import Mapping
from typing import Annotated

from benchseal_runners import LOSS, VERDICT, ItemRunner, Section, Task, about

KATAS = {
    "double": ("returns twice the number n", "double(4) == 8 and double(-1) == -2"),
    "last": ("returns the last item of the list xs", "last([1, 2, 3]) == 3 and last(['a']) == 'a'"),
    "shout": ("returns the string s in upper case", "shout('hi') == 'HI' and shout('') == ''"),
    "digit_sum": ("returns the sum of the digits of n", "digit_sum(409) == 13 and digit_sum(0) == 0"),
    "is_leap": (
        "says whether a year is a leap year",
        "is_leap(2000) and is_leap(2024) and not is_leap(1900)",
    ),
    "initials": ("joins the first letters of the words in s", "initials('to be or not') == 'tbon'"),
}


class Katas(ItemRunner):
    scores = {"passed": VERDICT, "characters": LOSS}
    uses_model = True
    uses_sandbox = True

    class Options(Section, frozen=True):
        max_tokens: Annotated[int, about("The longest reply that the model may give.", ge=1)] = 128

    def items(self) -> Mapping[str, object]:
        return KATAS

    def score(self, task: Task) -> dict[str, bool | float | None]:
        wanted, test = task.input
        prompt = f"Write a Python function `{task.id}` that {wanted}. Reply with one code block."
        reply = task.chat(prompt, max_tokens=self.options.max_tokens)
        block = re.search(r"```\w*\n(.*?)(```|$)", reply, re.DOTALL)
        code = block[1] if block else reply
        tested = task.run_python(f"{code}\nassert {test}\nprint('tests passed')\n")
        task.attach("solution.py", code)
        task.attach("test.log", tested.text)
        # A program that exits before its tests has the exit code 0 too.
        passed = tested.exit_code == 0 and tested.text.endswith("tests passed\n")
        return {"passed": passed, "characters": len(code) if passed else None}
