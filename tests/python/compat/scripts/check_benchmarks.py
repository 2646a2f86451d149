import bz2
import functools
import hashlib
import http.server
import itertools
import re
import shutil
import subprocess
import tarfile
import threading
from pathlib import Path

import numpy as np
from compiler_gym import ValidationError, download
from compiler_gym.datasets import (
    Benchmark,
    BenchmarkSource,
    BenchmarkUri,
    Dataset,
    Datasets,
    FilesDataset,
    TarDatasetWithManifest,
)
from compiler_gym.envs.llvm import ClangInvocation, get_system_library_flags
from compiler_gym.envs.llvm.datasets import CsmithDataset
from compiler_gym.errors import BenchmarkInitError, DownloadFailed
from support import MEM2REG, SAMPLE, URI, check, raises, run_checks

ABOUT = {"description": "", "license": "", "site_data_base": Path("own")}


def folder_of(name, *members):
    for member in members:
        Path(name, member).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SAMPLE, Path(name, member))
    return Path(name)


@check
def a_uri_has_fields(_):
    uri = BenchmarkUri.from_string("a-v0/b/c?x=1&x=2&y=a b#f")
    assert uri.dict() == {
        "scheme": "benchmark",
        "dataset": "a-v0",
        "path": "/b/c",
        "params": {"x": ["1", "2"], "y": ["a b"]},
        "fragment": "f",
    }
    assert uri == "benchmark://a-v0/b/c?x=1&x=2&y=a+b#f" and uri.startswith("benchmark://a")
    assert BenchmarkUri.canonicalize("file:///a") == "file:///a"


@check
def a_benchmark_goes_by_its_uri(env):
    benchmark = Benchmark.from_file_contents(URI, Path(SAMPLE).read_bytes())
    assert benchmark == URI == env.benchmark and len({benchmark, env.benchmark}) == 1
    assert benchmark < Benchmark.from_file("benchmark://z-v0/z", SAMPLE)
    assert benchmark.proto.program.contents == Path(SAMPLE).read_bytes()
    benchmark.add_source(BenchmarkSource("a/b.c", b"int b;"))
    assert benchmark.write_sources_to_directory(Path("sources")) == 1
    assert Path("sources/a/b.c").read_text() == "int b;"
    assert not benchmark.is_validatable()
    benchmark.add_validation_callback(lambda _: [ValidationError(type="A")])
    assert benchmark.is_validatable() and benchmark.validate(env) == [ValidationError(type="A")]
    with raises(FileNotFoundError):
        Benchmark.from_file(URI, "absent.bc")


@check
def files_are_compiled_and_linked(env):
    Path("a.c").write_text("int a(void) { return VALUE; }")
    Path("b.cc").write_text('extern "C" int b() { return 2; }')
    assert env.make_benchmark(SAMPLE) == f"benchmark://file-v0{SAMPLE}"
    linked = env.make_benchmark(["a.c", Path("b.cc"), SAMPLE], copt=["-DVALUE=77"])
    assert re.fullmatch(r"benchmark://user-v0/\d{8}T\d{6}-[0-9a-f]{4}", str(linked))
    assert linked.proto.program.contents[:4] == b"BC\xc0\xde"
    env.reset(linked)
    assert "ret i32 77" in env.ir and env.observation["InstCount"][2] == 4
    env.reset(env.make_benchmark(ClangInvocation(["a.c", "-DVALUE=78"])))
    assert "ret i32 78" in env.ir
    assert get_system_library_flags()[0] == "-isystem"

    Path("notes.txt").touch()
    for given, kind, text in (
        ("a.c", OSError, "VALUE"),
        (ClangInvocation(["--no-such-flag", "b.cc"]), OSError, "no-such-flag"),
        ("notes.txt", ValueError, "Unrecognized file type: notes.txt"),
        ("absent.c", FileNotFoundError, "absent.c"),
        ([3], TypeError, "Invalid input type: int"),
        ([], ValueError, "No inputs"),
    ):
        with raises(kind, text):
            env.make_benchmark(given)


@check
def a_command_line_is_finished_later(env):
    Path("main.c").write_text("int main(void) { int code = CODE; return code; }")
    benchmark = env.make_benchmark_from_command_line("gcc -O1 -DCODE=7 -c main.c -o main.o")
    assert benchmark.uri.dataset == "clang-v0" and not Path("main.o").exists()
    env.reset(benchmark)
    assert env.step(MEM2REG)[1] > 0
    benchmark.compile(env)
    subprocess.run(["cc", "main.o", "-o", "main"], check=True)
    assert subprocess.run(["./main"]).returncode == 7
    for command, kind, text in (
        ("", ValueError, "Input command line is empty"),
        ("gcc", ValueError, "Input command line 'gcc' is too short"),
        ("gcc -o x", ValueError, "Input command line has no source file inputs: 'gcc -o x'"),
        ("gcc -c absent.c -o x", BenchmarkInitError, "absent.c"),
    ):
        with raises(kind, text):
            env.make_benchmark_from_command_line(command)


@check
def the_published_datasets_are_listed(env):
    """Nothing here may ask for a size or a member, for which CompilerGym would download."""
    assert [dataset.name.partition("//")[2] for dataset in env.datasets] == [
        *("cbench-v1", "anghabench-v1", "blas-v0", "chstone-v0", "clgen-v0", "github-v0"),
        *("jotaibench-v0", "linux-v0", "mibench-v1", "npb-v0", "opencv-v0", "poj104-v1"),
        *("tensorflow-v0", "csmith-v0", "llvm-stress-v0"),
    ]
    assert len(env.datasets) == 15 and "npb-v0" in env.datasets and "csmith-v0" not in env.datasets
    cbench = env.datasets["cbench-v1"]
    assert (cbench.version, cbench.scheme, cbench.installed) == (1, "benchmark", False)
    assert env.datasets["mibench-v0"].deprecated and not cbench.deprecated
    csmith = env.datasets["generator://csmith-v0"]
    assert isinstance(csmith, CsmithDataset) and len(csmith) == 0
    assert list(itertools.islice(csmith.benchmark_uris(), 1, 2)) == ["generator://csmith-v0/1"]


@check
def folders_are_datasets(env):
    bare = Dataset("benchmark://bare-v3", "", "")
    assert (bare.version, bare.size, bare.installed, bare.references) == (3, 0, True, {})
    with raises(ValueError, "Dataset has no site data path: benchmark://bare-v3"):
        print(bare.site_data_path)
    root = folder_of("one", "b.bc", "a.bc", "in/c.bc", "d.txt")
    one = FilesDataset(root, ".bc", name="benchmark://one-v0", **ABOUT)
    two = FilesDataset(folder_of("two", "z"), name="benchmark://two-v0", **ABOUT)
    assert [uri.partition("//")[2] for uri in Datasets([two, one]).benchmark_uris()] == [
        *("one-v0/a", "two-v0/z", "one-v0/b", "one-v0/in/c")
    ]
    assert (len(one), one.site_data_path) == (3, Path("own/benchmark/one-v0").resolve())
    assert one.random_benchmark(np.random.default_rng(1)) == "benchmark://one-v0/b"
    weights = {"benchmark://one-v0": 0, "benchmark://two-v0": 1}
    assert Datasets([one, two]).random_benchmark(None, True, weights) == "benchmark://two-v0/z"
    env.datasets["one-v0"] = one
    assert env.reset("one-v0/in/c")[51] == 8
    with raises(LookupError, "Benchmark not found: benchmark://one-v0/d"):
        env.datasets.benchmark("one-v0/d")
    del env.datasets["one-v0"]
    assert "one-v0" not in env.datasets


@check
def archives_are_downloaded_once(env):
    served = folder_of("served", "top/a.bc", "top/b.bc")
    with tarfile.open(served / "set.tar.bz2", "w:bz2") as archive:
        archive.add(served / "top", "top")
    (served / "list.bz2").write_bytes(bz2.compress(b"b\na\n"))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    server = http.server.HTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    base = f"http://127.0.0.1:{server.server_port}"
    sums = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in served.glob("*2")}
    dataset = TarDatasetWithManifest(
        name="benchmark://tar-v0",
        tar_urls=[f"{base}/set.tar.bz2"],
        tar_sha256=sums["set.tar.bz2"],
        manifest_urls=[f"{base}/list.bz2"],
        manifest_sha256=sums["list.bz2"],
        strip_prefix="top",
        benchmark_file_suffix=".bc",
        **ABOUT,
    )
    assert list(dataset.benchmark_uris()) == ["benchmark://tar-v0/b", "benchmark://tar-v0/a"]
    assert dataset.size == 2 and not dataset.installed
    assert env.reset(dataset["benchmark://tar-v0/a"])[51] == 8 and dataset.installed
    with raises(DownloadFailed):
        download(f"{base}/list.bz2", sha256="0" * 64, max_retries=1)
    server.shutdown()
    server.server_close()
    assert bz2.decompress(download(f"{base}/list.bz2", sums["list.bz2"])) == b"b\na\n"


run_checks()
