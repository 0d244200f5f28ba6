import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchseal_runners.host.public_names import is_public_service, public_command


@pytest.mark.parametrize(
    "command",
    [
        "llama-server --model smol-q8_0.gguf --host 127.0.0.1 --port {port} -c 8192 -ctk q8_0 -fa on",
        "CUDA_VISIBLE_DEVICES=0,1 vllm serve --dtype=bfloat16 --gpu-memory-utilization 0.9",
    ],
)
def test_a_command_with_nothing_private_is_recorded_as_written(command):
    assert public_command(command) == command


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("ssh ada@gpu7.acme.internal ./start.sh 70", "ssh *** 70"),
        ("ssh gpu7 'nohup serve --lora /data/ada/a.gguf'", "ssh *** serve --lora a.gguf"),
        (
            "/data/ada/llama-server -m /data/ada/m.gguf --host 10.0.0.7",
            "llama-server -m m.gguf --host ***",
        ),
        ("cd /data/acme && TOKEN=abc ./up --name=acme", "cd *** && TOKEN=*** up --name=***"),
        ("sshpass -p 123456 ssh -oProxyJump=bastion box", "sshpass -p ***"),
        ("curl -u ada:hunter2 https://pod-8000.proxy.runpod.net/load", "curl -u ***"),
    ],
)
def test_the_rest_is_left_out_and_hashed(command, shown):
    assert re.fullmatch(f"{re.escape(shown)} # [0-9a-f]{{12}}", public_command(command))


def test_the_hash_tells_commands_apart_but_not_keys(monkeypatch):
    assert public_command("echo 1b > loaded") != public_command("echo 70b > loaded")
    assert public_command("serve --api-key first-key") == public_command("serve --api-key second-key")
    # As an earlier release recorded it.
    monkeypatch.setenv("HOME", "/home/ada")
    monkeypatch.setenv("MY_KEY", "from-the-environment")
    assert public_command("up /home/ada/x from-the-environment") == public_command("up ~/x [MY_KEY]")


_WORDS = [
    "ssh",
    "a@b",
    "/x/y.gguf",
    "--flag",
    "--a=b",
    "-c",
    "8",
    "&&",
    ";",
    "'",
    "A=b",
    "#",
    "***",
    "\n",
    "é",
]


@given(st.lists(st.sampled_from(_WORDS), min_size=1), st.sampled_from([" ", ""]))
def test_a_recorded_command_stays_as_it_is(words, space):
    once = public_command(space.join(words))
    assert public_command(once) == once


def test_only_hosts_that_all_customers_share_are_public():
    assert is_public_service("api.openai.com")
    private = ["pod-8000.proxy.runpod.net", "acme.openai.azure.com", "llm.example.com", "x.api.openai.com"]
    assert not any(map(is_public_service, private))
