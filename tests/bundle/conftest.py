import shutil
import zipfile

import pytest

import benchseal
from benchseal.signing.keys import public_pem
from tests.forgery import KEY, PUBLIC
from tests.runs import copied_run, shared_run

OWN_FILES = {
    "notes.txt": b"one\ntwo\n",
    "deep/résumé 数据.md": b"text\n",
    "empty": b"",
    "w.bin": bytes(range(256)),
}


def write_files(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def zipped(files, path, top="bag/"):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(top + name, data)
    return path


def problems(bundle, **options):
    return {
        (problem.code, problem.place) for problem in benchseal.verify(bundle, keys=PUBLIC, **options).problems
    }


@pytest.fixture(scope="session")
def sealed(tmp_path_factory):
    """One run, as `bag/` and as `bag.zip`, beside `signer.pub`. Do not change them."""
    folder = tmp_path_factory.mktemp("sealed")
    for name in ("bag", "bag.zip"):
        benchseal.seal(shared_run("anchors"), folder / name, key=KEY)
    (folder / "signer.pub").write_text(public_pem(KEY))
    return folder


@pytest.fixture
def bag(sealed, tmp_path):
    shutil.copy(sealed / "signer.pub", tmp_path)
    return shutil.copytree(sealed / "bag", tmp_path / "bag")


@pytest.fixture
def run(tmp_path):
    return copied_run("anchors", tmp_path / "run")


@pytest.fixture
def own(tmp_path):
    return write_files(tmp_path / "own", OWN_FILES)


@pytest.fixture
def own_bag(own, tmp_path):
    benchseal.seal(own, tmp_path / "own-bag", key=KEY)
    return tmp_path / "own-bag"
