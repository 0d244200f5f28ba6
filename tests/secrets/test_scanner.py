import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchseal.secrets.known import in_command
from benchseal.secrets.scanner import Scanner, without_secrets
from tests.secrets.keys import FORMATS, made_up

SCANNER = Scanner()
NAMED = [
    "OPENAI_API_KEY={}",
    'export HF_TOKEN="{}"',
    '{{"api_key": "{}"}}',
    "{{'hub_token': '{}'}}",
    "api_key: {}",
    "serve --api-key {}",
    "['--api-key', '{}']",
    "Authorization: Bearer {}",
    "x-api-key: {}",
    "aws_secret_access_key = {}",
    "DB_PASSWORD={}",
    "https://me:{}@example.invalid/",
]


@given(
    st.integers(),
    st.sampled_from(list(FORMATS)),
    st.sampled_from(["", " ", "=", '"', "\\n", "\x1b[1;31m", "%3D", "é", "\0"]),
    st.integers(0, 3000),
)
def test_a_key_is_found_by_its_format(seed, prefix, before, hashes):
    start = ("0123456789abcdef" * 4 + " ") * (hashes // 100) + " " * hashes + before
    assert SCANNER.redacted_text(f"{start}{made_up(seed, prefix)}\n") == f"{start}[SECRET]\n"


@given(st.integers(), st.sampled_from(NAMED), st.integers(0, 2))
def test_a_key_of_no_format_is_found_by_its_name_and_json_stays_json(seed, template, depth):
    text, clean = template.format(made_up(seed, "")), template.format("[SECRET]")
    for _ in range(depth):
        text, clean = json.dumps(text), json.dumps(clean)
    assert SCANNER.redacted_text(text) == clean
    assert SCANNER.hits(clean.encode()) == []


@pytest.mark.parametrize(
    "text",
    [
        f"a task-{'0123456789' * 4}",
        "sk-learn-gradient-boosting-classifier-with-early-stopping",
        "api_key=self.configuration.api_key_v2",
        "OPENAI_API_KEY=your-api-key-goes-here-123",
        f"api_key = 'sk-{'x' * 48}'",
        '{"token": "internationalisation1", "eos_token": "endoftext0123456789"}',
        "postgres://postgres:postgres@localhost http://user:password123@host https://host:8080/a@b",
        "git+https://x-access-token:${GITHUB_TOKEN}@github.com",
        "AKIAIOSFODNN7EXAMPLE MKASIAQLLGVTTDEWLRKAFQ",
        f'"sha256": "{"0123456789abcdef" * 4}"',
        "-----BEGIN PRIVATE KEY-----\n...\n",
    ],
)
def test_names_placeholders_and_hashes_are_no_keys(text):
    assert SCANNER.hits(text.encode()) == []


@pytest.mark.parametrize(
    ("command", "secrets"),
    [
        ("serve --api-key abc --port 80", ["abc"]),
        ("serve --api-key='a b' --hf-token=c", ["a b", "c"]),
        ('docker run -e "VLLM_API_KEY=abc" image', ["abc"]),
        ("curl -H 'Authorization: Bearer abc' -H 'x-api-key: def'", ["abc", "def"]),
        ("curl -u me:abc https://you:def@host", ["def", "abc"]),
        ('serve --api-key "$KEY" --token ${key} --password $(pass show x) A_TOKEN=`cat f`', []),
        ("serve --api-key-file keys.txt --max-tokens 9 MAX_TOKEN=512 --api-key EMPTY -u 1000:1000", []),
    ],
)
def test_whatever_a_command_passes_as_a_key_is_one(command, secrets):
    assert [secret.value for secret in in_command(command)] == secrets


def test_a_report_keeps_a_public_key_that_is_in_a_variable(monkeypatch):
    monkeypatch.setenv("SIGNER_KEY", signer := f"SHA256:{made_up(0, '')}")
    assert without_secrets(f"{signer} serve --api-key abc") == f"{signer} serve --api-key [SECRET]"
