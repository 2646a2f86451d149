"""No name that a release gave its users goes away.

Each line of tests/released/names-1.txt is "KIND SUBJECT: NAME...", taken from that release's build.
A subject may gain names. Adding to the file is fine; taking from it breaks users.
"""

import inspect
import json
import pkgutil
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import optfleet_command

ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "tests" / "released"


def pinned(kind):
    lines = (RELEASED / "names-1.txt").read_text().splitlines()
    rows = [line.partition(" ")[2].partition(":") for line in lines if line.startswith(kind + " ")]
    assert rows
    return {subject: set(names.split()) for subject, _, names in rows}


def missing(kind, present):
    """By subject, the pinned names that `present(subject)` lacks."""
    gone = {subject: names - set(present(subject)) for subject, names in pinned(kind).items()}
    return {subject: sorted(names) for subject, names in gone.items() if names}


def output(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def python_names(path):
    """Members and items as they are, and parameters as "name=". Raises if `path` itself is gone."""
    value = pkgutil.resolve_name(path)
    if inspect.ismodule(value):
        return dir(value)
    if isinstance(value, dict | tuple):
        return list(value)
    bases = getattr(value, "__mro__", ())
    members = [name for base in bases for name in (*dir(base), *inspect.get_annotations(base))]
    if inspect.isfunction(value.__init__):  # TorchRL's metaclasses hide it
        value = value.__init__
    try:
        return members + [f"{name}=" for name in inspect.signature(value).parameters]
    except ValueError:  # a class whose constructor is built in
        return members


def flags(command, words):
    text = output(command, *words.split()[1:], "--help")
    return re.findall(r"(?:^  |, )(--?[a-zA-Z][\w-]*)", text, re.MULTILINE)


def symbols(library):
    return re.findall(r" T (\w+)", output("nm", "-D", "--defined-only", library))


def wire_names(root):
    """A member's name is its key on the wire, and an enumeration travels as its text."""
    schema = (root / "common" / "wire" / "schema.c").read_text()
    return re.findall(r"FIELD\(\w+_t, (\w+),", schema) + re.findall(r'"(\w+)"', schema)


def key_paths(value, prefix=""):
    if isinstance(value, list):
        return {path for item in value for path in key_paths(item, prefix)}
    items = value.items() if isinstance(value, dict) else ()
    return {
        path for key, item in items for path in (prefix + key, *key_paths(item, f"{prefix}{key}."))
    }


def json_keys(command, words, endpoint, folder):
    shutil.copy(RELEASED / "schema-1.sqlite", folder / "run.db")
    words = [endpoint if word == "FLEET" else word for word in words.split()]
    return key_paths(list(map(json.loads, output(command, *words, cwd=folder).splitlines())))


@pytest.mark.parametrize("kind", ["python", "adapter"])
def test_python_names_and_parameters(kind):
    for library in ("ray", "stable_baselines3", "torchrl") if kind == "adapter" else ():
        pytest.importorskip(library)
    assert missing(kind, python_names) == {}


def test_a_name_that_is_gone_is_reported(monkeypatch):
    monkeypatch.delattr("optfleet.Env.fork")
    monkeypatch.setattr("optfleet.Fleet.close", lambda self: None)
    gone = {"optfleet.Env": ["fork"], "optfleet.Fleet.close": ["flush="]}
    assert missing("python", python_names) == gone


def test_compilergym_names_and_parameters():
    """In a process of its own, since importing compat makes `gym` importable."""
    assert json.loads(output(sys.executable, __file__)) == {}


def test_exported_c_symbols():
    library = ROOT / "build" / "python" / "lib" / "liboptfleet.so"  # of the editable install
    assert missing("symbols", lambda _: symbols(library)) == {}


def test_flags_of_each_command():
    assert missing("flags", lambda words: flags(optfleet_command.find(), words)) == {}


def test_wire_keys_and_message_types():
    assert missing("wire", lambda _: wire_names(ROOT)) == {}


def test_json_keys_of_each_command(fleet, tmp_path):
    command = optfleet_command.find()
    assert missing("json", lambda words: json_keys(command, words, fleet.endpoint, tmp_path)) == {}


if __name__ == "__main__":
    print(json.dumps(missing("compat", python_names)))
