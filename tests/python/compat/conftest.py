"""Runs scripts under compat and, if $OPTFLEET_PEER names its prefix, under the real CompilerGym."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

import optfleet

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def sample(fleet, tmp_path_factory):
    """sample.ll as bitcode: 8 instructions, 5 after -mem2reg, and 3 after -Oz."""
    lines = (HERE / "sample.ll").read_text().splitlines()
    native = platform.machine() == "x86_64"
    text = "\n".join(line for line in lines if native or not line.startswith("target"))
    env = fleet.make(benchmark=optfleet.Program.from_ir(text))
    env.reset()
    path = tmp_path_factory.mktemp("sample") / "sample.bc"
    path.write_bytes(env.observation["Bitcode"])
    return path


def _runner(command, folder, **variables):
    environment = {
        **os.environ,
        "COMPILER_GYM_CACHE": str(folder / "cache"),
        "COMPILER_GYM_LOGS": str(folder / "logs"),
        "COMPILER_GYM_SITE_DATA": str(folder / "site"),
        "OPTFLEET_DATA": str(folder / "data"),
        "PYTHONDONTWRITEBYTECODE": "1",
        **variables,
    }

    def run(script, *arguments, code=0, stdin=""):
        target = script if script.startswith("-") else HERE / "scripts" / script
        done = subprocess.run(
            [*command, target, *map(str, arguments)],
            cwd=folder,
            env=environment,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=100,
        )
        assert done.returncode == code, done.stdout[-2000:] + done.stderr[-4000:]
        return done

    return run


@pytest.fixture
def under_compat(fleet, sample, tmp_path):
    """run(script, *arguments), in tmp_path."""
    command = [sys.executable, "-m", "optfleet.compat"]
    return _runner(command, tmp_path, SAMPLE=str(sample), OPTFLEET_BROKER=fleet.endpoint)


@pytest.fixture(params=["compat", "peer"])
def under_each(request, tmp_path):
    if request.param == "compat":
        return request.getfixturevalue("under_compat")
    if not os.environ.get("OPTFLEET_PEER"):
        pytest.skip("OPTFLEET_PEER does not name the real CompilerGym's prefix")
    prefix, bitcode = Path(os.environ["OPTFLEET_PEER"]), tmp_path / "sample.bc"
    subprocess.run([prefix / "bin" / "llvm-as", HERE / "sample.ll", "-o", bitcode], check=True)
    site = str(prefix / "site")
    return _runner(
        [prefix / "bin" / "python"], tmp_path, SAMPLE=str(bitcode), COMPILER_GYM_SITE_DATA=site
    )
