from hypothesis import given
from hypothesis import strategies as st

from benchseal.analysis.transcripts import chat_messages


def test_thinking_and_tool_calls_become_messages_of_their_own():
    call = {"id": "1", "function": {"name": "ls", "arguments": "{}"}}
    chat = chat_messages(
        [
            {"role": "user", "content": [{"type": "text", "text": "<think>mine</think>"}]},
            {"role": "assistant", "content": None, "reasoning_content": "Look first.", "tool_calls": [call]},
            {"role": "tool", "content": "a.py"},
            {"role": "assistant", "content": "<think>Done.</think>One file."},
        ]
    )
    assert [(message.role, message.text) for message in chat] == [
        ("user", "<think>mine</think>"),
        ("reasoning", "Look first."),
        ("tool call", '{"name": "ls", "arguments": "{}"}'),
        ("tool", "a.py"),
        ("reasoning", "Done."),
        ("assistant", "One file."),
    ]


LEAVES = st.none() | st.integers() | st.sampled_from(["assistant", "text", "\ud800"])
KEYS = st.sampled_from(["role", "content", "tool_calls", "function", "reasoning", "text"])
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner), max_leaves=6
)


@given(st.lists(st.dictionaries(KEYS, VALUES), max_size=2))
def test_any_json_gives_printable_text(messages):
    assert all(f"{message.role}{message.text}.".encode() for message in chat_messages(messages))
