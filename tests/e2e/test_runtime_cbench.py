"""cBench's run configurations, on stand-ins for its two archives."""

import subprocess

import pytest
from harness import complaint, run, run_json
from test_datasets import site, tar  # noqa: F401

# Writes down how it was called, and makes every output file that cBench's programs do.
STAND_IN = """
#include <stdio.h>
int main(int argc, char **argv) {
    FILE *calls = fopen("%s", "a");
    fprintf(calls, "%%c", fgetc(fopen("_finfo_dataset", "r")));
    for (int i = 1; i < argc; i++) {
        FILE *input = fopen(argv[i], "r");
        fprintf(calls, " %%s%%s", input ? "<" : "", argv[i]);
    }
    fputs("\\n", calls);
    const char *outputs[] = {"output.txt", "sorted_output.dat", "output.jpeg", "out.tif"};
    for (int i = 0; i < 4; i++) fopen(outputs[i], "w");
}
"""

CALLS = {
    "bitcount?dataset=1": "1 512",
    "qsort": "1 <automotive_qsort_data/1.dat",
    "qsort?dataset=19": "1 <automotive_qsort_data/20.dat",
    "jpeg-c": "1 -dct int -progressive -outfile output.jpeg <consumer_jpeg_data/1.ppm",
    "stringsearch2": "1 <office_data/1.txt <office_data/1.s.txt output.txt",
    "sha": "1 <office_data/1.txt",
    "tiffdither": "1 <consumer_tiff_data/1.bw.tif out.tif",
}
INPUTS = {word[1:] for call in CALLS.values() for word in call.split() if word[0] == "<"}


@pytest.fixture
def published(site, clang, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("OPTFLEET_CORES_FILE", str(tmp_path / "cores"))
    monkeypatch.setenv("OPTFLEET_ALLOW_WRITE", str(tmp_path))
    command = [clang, "-xc", "-", "-O1", "-c", "-emit-llvm", "-o", "-"]
    source = (STAND_IN % (tmp_path / "calls")).encode()
    bitcode = subprocess.run(command, input=source, capture_output=True, check=True).stdout
    names = {"ispell", *(member.partition("?")[0] for member in CALLS)}
    programs = tar({f"cBench-v1/{name}.bc": bitcode for name in names})
    site.publish("llvm_bitcodes-10.0.0-cBench-v1-linux.tar.bz2", programs)
    data = tar({f"runtime_data/{name}": b"data" for name in INPUTS})
    site.publish("cBench-v0-runtime-data.tar.bz2", data)
    return bitcode


def test_programs_run_as_compiler_gym_runs_them(published, processes, tmp_path):
    flags = ("--connect", processes.serve("up", "--workers", 1).endpoint, "--observe")
    run("datasets", "install", "cbench-v1")
    said = complaint("eval", "cbench-v1/qsort", *flags, "Runtime")
    assert "optfleet datasets install cbench-v1-runtime-data" in said
    run("datasets", "install", "cbench-v1-runtime-data")
    for member in CALLS:
        run("eval", f"benchmark://cbench-v1/{member}", *flags, "Runtime")
    assert (tmp_path / "calls").read_text().splitlines() == list(CALLS.values())
    assert run_json("eval", "cbench-v1/ispell", *flags, "IsRunnable")["observations"] == {
        "IsRunnable": 0
    }
    said = complaint("eval", "cbench-v1/qsort?dataset=20", *flags, "Runtime", code=2)
    assert "dataset=0 to 19" in said


def test_compiler_gyms_inputs_are_used_in_place(published, site, tmp_path):  # noqa: F811
    files = {
        "benchmark/cbench-v1/contents/cBench-v1/sha.bc": published,
        "benchmark/cbench-v1/.extracted": b"",
        "cbench-v1-runtime-data/runtime_data/office_data/1.txt": b"data",
        "cbench-v1-runtime-data/runtime_data/unpacked": b"",
    }
    for name, content in files.items():
        path = tmp_path / "gym/llvm-v0" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    run("eval", "cbench-v1/sha", "--workers", 1, "--observe", "Runtime")
    assert (tmp_path / "calls").read_text() == CALLS["sha"] + "\n"
    assert not site.requests
