"""Metrics as scripts write and print them."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchseal.protocols.course import last_metrics
from benchseal_runners.course.cells import Unreadable, read_cell
from benchseal_runners.course.metrics import MAX_VALUES, read_metrics, recorded
from benchseal_runners.course.printed import PrintedMetrics


def read(tmp_path, text, required=("loss",)):
    (tmp_path / "m").write_bytes(text.encode())
    return recorded(read_metrics(tmp_path / "m", required), required, "m")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0,4", 0.4),
        ("1.234,5", 1234.5),
        ("1,234.5", 1234.5),
        ("0,125", 0.125),
        ("4,0E-01", 0.4),
        ("\u22120.4", -0.4),
        ("99.2%", 0.992),
        ("9920/10000", 0.992),
        ("tensor(0.4)", 0.4),
        ("tensor([0.4000], device='cuda:0', grad_fn=<NllLossBackward0>)", 0.4),
        ("tf.Tensor(0.4, shape=(), dtype=float32)", 0.4),
        ("Array(0.4, dtype=float32)", 0.4),
        ("np.float32(0.4)", 0.4),
        ("[0.4]", 0.4),
    ],
)
def test_a_number_in_another_form(text, value):
    assert read_cell(text) == value


@pytest.mark.parametrize("text", ["1,234", "tensor([0.4, 0.5])", "n/a", "1/0", "0.4 or so", "%"])
def test_what_is_not_one_certain_number_is_not_guessed(text):
    assert isinstance(read_cell(text), Unreadable)


@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(["{}", "tensor({})", " [{}] "]))
def test_any_float_is_read_exactly(value, form):
    assert read_cell(form.format(value)) == value


@pytest.mark.parametrize(
    "cell",
    ["NaN", "-nan(ind)", "1.#QNAN", ".nan", "tensor(nan)", "\"tensor(nan, device='cuda:0')\"", "Infinity"],
)
def test_a_loss_that_ends_as_nan_in_any_form_is_not_finite(tmp_path, cell):
    assert read(tmp_path, f"epoch,loss\n1,0.9\n2,{cell}\n") == (
        [{"epoch": 1, "loss": 0.9}, {"epoch": 2, "loss": None}],
        [],
    )


@pytest.mark.parametrize(
    "text",
    [
        "epoch,loss\n1,0.9\n2,n/a\n",
        "epoch,loss\n1,0.9\n2,#NUM!\n",
        "epoch,loss\n1,0.9\n2,None\n",
        "epoch,loss,accuracy\n1,0.9,0.5\n2,,0.1\n",
        "epoch,loss\n1,0.9\n2\n",
        'loss\n0.9\n""\n',
        'epoch,loss\n1,0.9\n2,"1,234"\n',
        '{"loss": 1}\n{"loss": 0.9}\n{"loss": "diverged"}\n',
        '{"loss": 1}\n{"loss": 0.9}\n{"loss": ""}\n',
    ],
)
def test_a_cell_that_cannot_be_read_is_named_and_hides_the_earlier_value(tmp_path, text):
    rows, (remark,) = read(tmp_path, text)
    assert last_metrics(rows)["loss"] is None
    assert remark.startswith("m, line 3: loss ")


@pytest.mark.parametrize(
    "text",
    [
        "epoch;loss\n1;0,9\n2;0,4\n",
        'epoch,loss\n1,"0,9"\n2,"0,4"\n',
        "Run 7, on a GPU, with seed one\n\nepoch,loss\n1,0.9\n2,0.4\n",
        "Results;\nSeed;41\n;\nepoch;loss\n1;0.9\n2;0.4\n",
        "epoch,loss\n1,0.9\nepoch,loss\n2,0.4\n",
        "epoch,loss\n1,0.9\n2,0.4\nTotal,1.3\n",
        ",epoch,loss,\n0,1,0.9,\n1,2,0.4,\n",
    ],
)
@pytest.mark.parametrize("required", [(), ("loss",)])
def test_tables_as_people_save_them(tmp_path, text, required):
    assert read(tmp_path, text, required) == ([{"epoch": 1, "loss": 0.9}, {"epoch": 2, "loss": 0.4}], [])


def test_other_numbers_of_the_file_settle_a_comma(tmp_path):
    assert read(tmp_path, "epoch;loss\n1;0,9\n2;1,234\n")[0][-1]["loss"] == 1.234


@pytest.mark.parametrize(
    "text",
    [
        "step,loss,val_loss\n1,0.9,\n2,0.4,\n2,,0.5\n",
        "step,loss,val_loss\n1,0.9,\n2,0.8,0.5\n3,0.4,\n",
        '{"loss": [0.9, 0.4], "val_loss": [0.5]}',
        '{"loss": 0.9, "val_loss": 0.5}\n{"loss": 0.4}',
    ],
)
def test_a_sparse_logger(tmp_path, text):
    rows, remarks = read(tmp_path, text, ("loss", "val_loss"))
    assert (last_metrics(rows)["loss"], last_metrics(rows)["val_loss"], remarks) == (0.4, 0.5, [])


def test_a_column_of_words_is_named_once(tmp_path):
    rows, remarks = read(tmp_path, "loss,phase\n0.9,train\n0.4,train\n")
    assert (rows, remarks) == ([{"loss": 0.9}, {"loss": 0.4}], ["m: no numbers in phase, so not recorded"])


@pytest.mark.parametrize(
    "text",
    [
        "epoch,Split,loss\n1,train,0.9\n1,val,0.7\n2,val,0.5\n2,train,0.1\n",
        '{"mode": "val", "loss": 0.5}\n{"mode": "train", "loss": 0.1}\n',
    ],
)
def test_a_value_belongs_to_its_split(tmp_path, text):
    rows, remarks = read(tmp_path, text)
    assert "loss" not in last_metrics(rows)
    assert "train.loss, val.loss" in remarks[0]
    last = last_metrics(read(tmp_path, text, ("val.loss",))[0])
    assert (last["val.loss"], last["train.loss"]) == (0.5, 0.1)


def printed(label, *chunks):
    reader = PrintedMetrics({"it": label})
    for chunk in chunks:
        reader.feed(chunk)
    return [row.cells["it"] for row in reader.rows()]


@pytest.mark.parametrize(
    ("label", "line", "values"),
    [
        ("Accuracy:", "Test set: Average loss: 0.0451, Accuracy: 9852/10000 (99%)", [0.9852]),
        ("Test set * loss", "Test set: Average loss: 0.0451, Accuracy: 9852/10000 (99%)", [0.0451]),
        ("test ppl", "| End of training | test loss  5.20 | test ppl   181.27", [181.27]),
        ("loss", "\x1b[32mloss\x1b[0m=0.5\rloss=0.4]\rval_loss=9 losses 9", [0.5, 0.4]),
        ("loss", "{'loss': 0.4, 'epoch': 1.0}", [0.4]),
        ("loss", "loss: tensor(0.4, grad_fn=<MeanBackward0>)", [0.4]),
        ("^loss:", "loss: 0.4\ntest loss: 0.9", [0.4]),
        ("accuracy", "The accuracy: 85 %.", [0.85]),
        ("loss", "loss: 3.5\nloss1: 0.2\nloss/kl: 1\nloss[0]: 1\nloss 2: 1\nloss(aux): 1\nkl.loss 1", [3.5]),
        ("recall@1", "recall@1: 0.62 recall@10: 0.91", [0.62]),
        ("mAP50", "mAP50: 0.7\nmAP50-95: 0.4", [0.7]),
        ("Acc", "Acc 0.5 Acc@5 0.9", [0.5]),
        ("Error:", "Train-Error: 0.02, Error: 2.5", [2.5]),
        ("loss", "INFO:root:loss=0.4,acc=0.9", [0.4]),
        ("val loss", "train loss 0.2, val loss 0.9", [0.9]),
        ("train * loss", "train: loss 0.2, val: loss 0.9", [0.2]),
        ("^loss:", "loss: 0.9\n\r 50%|#| 1/2 [00:01<00:01, 9.1it/s]loss: 0.4", [0.9, 0.4]),
        ("准确率", "测试准确率0.93", [0.93]),
    ],
)
def test_printed_metrics(label, line, values):
    assert printed(label, line.encode()) == values


@pytest.mark.parametrize(
    "output",
    [
        "train loss: 0.2, val loss: 0.9",
        "train loss: 0.2\nvalidation loss: 0.9\ntrain loss: 0.1",
        "loss: 3.5\nbest loss: 0.2",
        "generator loss: 0.2, critic loss: 0.9",
        "loss: 0.2loss: 0.2",
    ],
)
def test_a_label_that_fits_two_things_gives_no_value(output):
    assert isinstance(printed("loss:", output.encode())[-1], Unreadable)


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("epoch,loss,acc\n1,0.9,0.1\nepoch,acc,loss\n2,0.8,0.4\n", 0.4),
        ("epoch,loss\n1,0.9\nepoch,lr,loss\n2,0.01,0.4\n", 0.4),
        ("epoch,lr,loss\n1,0.01,0.9\nepoch,loss\n2,0.4\n", 0.4),
        ("epoch,loss,acc\n1,0.9,0.1\n2,0.8\n", None),
    ],
)
def test_a_value_belongs_to_the_header_above_it(tmp_path, text, last):
    assert last_metrics(read(tmp_path, text)[0])["loss"] == last


def test_a_printed_nan_is_not_passed_over():
    assert math.isnan(printed("loss:", b"loss: 0.4\nloss: nan\n")[-1])
    assert printed("loss:", b"loss: 0.4\nloss: --\n")[-1] == Unreadable("--")


@given(st.data())
def test_it_does_not_matter_where_the_output_is_cut(data):
    text = "é loss: 0.25\r\nnothing\n\rloss: 1e-3".encode()
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=6)))
    reader = PrintedMetrics({"it": "loss:"})
    for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True):
        reader.feed(text[start:end])
    assert [(row.line, row.cells["it"]) for row in reader.rows()] == [(1, 0.25), (4, 0.001)]


def test_a_rare_metric_outlasts_a_flood_of_another():
    reader = PrintedMetrics({"rare": "rare", "loss": "loss"})
    reader.feed(b"rare 7\n" + b"loss 1\n" * (2 * MAX_VALUES + 1))
    rows = reader.rows()
    assert (rows[0].cells, len(rows)) == ({"rare": 7}, MAX_VALUES + 1)
