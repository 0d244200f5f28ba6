import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchseal.protocols.shared.replies import Message, message_in, split_thinking
from tests.model_double import THINKING_FORMS, thinking_reply

untagged = st.text("ab<>/`\n ", min_size=1)
tagged = st.lists(st.sampled_from(["<think>", "</think>", "a", "\n"])).map("".join)


@given(untagged, untagged)
def test_every_form_gives_the_same_message(thinking, answer):
    sent = [json.dumps(thinking_reply(form, thinking, answer)) for form in THINKING_FORMS]
    assert {split_thinking(message_in(body)) for body in sent} == {Message(thinking.strip(), answer.lstrip())}


@given(tagged, tagged)
def test_a_completion_splits_into_the_answer_that_it_was_made_from(content, field):
    message = split_thinking({"content": content, "reasoning": field})
    assert split_thinking(message.completion).answer == message.answer


@pytest.mark.parametrize(
    ("sent", "thinking", "answer"),
    [
        (" plain ", None, " plain "),
        ("<think>cut off", "cut off", ""),
        ({"content": None, "reasoning_content": "cut off"}, "cut off", ""),
        ('tags = "<think>", "</think>"', None, 'tags = "<think>", "</think>"'),
        ('<think>a</think>end = "</think>"', "a", 'end = "</think>"'),
        ({"content": 'end = "</think>"', "reasoning": "a"}, "a", 'end = "</think>"'),
        ({"content": "<think>b</think>c", "reasoning": "a"}, "a\n\nb", "c"),
        ({"content": "<think>a</think>c", "reasoning_content": "a"}, "a", "c"),
        ({"content": "a</think>c", "reasoning_content": ""}, "a", "c"),
        ({"content": [{"text": "c"}, {"type": "image"}], "reasoning": {"effort": "low"}}, None, "c"),
    ],
)
def test_where_the_thinking_ends(sent, thinking, answer):
    assert split_thinking(sent) == Message(thinking, answer)
