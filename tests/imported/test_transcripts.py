"""Imported samples read as conversations, in `show` and on the site."""

import html
import json

from benchseal.cli import invoke
from tests.cli import benchseal
from tests.forgery import sign
from tests.imported.files import inspect_log, said, transcripts, write
from tests.imported.test_command import imported, text_of

MESSAGES = [
    {"role": "user", "content": "attachment://q"},
    {
        "role": "assistant",
        "content": [{"type": "reasoning", "reasoning": "I should look it up."}],
        "tool_calls": [{"id": "1", "function": "search", "arguments": {"query": "largest planet"}}],
    },
    {"role": "tool", "content": "Jupiter <b>is</b>."},
    {"role": "assistant", "content": "ANSWER: B"},
]
IN_ORDER = [
    "Which planet is largest?",
    "I should look it up.",
    '"query": "largest planet"',
    "Jupiter",
    "ANSWER: B",
    "A) Mars B) Jupiter [the model's pick; the right answer] C) Venus",
    "Grade by match: correct",
    "It names Jupiter.",
]


def test_a_sample_reads_from_its_question_to_its_grade_in_words(tmp_path):
    log = inspect_log("C", 1.0)
    log["samples"][0] |= {
        "input": "see the solver",
        "messages": MESSAGES,
        "attachments": {"q": "Which planet is largest?"},
        "choices": ["Mars", "Jupiter", "Venus"],
        "target": "B",
        "scores": {"match": {"value": "C", "answer": "B", "explanation": "It names Jupiter."}},
    }
    run = imported(write(tmp_path / "log.json", log), tmp_path / "run")
    assert invoke(["site", str(sign(run, tmp_path / "a.zip")), "-o", str(tmp_path / "site")]) == 0
    [page] = (tmp_path / "site").glob("runs/*/imported/quiz-1-*.html")
    assert "<b>is</b>" not in page.read_text()
    for text in (" ".join(benchseal("show", run, "quiz/1").stdout.split()), html.unescape(text_of(page))):
        places = [text.rindex(part) if part.startswith("Grade") else text.index(part) for part in IN_ORDER]
        assert places == sorted(places)
        assert "see the solver" not in text


def test_lm_evals_prompt_for_a_chat_api_is_its_messages(tmp_path):
    stamp = "2026-01-02T03-04-05.000006"
    prompt = json.dumps([{"role": "system", "content": "짧게"}, {"role": "user", "content": "안녕?"}])
    row = {"doc_id": 0, "arguments": {"0": {"0": [prompt], "1": {}}}, "resps": [["네"]], "exact_match": 1.0}
    write(tmp_path / f"samples_ko_{stamp}.jsonl", row)
    write(
        tmp_path / f"results_{stamp}.json",
        {"results": {"ko": {"exact_match,none": 1.0}}, "configs": {"ko": {}}},
    )
    transcript = transcripts(tmp_path)["0"]
    assert said(transcript) == [("system", "짧게"), ("user", "안녕?"), ("assistant", "네")]
    assert transcript.grades[0].value == {"exact_match": "correct"}
