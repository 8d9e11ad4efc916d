"""A driver that is named as FILE.py:CLASS."""

import pytest

from pgrobot.bridge.driver import driver_class
from pgrobot.errors import UserError

IMPORT = "from pgrobot.bridge.driver import Driver\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "No such file"),
        ("import no_such_sdk", "no_such_sdk"),
        ("class Dog: ...", "no subclass of Driver that is called 'Dog'"),
        (IMPORT + "class Dog(Driver): read = write = print", "define relax, relax_from_outside"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, text, cause):
    if text:
        (tmp_path / "dog.py").write_text(text)
    with pytest.raises(UserError, match=cause):
        driver_class(f"{tmp_path}/dog.py:Dog")


def test_a_file_is_run_once_however_its_path_is_spelt(tmp_path, monkeypatch):
    methods = "read = write = relax = relax_from_outside = print"
    (tmp_path / "dog.py").write_text(f"{IMPORT}class Dog(Driver): {methods}")
    monkeypatch.chdir(tmp_path)
    assert driver_class("dog.py:Dog") is driver_class(f"{tmp_path}/dog.py:Dog")
