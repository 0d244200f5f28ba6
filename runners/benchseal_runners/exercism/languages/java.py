"""Java, under Gradle. The caches hold loaded classes, hashes, and each build script with its jars."""

import re
import shutil
from pathlib import Path, PurePosixPath

from benchseal_runners.exercism.corpus import Task
from benchseal_runners.exercism.languages.fetching import run_client
from benchseal_runners.exercism.languages.language import CACHE, LOCKS, Language, Libraries, files_among
from benchseal_runners.host.downloads import PinnedFile, fetch_pinned

_LOCK = LOCKS / "jars.sha256"
_BUILD_FILES = ("build.gradle", "build.gradle.kts")
_RECORDED = {"junit-bom": "junit", "assertj-core": "assertj", "rxjava": "rxjava", "json": "json"}

_ASK_GRADLE = """class Central { public static void main(String[] none) {
    System.out.println(org.gradle.api.artifacts.ArtifactRepositoryContainer.MAVEN_CENTRAL_URL); } }"""


def _locked() -> dict[PurePosixPath, str]:
    return {PurePosixPath(path): sha256 for sha256, path in map(str.split, _LOCK.read_text().splitlines())}


def _fetch(toolchain: Path, folder: Path) -> None:
    """Gradle says where `mavenCentral()` is, but does not fetch: a JVM ignores the system's proxy."""
    (folder / "Central.java").write_text(_ASK_GRADLE)
    jars = next(toolchain.glob("share/gradle-*/lib")) / "*"
    central = run_client(toolchain, [toolchain / "bin/java", "-cp", jars, "Central.java"], folder).split()[-1]
    for path, sha256 in _locked().items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(fetch_pinned(PinnedFile(path.name, sha256, (f"{central}{path}",))), folder / path)


def _versions() -> dict[str, str]:
    return {_RECORDED[path.parts[-3]]: path.parts[-2] for path in _locked() if path.parts[-3] in _RECORDED}


def _reference(task: Task) -> dict[str, bytes]:
    """By base name. An example that the stub lacks is a further class, beside the first solution file."""
    stubs = {PurePosixPath(path).name: path for path in task.solution}
    beside = PurePosixPath(task.solution[0]).parent
    names = {example: PurePosixPath(example).name for example in task.examples}
    return {stubs.get(name, str(beside / name)): task.files[example] for example, name in names.items()}


def _enable_tests(source: bytes) -> bytes:
    """As upstream does, this leaves a bare `@Disabled`, and one whose reason holds a parenthesis."""
    return re.sub(rb"@Disabled\([^)]*\)\s*\n", b"", source)


LANGUAGE = Language(
    name="java",
    # Upstream's ./gradlew would download Gradle and then run this.
    command=f"gradle --init-script {CACHE}/init.gradle test",
    tools={"jdk": "openjdk", "gradle": "gradle"},
    seconds=10,
    build_files=_BUILD_FILES,
    variables={
        "JAVA_HOME": "/opt/benchseal/java/lib/jvm",
        "GRADLE_USER_HOME": "/tmp/gradle",
        "GRADLE_OPTS": "-Dorg.gradle.welcome=never",
    },
    tuning={"PATH": f"{CACHE}/bin:/opt/benchseal/java/bin:/usr/bin"},
    libraries=Libraries(_LOCK, _fetch, _versions, megabytes=10),
    reference=_reference,
    enable_tests=_enable_tests,
    seed=lambda task: files_among(task, *_BUILD_FILES),
    faster_than={
        "b1ea8409f9e310abbc791c05582ecb22555543bd1918b7e9a1396b8b05f6c0fa": (
            "47f1a5747a427f8c430195698d27a05848f30d4e1dd7569fc38c4d221d75b8cb"
        )
    },
)
