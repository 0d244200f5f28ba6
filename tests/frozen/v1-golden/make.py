"""Write runs.tar.xz: made-up records of the six -v1 protocols, with the summaries that release 1.0.0 gives.

It imports that release's own modules, so it runs only at commit 169f11f, with BENCHSEAL_DATA set. No public
data is stored: MNIST's test labels and HumanEval's problems are left out, and in `predictions` a `-` stands
for the right label. tests/whole/test_golden.py puts them back.
"""

import gzip
import io
import os
import tarfile
import tempfile
from pathlib import Path

from benchseal.claims import Deviation
from benchseal.files import FolderFiles
from benchseal.protocols.corpus import CorpusRecord, pinned_tasks
from benchseal.provenance import Machine, Process
from benchseal.recompute import recompute, unplanned_outcome
from benchseal.records import digest, encode, encode_line, sha256
from msgspec.structs import replace

from benchseal import run_format as layout
from benchseal.protocols import MODULES, anchors, course, model, protocol_named, selfcheck, testbed
from benchseal.protocols.ipo import records as ipo
from benchseal.protocols.ipo.grading import grade
from benchseal.protocols.ipo.pins import encode_problems
from benchseal.protocols.ipo.tasks import make_tasks, sample_tasks
from benchseal.protocols.mnist import pins
from benchseal.protocols.mnist import records as mnist
from benchseal.protocols.polyglot import records as polyglot
from benchseal.protocols.polyglot.deviations import AIDERS, PROMPTS, fixed_order
from benchseal_runners.ipo.problems import load_problems

DATA = Path(os.environ["BENCHSEAL_DATA"])
LABELS = gzip.decompress((DATA / "mnist/t10k-labels-idx1-ubyte.gz").read_bytes())
HUMANEVAL = load_problems(DATA / "ipo/HumanEval.jsonl.gz").problems

START = 1_790_000_000_000
UNIT_MS = 700_000
HASH = sha256(b"made up")
MACHINE = Machine("0" * 16, "Made-up CPU", 8, 16384, "x86_64", "Linux", "6.1", ())
PROCESS = encode(Process(START, MACHINE, "3.12.0", {}, "1.0.0", HASH, None))
WHO = layout.process_id(PROCESS)
DOCKER = testbed.SandboxRecord(
    "docker", HASH, {}, 4, 6144, 256, ("network", "user", "gpu", "read-only", "cpus", "memory", "processes")
)
BUBBLEWRAP = replace(DOCKER, backend="bubblewrap", cpus=2, enforced=("network", "user", "gpu", "read-only"))
UNCONFINED = replace(DOCKER, backend="none", image_sha256=None, enforced=())
MODEL = model.ModelIdentity("made-up-7b", "remote", prices=model.Prices(150_000, 75_000, 600_000))
DOUBLE = model.ModelIdentity("double", "local", test_double=True)

RUNS = {}
STORED = {}
"""What is stored in place of a file that holds public data; None for nothing."""


def add(run, protocol, spec, results, *, units=None, notes=(), events=(), reason=None, **more):
    """Add one runner to a run. `results` are by unit; a function is called with its unit's start."""
    runner = protocol_named(protocol).runner
    files = RUNS.setdefault(run, {layout.process_path(WHO): PROCESS})
    carried = more.get("carried", {})
    hashes = {name: sha256(data) for name, data in carried.items()}
    inputs = more.get("inputs", hashes)
    plan = layout.Plan(protocol, spec, tuple(units or results), inputs, hashes, {}, more.get("seen", ()))
    files[f"{runner}/plan.json"] = encode(plan)
    files |= {f"{runner}/inputs/{name}": data for name, data in carried.items()}
    journal = [layout.Opened(START, WHO, {}), *events]
    taken_over = {event.unit for event in events if isinstance(event, layout.Carried)}
    for number, (unit, result) in enumerate(results.items(), 1):
        started = START + number * UNIT_MS
        folder = layout.unit_folder(runner, unit)
        attached = more.get("attached", {}).get(unit, {})
        listed = {name: layout.Attachment(name, sha256(data), len(data)) for name, data in attached.items()}
        result = result(started) if callable(result) else result
        took = 610_000 if getattr(result, "out_of_time", False) else 20_000 + 37 * number
        files[f"{folder}/record.json"] = encode(layout.Entry(unit, WHO, started, took, listed, result))
        files |= {f"{folder}/{name}": data for name, data in attached.items()}
        if unit not in taken_over:
            journal.append(layout.Started(started, WHO, unit))
    for number, note in enumerate(notes, 1):
        entry = layout.Entry(f"{number:04}", WHO, START, 0, {}, note)
        files[f"{runner}/notes/{number:04}/record.json"] = encode(entry)
    end = START + (len(results) + 1) * UNIT_MS
    journal.append(layout.Closed(end, WHO, "stopped" if reason else "finished", reason))
    files[f"{runner}/journal.jsonl"] = b"".join(map(encode_line, journal))


def exchange(started, parameters, purpose="edit", **changes):
    usage = model.Usage(900, 120, 300, 40)
    sent = (purpose, started, 500, parameters, 3000, HASH, HASH)
    return replace(model.Exchange(*sent, 200, "reply", None, "stop", usage, "made-up-7b"), **changes)


def fault(outcome, status=None, **more):
    return {"outcome": outcome, "status": status, "usage": None, "finish_reason": None, **more}


def ready(context=32768):
    return model.Ready(4000, 600, context, (exchange(START, {"max_tokens": 16}, "warm-up"),))


def troubled_notes():
    refusal = fault("refused-parameter", 400, refused_parameter="temperature")
    return (
        model.CommandRan("before", "./start", 0, 10),
        ready(None),
        model.Abandoned("warm-up", "no answer", (exchange(START + 1000, {}, "warm-up", **fault("timeout")),)),
        model.Abandoned("one", "HTTP 400", (exchange(START + 2000, {"max_tokens": 64}, **refusal),)),
        model.Abandoned("two", "no answer", (exchange(START + 3000, {}, **fault("unanswered")),)),
        model.ServerUse(3, 2048, None, None, None),
        model.CommandRan("after", "./stop", 3, 10),
        model.CommandRan("after", "./stop", None, 10),
    )


def tested(exit_code=0, passed=("a", "b"), failed=(), skipped=()):
    return testbed.TestRun(exit_code, 1500, testbed.TestInventory(passed, failed, skipped))


FAILED = tested(1, ("a",), ("b",))
CHECKED = selfcheck.TaskCheck(tested(), FAILED, ())
PINNED = CorpusRecord("pinned", digest(pinned_tasks()), 225, dict(pinned_tasks()))


def corpus(*names, kind="own"):
    tasks = {name: sha256(name.encode()) for name in names}
    return CorpusRecord(kind, digest(tasks), len(tasks), tasks)


def toolchains(tasks, **versions):
    versions = versions or {"jdk": "21.0.9", "unpinned": "1"}
    return tuple(testbed.Toolchain(language, versions, HASH) for language in tasks.languages)


def add_selfcheck(run, tasks, results=None, sandbox=DOCKER, linter=None, versions=None, **more):
    spec = selfcheck.SelfcheckSpec(tasks, sandbox, toolchains(tasks, **(versions or {})), linter)
    results = dict.fromkeys(tasks.tasks, CHECKED) if results is None else results
    add(run, "selfcheck-v1", spec, results, units=tasks.tasks, **more)


def attempt(test=FAILED, requests=({},), missing=False, lost_ms=0, **edit):
    """A function from a start and the request's parameters to one attempt."""
    made = polyglot.Edit({"solution": "mine"}, True, (), 0, False, 0, None, 0, 0, 0)

    def at(started, parameters):
        exchanges = tuple(
            exchange(started + 600 * number, **{"parameters": parameters, **request})
            for number, request in enumerate(requests)
        )
        return polyglot.Attempt(exchanges, replace(made, **edit), 4000, lost_ms, test, missing, 0, 0)

    return at


def task_run(*attempts, altered=(), out_of_time=False):
    def at(started, parameters):
        made = tuple(one(started + 6000 * number, parameters) for number, one in enumerate(attempts))
        audit = polyglot.Audit(altered, 30) if made[-1].test.passed else None
        return polyglot.TaskRun(made, out_of_time, audit)

    return at


PASS = task_run(attempt(tested()))
REPAIRS = ({"purpose": "summary"}, {}, {"purpose": "format-repair"}, {"purpose": "lint-repair"})
RETRIED = (fault("transient", 503), {"purpose": "probe"}, {"usage": None})
ENDINGS = (
    PASS,
    task_run(attempt(), attempt(tested(), REPAIRS)),
    task_run(attempt(tested(), RETRIED, lost_ms=1200)),
    task_run(attempt(tested(), files={"solution": "official\r\n"})),
    task_run(attempt(tested(), files={}, applied=False)),
    task_run(attempt(tested(0, ("a",), (), ("b",)))),
    task_run(attempt(tested(0, ("a", "b"), ("c", "d")))),
    task_run(attempt(tested(), files={"solution": "mine", "checks": ""}), altered=("checks", "support")),
    task_run(attempt(), attempt()),
    task_run(attempt(), attempt(tested(1, ()))),
    task_run(attempt(), attempt(tested(1, ()), missing=True)),
    task_run(attempt(), attempt(files={}, applied=False, malformed=1)),
    task_run(attempt(), attempt(crash="ValueError")),
    task_run(attempt(), attempt(requests=({"finish_reason": "length"},))),
    task_run(attempt(), attempt(requests=(fault("context-exhausted", 400),), files={})),
    task_run(attempt(), attempt(requests=(), files={}, over_limit=True)),
    task_run(attempt(), attempt(tested(None, ()))),
    task_run(attempt(requests=(fault("timeout"), {"purpose": "probe"}), files={}), out_of_time=True),
    task_run(attempt(requests=(fault("timeout"), {"purpose": "probe", "finish_reason": "length"}), files={}),
             attempt(tested())),
)  # fmt: skip
CONTROLS = (
    "CMakeLists.txt CMakePresets.json a.cmake a_test.cpp build/a test/a go.mod go.sum go.work a_test.go "
    "vendor/a a.gradle a.gradle.kts gradle.properties gradle/a .gradle/a buildSrc/a src/test/a package.json "
    ".npmrc jest.config.js babel.config.js .babelrc a.spec.js a.test.js node_modules/a __tests__/a "
    "__mocks__/a deep/conftest.py pytest.ini pytest.toml pyproject.toml setup.cfg tox.ini a_test.py "
    "test_a.py pytest.py unittest.py unittest/a Cargo.toml Cargo.lock build.rs rust-toolchain.toml .cargo/a "
    "tests/a target/a harmless"
)


def add_polyglot(run, tasks, endings=(PASS,), *, done=None, notes=None, sent=None, more=None, **changes):
    reference = {"solution": polyglot.text_sha256("official")}
    facts = polyglot.TaskFacts(("solution",), ("checks", "support"), reference, ("a", "b"))
    aider = polyglot.AiderRecord("0.86.2", next(iter(AIDERS)), {})
    testbed_and_order = (DOCKER, toolchains(tasks), (), fixed_order(tasks.tasks))
    spec = polyglot.PolyglotSpec(
        MODEL, polyglot.Rules(), aider, PROMPTS, tasks, *testbed_and_order, dict.fromkeys(tasks.tasks, facts)
    )
    spec = replace(spec, **changes)
    units = polyglot.unit_ids(spec)
    results = {
        unit: lambda started, n=number: endings[n % len(endings)](started, sent or spec.rules.parameters)
        for number, unit in enumerate(units[:done])
    }
    notes = (polyglot.Installed(900, 100), *(notes or [ready()]))
    add(run, "polyglot-v1", spec, results, units=units, notes=notes, **(more or {}))


def coding_runs():
    two = corpus("go/two", "python/one")
    add_selfcheck("polyglot-local-benchmark", PINNED, sandbox=BUBBLEWRAP)
    add_polyglot("polyglot-local-benchmark", PINNED, ENDINGS, sandbox=BUBBLEWRAP, preflight=("cpp/clock",))
    add_polyglot("polyglot-real-data", PINNED)
    subset = replace(PINNED, tasks={task: PINNED.tasks[task] for task in ("cpp/bank-account", "cpp/clock")})
    add_selfcheck("polyglot-subset", subset)
    add_polyglot("polyglot-subset", subset, aider=polyglot.AiderRecord("0.86.3.dev", list(AIDERS)[1], {}))
    add_polyglot("polyglot-double", two, model=DOUBLE, sandbox=UNCONFINED)
    add_polyglot("polyglot-samples", corpus("python/one", kind="samples"), prompts={})
    each = corpus(*(f"{language}/one" for language in PINNED.languages))
    writes_controls = task_run(attempt(tested(), files=dict.fromkeys(CONTROLS.split(), "")))
    add_polyglot("polyglot-audit", each, [writes_controls])
    add_polyglot("polyglot-stopped", each, ENDINGS, done=2, more={"reason": "The endpoint went away."})
    add_polyglot("polyglot-nothing-done", two, done=0)

    rules = ("diff", 1024, 1, False, "c", False, False, 1, 0.7, 1.0, 7, "é" * 90, 8192, 1024, 60, 30)
    add_polyglot(
        "polyglot-own-rules",
        two,
        rules=polyglot.Rules(*rules),
        aider=polyglot.AiderRecord("0.1", HASH, {}),
        prompts=PROMPTS | {"test_failures": HASH},
        order=fixed_order(two.tasks)[::-1],
        sandbox=replace(DOCKER, cpus=8, memory_mib=1024, processes=64),
        toolchains=toolchains(two, **dict.fromkeys(testbed.PROTOCOL_VERSIONS, "210")),
    )
    sent = {"top_p": 1, "seed": 20261015, "max_completion_tokens": 8192}
    add_polyglot("polyglot-troubled-endpoint", two, notes=troubled_notes(), sent=sent)

    gaps = {
        "uncovered": {"results": {"go/two": CHECKED}, "reason": "Interrupted."},
        "failed": {
            "results": dict.fromkeys(two.tasks, replace(CHECKED, reference=replace(tested(), exit_code=1)))
        },
        "other-sandbox": {"sandbox": UNCONFINED},
        "other-toolchain": {"versions": {"go": "1.22.0"}},
    }
    for name, gap in gaps.items():
        add_selfcheck(f"polyglot-selfcheck-{name}", two, **gap)
        add_polyglot(f"polyglot-selfcheck-{name}", two)

    lint = tuple(
        selfcheck.Lint(*read)
        for read in (("a.h", "c", True), ("a.h", "cpp", False), ("b.h", "cpp", True), ("a.cpp", None, True))
    )
    odd = {
        "cpp/flaky": selfcheck.TaskCheck(tested(), FAILED, lint, FAILED),
        "go/empty": selfcheck.TaskCheck(tested(0, ()), tested(0, ()), lint[3:]),
        "rust/skips": selfcheck.TaskCheck(tested(skipped=("c",)), tested(None, ()), lint[1:2]),
    }
    events = [layout.Carried(START, WHO, unit) for unit in ("go/empty", "rust/skips")]
    add_selfcheck("selfcheck-findings", corpus(*odd), odd, linter="0.86.2", events=events)


def add_anchors(run, exit_codes, repeats=2, **more):
    tasks = dict.fromkeys(("修复", "feature", "flaky"), anchors.AnchorTask("./agent", "./check", 60_000))
    spec = anchors.AnchorsSpec(tasks, repeats)
    units = anchors.trial_ids(spec)
    trials = (anchors.Trial(anchors.Step(0, 900), anchors.Step(code, 90), HASH) for code in exit_codes)
    add(run, "anchors-v1", spec, dict(zip(units, trials, strict=False)), units=units, **more)


def anchor_runs():
    again = [layout.Started(START, WHO, unit) for unit in ("修复/1", "flaky/1")]
    events = (*again, layout.Closed(START, WHO, "stopped", "Interrupted."), layout.Opened(START, WHO, {}))
    add_anchors("anchors-resumed", (0, 1, 0, 0, None, 1), events=events)
    add_anchors("anchors-stopped", (0,), reason="Interrupted.")
    add_anchors("anchors-plan-deviation", (0, 0, 0), 1, seen=(Deviation("planned", "noted", "a", "b"),))


def add_mnist(run, lessons=tuple(pins.LESSONS), seeds=pins.SEEDS, dataset="mnist", *, device="cpu", **more):
    """`changes` replaces fields of the units that it names, and `wrong` predictions are all 0."""
    overrides, changes, wrong = more.get("overrides", {}), more.get("changes", {}), more.get("wrong", 150)
    real = dataset == "mnist" and not more.get("other_data")
    labels = LABELS if real else bytes(8) + bytes(range(10)) * (pins.SIZES[dataset][1] // 10)
    inputs = pins.MNIST_SHA256 | {pins.TEST_LABELS: sha256(labels)}
    inputs |= {} if real else {pins.TEST_IMAGES: HASH}
    budgets = {name: replace(pins.LESSONS[name].budget, **more.get("budget", overrides)) for name in lessons}
    planned = {name: mnist.PlannedLesson(HASH, budget) for name, budget in budgets.items()}
    header = b'{"w":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}'
    checkpoint = len(header).to_bytes(8, "little") + header + b"\1"
    weights = digest({"w": ("U8", (1,), sha256(b"\1"))})
    gpu, peak = ("Made-up GPU", 2**20) if device == "cuda" else (None, None)
    results, attached = {}, {}
    for lesson, seed in ((lesson, seed) for lesson in lessons for seed in seeds):
        rules, budget, unit = pins.LESSONS[lesson], budgets[lesson], mnist.unit_id(lesson, seed)
        train, evaluated = rules.sizes(dataset)
        metrics, predictions = dict.fromkeys(rules.metrics, 1 / seed), None
        if rules.classifies:
            predictions = "0" * wrong + "".join(map(str, labels[8 + wrong :]))
            metrics["eval_acc"] = (evaluated - wrong + labels[8 : 8 + wrong].count(0)) / evaluated
        steps = -(-train // budget.batch_size)
        epochs = tuple(mnist.Epoch(n + 1, steps, train, evaluated, metrics) for n in range(budget.epochs))
        threads = more.get("threads", 1)
        config = mnist.Config(lesson, seed, dataset, inputs, HASH, budget, device, gpu, threads, "AVX2", "2")
        options = ("--dataset", dataset, "--seed", str(seed), "--device", device, "--out", "out")
        command = ("python", "-m", pins.MODULE, lesson, *options)
        result = mnist.LessonRun(lesson, seed, command, 0, config, epochs, predictions, weights, peak)
        results[unit] = result = replace(result, **changes.get(unit, {}))
        attached[unit] = {mnist.CONFIG: encode(config), mnist.LOG: b"trained\n"}
        attached[unit][mnist.METRICS] = b"".join(map(encode_line, result.epochs))
        if result.weights_sha256:
            attached[unit] |= {mnist.CHECKPOINT: checkpoint, mnist.SAMPLES: b"a picture"}
    units = tuple(results)
    done = {unit: results[unit] for unit in units[: more.get("done")]}
    spec = mnist.MnistSpec(dataset, device, seeds, planned, overrides)
    carried = {pins.TEST_LABELS: labels}
    add(run, pins.NAME, spec, done, units=units, carried=carried, inputs=inputs, attached=attached)
    if real:
        STORED[run, f"mnist/inputs/{pins.TEST_LABELS}"] = None
        for unit, result in done.items():
            if result.predictions:
                path = f"{layout.unit_folder('mnist', unit)}/record.json"
                masked = result.predictions[:wrong].ljust(len(result.predictions), "-")
                STORED[run, path] = RUNS[run][path].replace(result.predictions.encode(), masked.encode())


def mnist_runs():
    add_mnist("mnist-real-data")
    add_mnist("mnist-generated-digits", dataset="fake", device="cuda")
    add_mnist("mnist-below-the-floor", other_data=True, wrong=1000)
    add_mnist("mnist-stopped", ("mlp",), dataset="fake", done=1)
    overrides = {"epochs": 2, "batch_size": 32, "learning_rate": 1e-05, "steps": 5, "samples": 16}
    overrides |= {"max_train_batches": 3, "max_eval_batches": 4}
    add_mnist("mnist-overrides", ("diffusion",), (41,), "fake", overrides=overrides)
    other = {"changes": {"gan/41": {"command": ("python", "train.py")}}, "budget": {"epochs": 1}}
    add_mnist("mnist-undeclared-overrides", ("gan",), (41,), "fake", threads=4, **other)
    broken = (mnist.Epoch(1, 1, 1, 1, {"train_loss": None, "train_kl": None}),)
    failures = {
        "lenet/41": {"exit_code": 1, "epochs": (), "predictions": None, "weights_sha256": None},
        "lenet/42": {"exit_code": None, "epochs": (), "predictions": None, "weights_sha256": None},
        "lenet/43": {"predictions": None, "weights_sha256": None},
        "vae/41": {"epochs": broken},
        "vae/42": {"peak_cuda_bytes": 0},
        "vae/43": {"weights_sha256": None},
    }
    add_mnist("mnist-failed", ("lenet", "vae"), dataset="fake", device="cuda", changes=failures)


def add_course(run, tries, planned=None, device="cpu", **more):
    declared = (1, "real", {}, ("model.pt", "*.png"), "metrics.csv", ("loss", "accuracy"), False)
    lesson = course.CourseLesson(HASH, ("{python}", "{script}"), "course", (41,), 3600, *declared)
    names = [f"{number}/train.py" for number in range(max(2, len(tries)))]
    lessons = dict.fromkeys(names, lesson) | {names[1]: replace(lesson, model_free=True)}
    results = {
        mnist.unit_id(name, 41): course.CourseRun(name, 41, ("python", name), {}, attempts)
        for name, attempts in zip(names, tries, strict=False)
    }
    units = [mnist.unit_id(name, 41) for name in names[:planned]]
    add(run, "course-v1", course.CourseSpec("课程", device, lessons), results, units=units, **more)


def course_runs():
    written = {glob: {"file": course.Artifact(HASH, 7)} for glob in ("model.pt", "*.png")}
    rows = ({"loss": 0.5, "val_loss": None}, {"accuracy": 1e-07})
    good = course.Attempt(0, rows, written, "3.12.0", "2", None, None)
    crashed = replace(good, exit_code=1)
    add_course("course-executed", [(good,), (crashed, good)])
    add_course("course-subset", [(good,)], 1, events=[layout.Started(START, WHO, "0/train.py/41")])
    add_course("course-stopped", [(good,)], reason="Interrupted.")
    empty = replace(
        good, epochs=({"loss": None},), artifacts={"model.pt": {"file": course.Artifact(HASH, 0)}}
    )
    tries = [(good,), (good,), (crashed, crashed), (replace(good, exit_code=None),), (empty,)]
    add_course("course-failed", tries, device="cuda")


PROGRAM = "def f(x):\n    return x * {}\n"
VALUES = ("[1, (2.5,)]", "{'a': {1, 2}}", "'六'", "set()", "b'x'", "-1e-07", "True")
OWN = {f"Own/{n}": ipo.IpoProblem(f"Own/{n}", "Multiply.", PROGRAM.format(n), ()) for n in (1, 2, 3, 7)}


def extraction(problem, program, factor=None, rejections=(), passed=True):
    """Without a factor, the problem's one assert is rejected."""
    name = problem.function_name or "f"
    if factor is None:
        rejections = rejections or (ipo.Rejection("assert", 0, None, "reference", "no-call", ""),)
        return ipo.Extraction(name, program, program, 1, passed, (), rejections)
    origins = (("assert", 0), ("assert", 1), ("listed", None), *[("synthetic", None)] * 4)
    triples = tuple(
        ipo.Triple(*origin, str(x), str(x * factor), str(x * factor), True, x != 6, factor == 1)
        for x, origin in enumerate(origins)
    )
    if factor == 1:
        pairs = zip(triples, VALUES, strict=True)
        triples = tuple(replace(one, input=x, expected_output=x, actual_output=x) for one, x in pairs)
    if factor == 3:
        triples = (*triples[:2], replace(triples[2], actual_output="'六'", is_correct=False), *triples[3:])
    asserts = len({0, 1} | {item.assertion for item in rejections if item.origin == "assert"})
    return ipo.Extraction(name, program, program, asserts, passed, triples, rejections)


def add_ipo(run, problems=OWN, *, changed=None, done=None, notes=(), sent=None, reason=None, **changes):
    python = testbed.Toolchain("python", {"python": "3.10.12"}, HASH)
    work = ("reference", 0, 4, 2, 0, 2048, None, DOCKER, python, ())
    spec = replace(ipo.IpoSpec("own", tuple(problems), len(problems), *work), **changes)
    carried = {ipo.PROBLEMS: encode_problems(problems.values())}
    public = problems is HUMANEVAL
    if public:
        STORED[run, f"ipo/inputs/{ipo.PROBLEMS}"] = None
    programs = {name: PROGRAM.format(2) if public else problems[name].reference for name in spec.problems}
    if spec.programs == "samples":
        carried[ipo.SAMPLES] = encode(programs)
    asked = (exchange(START, sent or spec.sampling, "answer"),)
    results = {unit: ipo.Written(programs[unit.partition(":")[2]], asked) for unit in spec.program_units}
    found = {}
    for name, program in programs.items():
        how = {"factor": None if public else int(name[4:]), **(changed or {}).get(name, {})}
        found[name] = extraction(problems[name], program, **how)
    results |= found
    results |= dict.fromkeys(spec.answer_units, ipo.Answer(None, None, "", (), None, ()))
    sample = sample_tasks(spec, make_tasks(spec, found))
    for number, (unit, task) in enumerate(zip(spec.answer_units, sample, strict=False)):
        right = f"<think>So.</think><answer>{task.answer}</answer>"
        completion = (
            right,
            "<think>So.</think><answer>oops(</answer>",
            f"<answer>{task.answer}</answer>",
            f"So.</think><answer>{task.answer}</answer>",
            f" <think>\r\nSo.</think>\r\n<answer>```python\n{task.answer}\n```</answer>\n",
        )[number % 5]
        returned = [output for _, output in getattr(task.truth, "hidden", ())]
        returned += [task.truth.output] if task.kind == "abduction" else []
        returned = () if number % 5 in (1, 2, 3) else tuple(returned)
        calls = iter(returned)
        earned = grade(task.truth, completion, lambda _, calls=calls: next(calls, None))
        results[unit] = ipo.Answer(task.id, task.kind, completion, returned, earned, asked)
    results = dict(list(results.items())[:done])
    add(run, "ipo-v1", spec, results, units=spec.units, notes=notes, carried=carried, reason=reason)


def ipo_runs():
    slow = {"rejections": (ipo.Rejection("assert", 0, None, "reference", "timeout", ""),), "passed": False}
    changed = {"HumanEval/0": {"factor": 2}, "HumanEval/1": slow, "HumanEval/2": slow}
    public = {"source": "humaneval", "changed": changed}
    add_ipo("ipo-real-data", HUMANEVAL, programs="model", model=MODEL, answers=3, notes=[ready()], **public)
    add_ipo("ipo-own-programs", HUMANEVAL, programs="samples", **public)
    reasons = ipo.Reason.__args__
    rejections = (
        *(ipo.Rejection("assert", n, None, "reference", reason, "") for n, reason in enumerate(reasons, 2)),
        *(ipo.Rejection("synthetic", None, "9", "program", reason, "") for reason in reasons),
    )
    skipped = (ipo.SkippedRow("own.jsonl", 5, "has no tests"),)
    rejected = {"Own/7": {"rejections": rejections, "passed": False}}
    add_ipo("ipo-answers", changed=rejected, model=MODEL, answers=25, skipped=skipped, notes=[ready()])
    python = testbed.Toolchain("python", {"python": "3.13.1"}, HASH)
    asking = {"model": DOUBLE, "answers": 2, "sent": {"max_completion_tokens": 2048}}
    add_ipo("ipo-troubled-endpoint", notes=troubled_notes(), sandbox=BUBBLEWRAP, python=python, **asking)
    add_ipo("ipo-samples", source="samples", changed={"Own/2": {"factor": None, **slow}}, sandbox=UNCONFINED)
    add_ipo("ipo-failed", source="samples", changed={"Own/2": {"passed": False}})
    add_ipo("ipo-subset", available=9)
    add_ipo("ipo-stopped", done=1, reason="Interrupted.")


def unplanned_runs():
    for name in MODULES:
        protocol = protocol_named(name)
        endings = {
            "planned": (),
            "skipped": (layout.Closed(START, WHO, "skipped", "No model is set."),),
            "unstarted": (layout.Closed(START, WHO, "stopped", "No sandbox works here."),),
        }
        for ending, journal in endings.items():
            files = RUNS[f"{name}-{ending}"] = dict(unplanned_outcome(protocol, journal).derived)
            if journal:
                files[layout.process_path(WHO)] = PROCESS
                files[f"{protocol.runner}/journal.jsonl"] = encode_line(journal[0])


def summarised(files):
    runners = tuple(name for name in layout.RUNNERS if any(path.startswith(f"{name}/") for path in files))
    files = files | {"run.json": encode(layout.RunManifest(1, START, runners))}
    with tempfile.TemporaryDirectory() as folder:
        for path, data in files.items():
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_bytes(data)
        run = recompute(FolderFiles(Path(folder)), sealed=False)
    assert not run.problems, run.problems
    return files | dict(run.unwritten)


def main():
    for add_runs in (coding_runs, anchor_runs, mnist_runs, course_runs, ipo_runs, unplanned_runs):
        add_runs()
    with tarfile.open(Path(__file__).with_name("runs.tar.xz"), "w:xz") as archive:
        for run, files in RUNS.items():
            for path, data in summarised(files).items():
                data = STORED.get((run, path), data)
                if data is not None:
                    member = tarfile.TarInfo(f"{run}/{path}")
                    member.size = len(data)
                    archive.addfile(member, io.BytesIO(data))


if __name__ == "__main__":
    main()
