import json
import os

from tests.cli import benchseal
from tests.course.small_run import TRAIN, chosen, write_course
from tests.disks import small_disk


def stops_and_resumes(tmp_path, source, environment):
    course, run = write_course(tmp_path / "course", one=source + TRAIN), tmp_path / "run"
    line = ("run", "course", "--out", run, *chosen(course))
    said = benchseal(*line, env={**os.environ, **environment}, expect=2).stderr
    assert not list(run.glob("course/units/*"))
    benchseal(*line, "--resume")
    assert json.loads((run / "course/summary.json").read_bytes())["passed"] == 1
    return said


def test_a_cuda_fault_is_not_scored(tmp_path):
    source = (
        "import os\nif 'FAULTY' in os.environ: raise RuntimeError('CUDA error: CUBLAS_STATUS_ALLOC_FAILED')\n"
    )
    assert "CUBLAS_STATUS_ALLOC_FAILED" in stops_and_resumes(tmp_path, source, {"FAULTY": "1"})


def test_a_full_disk_is_not_scored_even_if_it_takes_the_log_too(tmp_path):
    source = "import tempfile\nwith open(tempfile.mkstemp()[1], 'wb') as file: file.write(bytes(2**21))\n"
    with small_disk(tmp_path / "disk", "size=1m") as disk:
        assert "is full" in stops_and_resumes(tmp_path, source, {"TMPDIR": str(disk)})


def test_a_script_that_only_prints_the_words_has_failed(tmp_path):
    course = write_course(tmp_path / "course", one="raise SystemExit('No space left on device; CUDA error')")
    benchseal("run", "course", "--out", tmp_path / "run", *chosen(course), expect=1)
