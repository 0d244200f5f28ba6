import io
import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchseal_runners.imported import finding
from benchseal_runners.imported.secrets import LogSecrets
from tests.imported.files import KEY, inspect_log, read, write, write_eval

PROVIDER_KEY = "sk-proj-" + "a1B2" * 10


def found(path):
    files = finding.search([path]).one_evaluation().files
    scanner = LogSecrets(files)
    return [str(secret) for name in files.names for secret in scanner.secrets(name)]


def redacted(path):
    files = finding.search([path]).one_evaluation().files
    file = io.BytesIO()
    LogSecrets(files).write_redacted(path.name, file)
    return file.getvalue()


def with_settings(tmp_path, **model_args):
    log = inspect_log("CI", 0.5)
    log["eval"]["model_args"] = model_args
    return write(tmp_path / "log.json", log)


@pytest.mark.parametrize(
    ("settings", "secret"),
    [
        ({"api_key": KEY}, KEY),
        ({"token": "abc123"}, "abc123"),
        ({"password": "$ecret"}, "ecret"),
        ({"OPENAI_API_KEY": 'quo"te\\d-é-0123456789'}, "0123456789"),
        ({"headers": {"Authorization": f"Bearer {KEY}"}}, KEY),
        ({"args": "model=m,api_key=short1,x=1"}, "short1"),
        ({"args": "{'hf_token': 'short1'}"}, "short1"),
        ({"url": "https://me:hunter2@localhost/v1"}, "hunter2"),
        ({"url": "https://me:p@ss0@localhost/v1"}, "ss0"),
        ({"url": f"https://{KEY}@localhost/repo.git"}, KEY),
        ({"url": f"https://localhost/v1?api-key={KEY}&x=1"}, KEY),
    ],
)
def test_a_secret_in_the_settings_is_named_by_its_field_and_redacted(tmp_path, settings, secret):
    path = with_settings(tmp_path, **settings)
    [message] = found(path)
    assert message.startswith(f"log.json, field eval.model_args.{next(iter(settings))}")
    assert secret not in message
    clean = write(tmp_path / "clean" / "log.json", redacted(path))
    assert secret not in clean.read_text()
    assert found(clean) == []
    assert read(clean) == read(path)


def test_placeholders_tokens_of_text_and_samples_about_passwords_are_no_secrets(tmp_path):
    settings = {"api_key": "EMPTY", "eos_token": "<|end|>", "group_key": "topic", "token": "$HF_TOKEN"}
    log = json.loads(with_settings(tmp_path, **settings, origin="git@localhost:a/b.git").read_text())
    log["samples"][0]["input"] = 'password = "correct-horse-1"; db = "postgres://user:pass@localhost"'
    log["samples"][0]["output"]["logprobs"] = [{"token": "internationalisation1"}]
    log["samples"][1]["input"] = "a task-0123456789012345678901234567890123456789"
    assert found(write(tmp_path / "log.json", log)) == []


def test_a_short_secret_is_replaced_only_after_its_name(tmp_path):
    log = json.loads(redacted(with_settings(tmp_path, token="Question")))
    assert log["eval"]["model_args"] == {"token": "[redacted]"}
    assert log["samples"][0]["input"] == "Question 1?"


@pytest.mark.parametrize("text", [PROVIDER_KEY, f'{{"api_key": "{KEY}"}}', "from-the-environment"])
def test_a_key_in_a_sample_is_found_inside_the_archive(tmp_path, monkeypatch, text):
    monkeypatch.setenv("MY_API_KEY", "from-the-environment")
    log = inspect_log("CI", 0.5)
    log["samples"][1]["output"]["completion"] = f"It is {text}."
    path = write_eval(tmp_path / "a.eval", log)
    [message] = found(path)
    assert message.startswith("a.eval, entry samples/2_epoch_1.json, field output.completion")
    assert found(write(tmp_path / "b.eval", redacted(path))) == []


def test_a_header_that_was_replaced_still_gives_its_key_away(tmp_path):
    log = inspect_log("CI", 0.5)
    path = write_eval(tmp_path / "a.eval", log | {"metadata": {"token": KEY}})
    with zipfile.ZipFile(path, "a") as packed:
        packed.filelist.remove(packed.NameToInfo.pop("header.json"))
        packed.writestr("header.json", json.dumps(log))
    assert found(path) == ["a.eval, entry header.json, field metadata.token: the value of token"]
    assert found(write(tmp_path / "b.eval", redacted(path))) == []


def test_lines_are_named_in_json_lines_and_csv(tmp_path):
    rows = f'{{"id": 1, "score": 1}}\n{{"id": 2, "score": 1, "output": "{PROVIDER_KEY}"}}\n'
    assert found(write(tmp_path / "a.jsonl", rows)) == ["a.jsonl, line 2, field output: an API key"]
    assert found(write(tmp_path / "a.csv", f"id,score,x\n1,1,{PROVIDER_KEY}")) == [
        "a.csv, line 2: an API key"
    ]


@given(st.integers(0, 40_000), st.integers(500, 30_000))
def test_a_key_is_found_and_redacted_wherever_the_chunks_end(tmp_path, monkeypatch, before, chunk):
    monkeypatch.setattr(finding, "CHUNK", chunk)
    start, end = "id,score\n" + "\n" * before, " " * 20_000
    path = write(tmp_path / "a.csv", start + PROVIDER_KEY + end)
    assert found(path) == [f"a.csv, line {before + 2}: an API key"]
    assert redacted(path).decode() == f"{start}[redacted]{end}"
