import re
from dataclasses import replace

import pytest

from benchseal.protocols.shared.testbed import TEST_THREADS, thread_deviations, toolchain_deviations
from benchseal_runners.exercism.corpus import load_corpus
from benchseal_runners.exercism.languages import laid_out, reference_files, run_tests, testing, toolchains
from benchseal_runners.exercism.languages.installing import command_for, mounts_for
from benchseal_runners.exercism.languages.language import LOCKS
from benchseal_runners.exercism.languages.table import NAMES, language_named
from benchseal_runners.sandbox import Command, Mount, open_sandbox
from tests.exercism.references import reference_outcome
from tests.sandboxes import any_sandbox, require  # noqa: F401

SAMPLES = load_corpus("samples").select()


def run(sandbox, task, files, **options):
    with laid_out(sandbox, task, files) as folder:
        return run_tests(sandbox, task, folder, **options)


def extended(task, path, line):
    return replace(task, files={**task.files, path: task.files[path] + f"\n{line}\n".encode()})


@pytest.mark.parametrize("language", NAMES)
@pytest.mark.parametrize(("backend", "name"), [("bubblewrap", "bus-fare"), ("docker", "shelf-label")])
def test_a_reference_passes_with_its_tests_listed(language, backend, name):
    task = SAMPLES[f"{language}/{name}"]
    with open_sandbox(require(backend)) as sandbox:
        tested = reference_outcome(sandbox, task)
    assert tested.run.passed, tested.log
    assert len(tested.run.tests.passed) >= 3
    assert (tested.run.tests.failed, tested.run.tests.skipped) == ((), ())


def timeless(log):
    """Less the times, and the order in which parallel tests end."""
    return sorted(re.sub(r"\b[\d.]+ ?m?s\b| \([\d.]+ m?s\)", "", log).splitlines())


@pytest.fixture
def go_compiles_once(any_sandbox, monkeypatch):  # noqa: F811
    """Plain runs share a Go cache that starts empty, so only the first compiles the standard library."""

    def command_with_cache(*arguments, plain):
        command = command_for(*arguments, plain=plain)
        if not plain:
            return command
        cache = Mount(kept.path, "/opt/go-build", writable=True)
        return replace(
            command, mounts=(*command.mounts, cache), env={**command.env, "GOCACHE": "/opt/go-build"}
        )

    monkeypatch.setattr(testing, "command_for", command_with_cache)
    with any_sandbox.folder("go-build") as kept:
        yield


@pytest.mark.usefixtures("go_compiles_once")
@pytest.mark.parametrize("language", ["go", "python", "rust"])
def test_a_stub_fails_and_the_caches_change_nothing_that_is_printed(any_sandbox, language):  # noqa: F811
    task = SAMPLES[f"{language}/bus-fare"]
    ours, plain = (run(any_sandbox, task, {}, plain=plain) for plain in (False, True))
    assert ours.run.exit_code == plain.run.exit_code != 0
    task = SAMPLES[f"{language}/shelf-label"]
    ours, plain = (run(any_sandbox, task, reference_files(task), plain=plain) for plain in (False, True))
    assert timeless(ours.log) == timeless(plain.log)


@pytest.mark.parametrize("language", ["java", "javascript"])
@pytest.mark.parametrize("compiles", [True, False])
def test_a_tuned_runtime_prints_the_same_failures(language, compiles):
    task = SAMPLES[f"{language}/bus-fare"]
    files = {} if compiles else {task.solution[0]: b"class ) {"}
    with open_sandbox(require("bubblewrap")) as sandbox:
        ours, plain = (run(sandbox, task, files, plain=plain) for plain in (False, True))
    assert ours.run.exit_code == plain.run.exit_code != 0
    assert bool(ours.run.tests.failed) == compiles
    # Gradle repeats a task's heading after a pause.
    asides = re.compile(r"^(> Task .*|.*Daemon.*|)\n", re.MULTILINE)
    assert timeless(asides.sub("", ours.log)) == timeless(asides.sub("", plain.log))


LOOKS_AT_NODE = b"""export const fare = () => {
  const types = (it) => Object.entries(it).map(([name, value]) => `${name} ${typeof value}`);
  const shown = ['console', 'fs', 'os', 'util', 'vm'].flatMap((name) => types(require(name)));
  const child = require('child_process').execSync('node -p process.execArgv.length');
  const snapshot = require('fs').readFileSync('/proc/self/cmdline').includes('jest.snapshot');
  const seen = [shown.sort(), process.execArgv, child, Error.stackTraceLimit];
  throw new Error(`<${seen}> ${snapshot} ${Math.random()}`);
};"""


def test_jest_starts_from_its_snapshot_and_tests_see_the_usual_node(any_sandbox):  # noqa: F811
    task = SAMPLES["javascript/bus-fare"]
    logs = [
        run(any_sandbox, task, {task.solution[0]: LOOKS_AT_NODE}, plain=plain).log
        for plain in (False, False, True)
    ]
    found = [re.search(r"<(\w[^>]*)> (true|false) ([\d.]+)", log).groups() for log in logs]
    seen, from_snapshot, drawn = zip(*found, strict=True)
    assert from_snapshot == ("true", "true", "false")
    assert seen[0] == seen[2]
    assert "Console function" in seen[0]
    assert drawn[0] != drawn[1]


def test_jest_has_no_snapshot_for_code_with_worker_threads(any_sandbox):  # noqa: F811
    """With one, the 50 workers of `parallel-letter-frequency` missed their 5 s on a busy machine."""
    task = SAMPLES["javascript/bus-fare"]
    log = run(any_sandbox, task, {task.solution[0]: b"import 'node:worker_threads';" + LOOKS_AT_NODE}).log
    assert re.search(r"> (true|false) 0", log)[1] == "false"


@pytest.mark.parametrize(("added", "tries"), [(b"", False), (b"# Edited", True)])
def test_cmake_tries_the_compiler_only_for_an_edited_build_and_prints_the_same(any_sandbox, added, tries):  # noqa: F811
    task = SAMPLES["cpp/bus-fare"]
    # Ending the build here spares the plain command Catch2's main.
    task = extended(task, "CMakeLists.txt", "set(CMAKE_CXX_FLAGS -fno-such-option)")
    files = {"CMakeLists.txt": task.files["CMakeLists.txt"] + added}
    with laid_out(any_sandbox, task, files) as folder:
        ours = run_tests(any_sandbox, task, folder).log
        assert bool(list(folder.path.glob("build/CMakeFiles/*/CompilerIdCXX"))) == tries
    assert "compiler identification is GNU" in ours
    assert ours == run(any_sandbox, task, files, plain=True).log


SAYS_HOW_IT_RUNS = b"""class BusFare {
    static int fare(int zones, int age) {
        var options = java.lang.management.ManagementFactory.getRuntimeMXBean().getInputArguments();
        throw new Error(System.getProperty("java.vm.info") + options);
    }
}"""


def test_javas_tests_start_from_their_archive(any_sandbox):  # noqa: F811
    """The JVM drops an archive that does not fit the class path, and says nothing."""
    task = SAMPLES["java/bus-fare"]
    log = run(any_sandbox, task, {task.solution[0]: SAYS_HOW_IT_RUNS}).log
    assert re.search(r"mixed mode, sharing\[.*/tests\.jsa", log), log


HIDES_ASSERTJ = b"""package org.assertj.core.api;
public class Assertions {
    public static Assertions assertThat(int actual) { throw new Error("the task's own class"); }
    public void isEqualTo(int expected) {}
}"""


def test_a_java_tasks_classes_come_before_the_libraries_as_upstream():
    task = SAMPLES["java/bus-fare"]
    files = reference_files(task) | {"src/main/java/org/assertj/core/api/Assertions.java": HIDES_ASSERTJ}
    with open_sandbox(require("bubblewrap")) as sandbox:
        assert "Error: the task's own class" in run(sandbox, task, files).log


NEEDS_JSON = (
    b"class BusFare { static int fare(int zones, int age) { return new org.json.JSONArray().length(); } }"
)
JSON = 'dependencies { implementation "org.json:json:20190722" }'


@pytest.mark.parametrize(
    ("tasks_own", "edited", "runs"),
    [
        (JSON, "", True),
        (f'if (project.name == "bus-fare") {JSON}', "", True),
        (JSON, 'configurations.all { exclude group: "org.json" }', False),
    ],
)
def test_javas_stored_libraries_serve_only_the_same_build(any_sandbox, tasks_own, edited, runs):  # noqa: F811
    task = extended(SAMPLES["java/bus-fare"], "build.gradle", tasks_own)
    script = task.files["build.gradle"] + edited.encode()
    tested = run(any_sandbox, task, {task.solution[0]: NEEDS_JSON, "build.gradle": script})
    assert bool(tested.run.tests.failed) == runs, tested.log
    assert ("package org.json does not exist" in tested.log) != runs


def test_toolchains_keep_their_released_hashes_so_that_runs_resume():
    released = {
        "cpp": "b5abf2508230",
        "java": "47f1a5747a42",
        "javascript": "bb2b5f9dcd42",
        "rust": "9324757315fa",
    }
    assert {chain.language: chain.lock_sha256[:12] for chain in toolchains(released)} == released
    edited = replace(language_named("java"), tuning={"JAVA_TOOL_OPTIONS": "-Xss64m"})
    assert edited.toolchain.lock_sha256[:12] != released["java"]


@pytest.mark.parametrize("language", NAMES)
def test_code_under_test_sees_no_solution_and_can_write_to_no_cache(any_sandbox, language):  # noqa: F811
    task = SAMPLES[f"{language}/bus-fare"]
    script = "ls -A; for cache in /opt/benchseal/*/; do touch $cache/poison && echo POISONED; done; ls /opt/*"
    with laid_out(any_sandbox, task) as folder:
        command = Command(("bash", "-c", script), folder, mounts=tuple(mounts_for(any_sandbox, task)))
        seen = any_sandbox.run(command, 60).text.split()
    assert {"cache", language} <= set(seen)
    assert not {".meta", "POISONED"} & set(seen)


def test_the_locks_hold_no_address_and_each_difference_is_a_deviation():
    assert not [path for path in LOCKS.rglob("*.*") if "://" in path.read_text()]
    wanted = {deviation.subject: deviation.expected for deviation in toolchain_deviations(toolchains(NAMES))}
    assert wanted == {"gradle": "8.7", "node": "20.19.0"}
    assert not list(toolchain_deviations(toolchains(["python", "go", "rust", "cpp"])))


THREADS = b"""
import threading
together = threading.Barrier(1001, timeout=30)
for _ in range(1000):
    threading.Thread(target=together.wait, daemon=True).start()
together.wait()
"""


@pytest.mark.parametrize("backend", ["docker", "bubblewrap"])
def test_only_a_task_whose_tests_start_many_threads_may_have_them(backend, monkeypatch):
    task = SAMPLES["python/bus-fare"]
    files = {path: THREADS + data for path, data in reference_files(task).items()}
    with open_sandbox(require(backend)) as sandbox:
        assert "can't start new thread" in run(sandbox, task, files).log
        assert not list(thread_deviations([task.id]))
        monkeypatch.setitem(TEST_THREADS, task.id, 1000)
        assert run(sandbox, task, files).run.passed
        assert [deviation.effect for deviation in thread_deviations([task.id])] == ["noted"]
