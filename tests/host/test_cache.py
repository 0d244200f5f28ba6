import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchseal_runners.host.cache import fill_once


def interrupted(folder):
    folder.mkdir()
    (folder / "half").touch()
    raise KeyboardInterrupt


def whole(folder):
    folder.mkdir(exist_ok=True)
    (folder / "whole").touch()


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("in_place", [False, True])
def test_an_entry_is_filled_once_and_never_seen_unfinished(tmp_path, in_place):
    entry, filled = tmp_path / "part/tool-1.5", []
    mark = tmp_path / "part/built" if in_place else None

    def slowly(folder):
        filled.append(folder)
        folder.mkdir()
        time.sleep(0.1)
        whole(folder)

    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(lambda _: names_in(fill_once(entry, slowly, mark=mark)), range(4)))
    assert seen == [["whole"]] * 4
    assert [folder == entry for folder in filled] == [in_place]


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize(("resumes", "left"), [(False, ["whole"]), (True, ["half", "whole"])])
def test_an_interrupted_fill_is_done_again(tmp_path, in_place, resumes, left):
    entry, mark = tmp_path / "entry", tmp_path / "built" if in_place else None
    with pytest.raises(KeyboardInterrupt):
        fill_once(entry, interrupted, mark=mark, resumes=resumes)
    assert names_in(fill_once(entry, whole, mark=mark, resumes=resumes)) == left
