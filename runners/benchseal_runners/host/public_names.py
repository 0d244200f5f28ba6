"""How much of a command or an address may go on record. Only what is known to be public does."""

import re
from collections.abc import Iterator
from itertools import groupby

from benchseal.format.records import sha256
from benchseal.sealing.redaction import without_home
from benchseal.secrets.known import in_command, known_here
from benchseal.secrets.scanner import Scanner

HIDDEN = "***"

_PUBLIC_SERVICES = frozenset(
    {
        "ai-gateway.vercel.sh",
        "api.ai21.com",
        "api.anthropic.com",
        "api.cerebras.ai",
        "api.cloudflare.com",
        "api.cohere.ai",
        "api.cohere.com",
        "api.deepinfra.com",
        "api.deepseek.com",
        "api.fireworks.ai",
        "api.groq.com",
        "api.hyperbolic.xyz",
        "api.llama.com",
        "api.minimax.io",
        "api.mistral.ai",
        "api.moonshot.ai",
        "api.moonshot.cn",
        "api.novita.ai",
        "api.openai.com",
        "api.perplexity.ai",
        "api.runpod.ai",
        "api.sambanova.ai",
        "api.scaleway.ai",
        "api.siliconflow.cn",
        "api.siliconflow.com",
        "api.studio.nebius.com",
        "api.together.ai",
        "api.together.xyz",
        "api.x.ai",
        "api.z.ai",
        "codestral.mistral.ai",
        "dashscope-intl.aliyuncs.com",
        "dashscope.aliyuncs.com",
        "generativelanguage.googleapis.com",
        "github.com",
        "gitlab.com",
        "huggingface.co",
        "integrate.api.nvidia.com",
        "models.github.ai",
        "ollama.com",
        "open.bigmodel.cn",
        "openrouter.ai",
        "router.huggingface.co",
    }
)
"""Hosts that all of a service's customers share. One that is a customer's own, as on Azure, is private."""

_WORD = re.compile(r"""(?:&&|\|\||[;|&])(?!\S)|[^\s"';|]+""")
_OPERATORS = ("&&", "||", ";", "|", "&")
_FLAG = re.compile(r"--[A-Za-z][\w.-]{0,60}|-[A-Za-z]{1,5}")
_VARIABLE = re.compile(r"[A-Z][A-Z0-9_]*")
_PROGRAM = re.compile(r"[\w.+-]{1,60}")
_PUBLIC_VALUE = re.compile(
    r"-?\d{1,7}(?:\.\d+)?(?:,\d{1,7}(?:\.\d+)?)*|\{port\}|127\.0\.0\.1|0\.0\.0\.0|localhost"
    r"|on|off|auto|all|none|true|false|cpu|cuda|half|b?f(?:loat|p)?(?:8|16|32)(?:_e\dm\d)?|i?q\d_\w{1,4}|awq|gptq"
    r"|exec|run|serve|llama-server|vllm|ollama|transformers|sglang\.launch_server|mlx_lm\.server|\*\*\*"
)
_MODEL_FILE = re.compile(r"[\w.+-]+\.(?:gguf|safetensors|jinja)")
_HASHED = re.compile(r"(.*) # [0-9a-f]{12}", re.DOTALL)


def is_public_service(host: str) -> bool:
    return host.lower() in _PUBLIC_SERVICES


def _value(word: str) -> str:
    if _PUBLIC_VALUE.fullmatch(word):
        return word
    file = word.rpartition("/")[2]
    return file if _MODEL_FILE.fullmatch(file) else HIDDEN


def _public_words(command: str) -> Iterator[str]:
    is_program = True
    for word in _WORD.findall(command):
        name, equals, value = word.partition("=")
        if word in _OPERATORS:
            yield word
            is_program = True
        elif equals and (_FLAG.fullmatch(name) or _VARIABLE.fullmatch(name)):
            yield f"{name}={_value(value)}"
        elif is_program:
            program = word.rpartition("/")[2]
            yield program if _PROGRAM.fullmatch(program) else HIDDEN
            is_program = False
        else:
            yield word if _FLAG.fullmatch(word) else _value(word)


def _shown(command: str) -> str:
    words: list[str] = []
    for word, repeats in groupby(_public_words(command)):
        words += [word] if word == HIDDEN else repeats
    return " ".join(words)


def public_command(command: str) -> str:
    """Give a shell command as it is recorded: its programs, flags, numbers and the names of model files.

    If that leaves anything out, a hash of the whole follows, so that two commands can still be told apart:
    `ssh me@gpu7 ./start.sh --ctx-size 8192` becomes `ssh *** --ctx-size 8192 # 5c0e41b7a9d2`.
    Keys are no part of the hash. So it confirms no guess of a password, and stays when a key is replaced.
    A command that is already in this form stays as it is.
    """
    hashed = _HASHED.fullmatch(command)
    if hashed and _shown(hashed[1]) == hashed[1]:
        return command
    scanner = Scanner([*in_command(command), *known_here()], mark=HIDDEN)
    keyless = scanner.redacted_text(without_home(command))
    # An earlier release recorded a variable's name in place of its value.
    keyless = re.sub(r"\[[A-Z][A-Z0-9_]*\]", HIDDEN, keyless)
    shown = _shown(keyless)
    if shown.split() == keyless.split() and HIDDEN not in shown:
        return keyless
    return f"{shown} # {sha256(keyless.encode(errors='replace'))[:12]}"
