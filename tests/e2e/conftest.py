import re
import shutil

import pytest
from harness import BUILD, OPTFLEET, Processes, run_json


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    assert OPTFLEET.exists(), f"{OPTFLEET} is missing; run 'make', or set OPTFLEET_BUILD"
    for name in ("OPTFLEET_BROKER", "OPTFLEET_HOME", "OPTFLEET_CLANG", "OPTFLEET_KEYS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("OPTFLEET_OFFLINE", "1")


@pytest.fixture
def processes():
    started = Processes()
    yield started
    started.close()


@pytest.fixture(scope="session")
def llvm_major():
    return int(run_json("status", "--workers", 1)["llvm_version"].split(".")[0])


@pytest.fixture(scope="session")
def clang(llvm_major):
    """The clang that matches the workers."""
    cache = (BUILD / "CMakeCache.txt").read_text()
    prefix = re.search(r"^OPTFLEET_LLVM:\w+=(.*)", cache, re.MULTILINE)[1]
    names = f"clang-{llvm_major}", f"{prefix}/bin/clang-{llvm_major}", "clang"
    return next(filter(None, map(shutil.which, names)), None)


@pytest.fixture
def runaway(tmp_path):
    """A program on which -always-inline needs 2^40 instructions."""
    lines = ["declare void @f0()"]
    for level in range(1, 41):
        call = f"call void @f{level - 1}()"
        lines.append(f"define void @f{level}() alwaysinline {{\n {call}\n {call}\n ret void\n}}")
    path = tmp_path / "runaway.ll"
    path.write_text("\n".join(lines) + "\n")
    return path
