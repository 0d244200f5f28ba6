import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM

from benchseal_runners.rlvr.trainer.shared_prompts import best_cut, share_prompts
from tests.rlvr.small_run import guesser

TOKENS = st.integers(2, 90)


@pytest.fixture(scope="module")
def models():
    plain, sharing = (AutoModelForCausalLM.from_pretrained(guesser(), dtype=torch.float64) for _ in range(2))
    share_prompts(sharing)
    return plain, sharing


def test_the_cut_is_where_the_rollouts_of_a_prompt_part():
    assert best_cut([[1, 2, 3, 7], [1, 2, 3, 8], [4, 5, 6, 7], [4, 5, 6, 9]]) == (3, [0, 0, 2, 2])
    assert best_cut([[1, 2, 3], [4, 5, 6]])[0] == 0


@settings(max_examples=15)
@given(st.lists(st.lists(TOKENS, min_size=6, max_size=12), min_size=1, max_size=3), st.data())
def test_sharing_reads_fewer_tokens_for_the_same_logits_and_gradients(models, prompts, data):
    replies = st.lists(TOKENS, min_size=2, max_size=2)
    rows = [[0] * (12 - len(prompt)) + prompt + data.draw(replies) for prompt in prompts for _ in range(4)]
    tokens = torch.tensor(rows)
    found = []
    for model in models:
        read = []
        hook = model.model.embed_tokens.register_forward_pre_hook(
            lambda _, given, read=read: read.append(given[0].numel())
        )
        model.zero_grad()
        logits = model(tokens, attention_mask=(tokens > 0).long()).logits[:, -3:]
        logits.log_softmax(-1)[..., 5].sum().backward()
        hook.remove()
        found.append((sum(read), logits, [weight.grad for weight in model.parameters()]))
    (read_by_plain, *plain), (read_by_sharing, *sharing) = found
    assert read_by_sharing < read_by_plain / 2
    torch.testing.assert_close(sharing, plain, rtol=1e-4, atol=1e-4)
