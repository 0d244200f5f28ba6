import json
from pathlib import Path

import psutil
import pytest

from benchseal.errors import CannotProceed
from benchseal.format.records import sha256
from benchseal.protocols.shared.model import Ready
from benchseal_runners.config.loading import load_settings
from benchseal_runners.engine.readiness import diagnose
from benchseal_runners.model import Model
from tests.model.bench import QUESTION, model_with
from tests.model_double import Fault, ModelDouble

OWN = ("model.name=m", "model.command=serve {port}")
EXAMPLES = Path(__file__).parents[2] / "examples"


def diagnosis(*settings):
    [found] = diagnose(model_with(*settings).checks())
    return found


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ((), "No model is configured"),
        (("model.name=m",), "model.base_url is not set"),
        (("model.name=m", "model.command=serve"), "write {port}"),
        (("model.command=serve {port}",), "model.name is not set"),
        ((*OWN, "model.serve=a/b"), "Keep one of them"),
        ((*OWN, "model.dtype=float32"), "applies only to model.serve"),
        ((*OWN, "model.base_url=127.0.0.1:8080"), "must begin with http"),
        ((*OWN, "model.base_url=http://127.0.0.1:port/v1"), "is not a URL"),
        ((*OWN, "model.base_url=http://me:secret@127.0.0.1/v1"), "user name or password"),
        ((*OWN, "model.api_key_env=UNSET_FOR_THIS_TEST"), "export UNSET_FOR_THIS_TEST="),
        ((*OWN, "model.api_key_env=sk-secret-pasted-here"), "never the key itself"),
        ((*OWN, "model.api_key_env=CURLY"), "a character that no key has"),
        ((*OWN, "model.prices.input=1"), "both input and output"),
        ((*OWN, "model.files=absent.gguf"), "no file"),
        (("model.serve=./absent",), "no folder with config.json"),
    ],
)
def test_wrong_settings_are_named(settings, said, monkeypatch):
    monkeypatch.setenv("CURLY", "\u201csecret\u201d")
    found = diagnosis(*settings)
    assert not found.ok
    assert said in str(found)
    assert "secret" not in str(found)


def test_a_wrong_key_and_a_dead_endpoint_are_found_before_the_run(monkeypatch):
    with ModelDouble(key="right") as double:
        for key, ok in (("right", True), ("wrong", False)):
            monkeypatch.setenv("MINE", key)
            assert diagnosis(*double.settings, "model.api_key_env=MINE").ok is ok
        assert not double.warm_ups
    assert "does not answer" in diagnosis(*double.settings).detail


def test_a_gateway_that_refuses_to_list_its_models_is_ready(double):
    double.pages["/v1/models"] = Fault(401)
    assert diagnosis(*double.settings).ok
    assert [body["messages"] for body in double.requests] == [[]]


@pytest.mark.parametrize("end", ["/", "/chat/completions"])
def test_a_base_url_may_be_pasted_with_more_at_its_end(bench, double, end):
    with bench.calls(*double.settings, f"model.base_url={double.base_url}{end}") as calls:
        assert calls.chat(QUESTION, "edit").text == "ok"


def test_the_identity_holds_hashes_and_settings_but_no_folder_or_port(tmp_path):
    (tmp_path / "modèle 1.gguf").write_bytes(b"weights")
    settings = (
        "model.name=m",
        f"model.files={tmp_path}/modèle 1.gguf",
        "model.quantisation=Q4_K_M",
        "model.hardware.gpu_layers=99",
    )
    one, other = (
        model_with(
            *settings,
            f"model.command=serve --port {port} -c 32768",
            f"model.base_url=http://localhost:{port}",
        )
        for port in (8080, 3276)
    )
    assert one.identity() == other.identity()
    assert one.conditions() != other.conditions()
    assert one.identity().files == {"modèle 1.gguf": sha256(b"weights")}
    assert (str(one.identity()), one.identity().hardware) == ("m (Q4_K_M)", {"gpu_layers": "99"})


def test_two_files_of_one_name_are_refused(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "m.gguf").write_text(folder)
    assert "two files" in diagnosis(*OWN, f"model.files={tmp_path}/a/m.gguf,{tmp_path}/b/m.gguf").detail
    assert model_with(*OWN, f"model.files={tmp_path}/a,{tmp_path}/b").identity().files.keys() == {
        "a/m.gguf",
        "b/m.gguf",
    }


@pytest.mark.parametrize("example", ["llama-cpp.toml", "public-api.toml"])
def test_the_example_settings_are_whole(example):
    assert Model(load_settings(file=EXAMPLES / example).model).conditions()["spending_cap"]


def test_the_quick_model_states_its_size_without_asking_anyone(tmp_path, monkeypatch):
    monkeypatch.setenv("BENCHSEAL_CACHE", str(tmp_path))
    [download] = Model(load_settings("quick").model).downloads()
    assert "SmolLM2" in download.what
    assert 0 < download.megabytes < 300


def test_a_served_folder_with_too_small_a_context_is_not_even_started(bench, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"text_config": {"max_position_embeddings": 8192}}))
    with pytest.raises(CannotProceed, match="8,192 tokens"):
        bench.open(f"model.serve={tmp_path}", context=32768).__enter__()
    assert not bench.written


def _tiny_model(folder):
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    words = Tokenizer(models.WordLevel({"?": 0, "a": 1, "end": 2}, unk_token="?"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    template = "{% for message in messages %}{{ message.content }} {% endfor %}"
    PreTrainedTokenizerFast(tokenizer_object=words, eos_token="end", chat_template=template).save_pretrained(
        folder
    )
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    LlamaForCausalLM(LlamaConfig(vocab_size=3, max_position_embeddings=64, **sizes)).save_pretrained(folder)


def test_transformers_serves_a_folder_under_its_name(bench, tmp_path):
    _tiny_model(tmp_path / "tiny modèle")
    serve = f"model.serve={tmp_path}/tiny modèle"
    assert diagnosis(serve).ok
    assert not model_with(serve).downloads()
    assert "model.safetensors" in model_with(serve).identity().files
    assert str(model_with(serve).identity()) == "tiny modèle"
    assert str(model_with(serve, "model.dtype=bfloat16").identity()) == "tiny modèle (bfloat16)"
    with bench.calls(serve, "model.dtype=bfloat16", context=64) as calls:
        started = [process.cmdline() for process in psutil.Process().children(recursive=True)]
        assert ["--dtype", "bfloat16"] in [words[-2:] for words in started]
        exchange = calls.chat(QUESTION, "edit", max_tokens=2).exchange
        too_long = calls.chat([{"role": "user", "content": "a " * 99}], "edit", max_tokens=2).exchange
    assert (exchange.outcome, exchange.parameters["model"]) == ("reply", "tiny modèle")
    assert too_long.outcome == "context-exhausted"
    assert bench.notes(Ready)[0].context_tokens == 64
