"""The shapes by which a key is recognised when nothing else tells of it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from benchseal.secrets.known import MARK, is_placeholder

PRIVATE_KEY = "a private key"

SHORTEST_RANDOM_WORD = 10
SHORTEST_KEY_OF_LETTERS = 30

_WORD = re.compile(rb"[A-Za-z0-9]{%d,}" % SHORTEST_RANDOM_WORD)
_UUID = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_ESCAPE = re.compile(rb"(?:\\[nrt]|\\u[0-9a-f]{4}|%[0-9A-F]{2}|\[[\d;]*m)\Z")


@dataclass(frozen=True)
class Rule:
    kind: str
    pattern: re.Pattern[bytes]
    """Its first group is the secret."""
    keyword: bytes
    """The pattern is tried only on text that holds this, which is far quicker to find out."""
    is_random: bool = False
    """The secret has a random word in it. The keyword, in lower case, is sought only around such words."""
    accepts: Callable[[re.Match[bytes]], bool] = bool
    is_known: bool = False
    """It matches a value that is known to be secret, and no mere shape."""
    mark: str = MARK


def _is_random(value: bytes) -> bool:
    """Tell a generated value from a name, such as `config.api_key_v2` or `your-key-here`."""
    if value.endswith((b"EXAMPLE", b"EXAMPLEKEY")):
        return False
    words = _WORD.findall(value)
    return any(not word.isalpha() and not word.isdigit() for word in words) or bool(_UUID.search(value))


def _is_issued_key(match: re.Match[bytes]) -> bool:
    """A prefix counts at the start of a word. Some services issue keys of letters alone."""
    before = match.string[max(0, match.start() - 12) : match.start()]
    if before[-1:].isalnum() and not _ESCAPE.search(before):
        return False
    long_words = (word for word in _WORD.findall(match[1]) if len(word) >= SHORTEST_KEY_OF_LETTERS)
    return _is_random(match[1]) or any(word not in (word.lower(), word.upper()) for word in long_words)


def _is_varied(match: re.Match[bytes]) -> bool:
    """An example is written as `glpat-xxxxxxxxxxxxxxxxxxxx`."""
    return len(set(match[1])) > 12


def _is_password(match: re.Match[bytes]) -> bool:
    """Manuals and tests are full of `user:pass@` and `postgres:postgres@`."""
    password = match[1]
    is_plain = password.isalpha() or password.isdigit() or password.lower().startswith((b"pass", b"$", b"%"))
    return not is_plain and not is_placeholder(password.decode(errors="replace"))


_BODY = rb"[\w-]{32,400}"
_ISSUED = (
    # OpenAI, Anthropic, OpenRouter, DeepSeek and many gateways.
    ("an API key", b"sk-", _BODY),
    ("a Cerebras key", b"csk-", _BODY),
    ("a Fireworks key", b"fw_", rb"[A-Za-z0-9]{22,40}\b"),
    ("a Google access token", b"ya29.", rb"[\w.-]{50,4000}"),
    ("a Groq key", b"gsk_", _BODY),
    ("a Hugging Face token", b"hf_", rb"[A-Za-z0-9]{34,40}\b"),
    ("a LangSmith key", b"lsv2_", _BODY),
    ("an NVIDIA key", b"nvapi-", _BODY),
    ("a Perplexity key", b"pplx-", _BODY),
    ("a Replicate token", b"r8_", rb"[A-Za-z0-9]{37,40}\b"),
    ("a RunPod key", b"rpa_", _BODY),
    ("a Together key", b"tgp_v1_", _BODY),
    ("a Weights & Biases key", b"wandb_v1_", _BODY),
    ("an xAI key", b"xai-", rb"[A-Za-z0-9]{64,100}"),
    *(("an AWS key", prefix, rb"[A-Z2-7]{16}\b") for prefix in (b"AKIA", b"ASIA")),
    *(("a GitHub token", b"gh%c_" % kind, rb"[A-Za-z0-9]{36,255}") for kind in b"pousr"),
    ("a GitHub token", b"github_pat_", _BODY),
    ("an npm token", b"npm_", rb"[A-Za-z0-9]{36}\b"),
    ("a PyPI token", b"pypi-AgE", rb"[\w-]{50,1000}"),
    ("a Slack token", b"xox", rb"[abprs]-[\w-]{24,400}"),
    ("a Stripe key", b"sk_live_", rb"[A-Za-z0-9]{24,250}"),
    ("a Tailscale key", b"tskey-", _BODY),
)
_ISSUED_IN_SHORT_WORDS = (
    ("a Google API key", b"AIzaSy", rb"[\w-]{33}"),
    ("a GitLab token", b"glpat-", rb"[\w.-]{20,400}"),
)
"""Too short to be sure of a long word between their dashes. Their prefixes alone tell them."""

# JSON inside JSON escapes its quotes again and again, and a page writes them as references.
_QUOTE = rb"""(?:\\{0,7}["']|&#3[49];)?"""
_IS = _QUOTE + rb"(?: ?[=:] ?|, )" + _QUOTE
_FOLLOWED_BY = rb"(?:%s| %s)" % (_IS, _QUOTE)
_VALUE = rb"([\w.+/=-]{16,4000})"
_NAMED = (
    ("an API key", b"key", rb"[Aa](?i:pi[_-]?key|ccess_key)" + _IS),
    ("an API key", b"key", rb"--api[_-]key" + _FOLLOWED_BY),
    ("an API key", b"bearer ", rb"Bearer "),
    ("a password", b"basic ", rb"uthorization%sBasic " % _IS),
    ("an API key", b"authorization", rb"uthorization" + _IS),
    ("a token", b"token", rb"_(?:TOKEN|(?:(?<=access_)|(?<=auth_)|(?<=api_|hub_)|(?<=hf_))token)" + _IS),
    ("a token", b"token", rb"--(?:[a-z]+[_-]?)?token" + _FOLLOWED_BY),
    ("a secret", b"secret", rb"(?:SECRET(?:_KEY)?|secret_key|client_secret)" + _IS),
    ("a password", b"password", rb"(?:PASSWORD%s|--password%s)" % (_IS, _FOLLOWED_BY)),
)

# The header alone is common in code and prose; a key has a body, perhaps with its line ends escaped.
_PEM = (
    rb"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\+[rn]|[A-Za-z-]{1,20}: [^\n\\]{1,100}+){0,100}+"
    rb"([A-Za-z0-9+/]{40}(?:[A-Za-z0-9+/=\s]|\\{1,8}[rn]){0,8000})"
)


@cache
def format_rules() -> tuple[Rule, ...]:
    issued = (
        Rule(kind, re.compile(b"(%s%s)" % (re.escape(prefix), body)), prefix.lower(), True, _is_issued_key)
        for kind, prefix, body in _ISSUED
    )
    short = (
        Rule(kind, re.compile(b"(%s%s)" % (prefix, body)), prefix, accepts=_is_varied)
        for kind, prefix, body in _ISSUED_IN_SHORT_WORDS
    )
    named = (
        Rule(kind, re.compile(name + _VALUE), keyword, True, lambda match: _is_random(match[1]))
        for kind, keyword, name in _NAMED
    )
    login = re.compile(rb"""://[\w.%+-]{0,200}:([^\s/"'\\<>]{6,200})@""")
    return (
        *issued,
        *short,
        *named,
        Rule("the password in a URL", login, b"://", accepts=_is_password),
        Rule(PRIVATE_KEY, re.compile(_PEM), b"PRIVATE KEY"),
    )
