"""A benchmark's `dynamic_config` as a manifest, and the validator of the runnable datasets."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from typing import Any

import optfleet
from optfleet.compat.errors import ValidationError

_SETS = {"bitcount": 2, "stringsearch2": 1}  # of cBench's inputs; the other programs have 20
_UNSANITISED = {"jpeg-c": ("address", "memory"), "stringsearch2": ("thread",)}
_SANITIZERS = ("address", "thread", "memory")

# CompilerGym's name for a failure, by what its message holds.
_KINDS = (
    ("the linker passed the time limit", "Compilation timeout"),
    ("time limit", "Execution timeout"),
    ("LeakSanitizer", "Memory leak"),
    ("Sanitizer", "Memory error"),
    ("SIGSEGV", "Segmentation fault"),
    ("SIGILL", "Illegal Instruction"),
    ("did not write", "Output not generated"),
    ("the standard output of", "Wrong output"),
    ("the exit status of", "Wrong output"),
    ("wrong output", "Wrong output (file)"),
)


def _error(run: optfleet.runtime.Run, **data: Any) -> ValidationError:
    kind = next((name for mark, name in _KINDS if mark in run.message), None)
    if kind is None and run.outcome == "COMPILE_FAILED":
        kind = "Compilation failed"
    elif kind is None and run.outcome == "EVAL_FAILED":
        kind = "Wrong output"
    elif kind is None:
        code = re.search(r"status (\d+)|by (?:signal )?(\w+)", run.message)
        kind = f"Runtime error ({code[code.lastindex or 0] if code else 'limit'})"
    if re.match(r"(\w+ command \d+ of )?the unoptimised build", run.message):
        kind = f"Gold standard: {kind}"
    return ValidationError(type=kind, data={"output": run.message, **data})


def _check(env: Any, program: optfleet.Program, sanitizers: list[str]) -> Iterator[ValidationError]:
    """Takes the environment's actions on `program`, unlogged, and runs what they leave."""
    probe = env.unwrapped.fleet.make(benchmark=program)
    probe.reset()
    actions = tuple(env.unwrapped._live_session().actions)
    probe._episode.core.run(actions, (), False, False)
    for sanitizer in (None, *sanitizers):
        run = probe.measure(timed=False, sanitizer=sanitizer)
        if run.outcome != "PASS":
            yield _error(run, benchmark=program.name, sanitizer=sanitizer)
            return


def validate_output(env: Any) -> Iterator[ValidationError]:
    yield from _check(env, env.benchmark.program, [])


def validate_cbench(env: Any) -> Iterator[ValidationError]:
    """On every input; and on the first, under the sanitizers."""
    uri = str(env.benchmark.uri)
    name = uri.rpartition("/")[2]
    sanitizers = [kind for kind in _SANITIZERS if kind not in _UNSANITISED.get(name, ())]
    for number in range(min(_SETS.get(name, 20), 2 if os.environ.get("CI") == "1" else 20)):
        program = optfleet.Program(f"{uri}?dataset={number}")
        yield from _check(env, program, [] if number else sanitizers)


def _line(command: Any) -> str:
    """As CompilerGym gives it to a shell: only an argument with a blank is quoted."""
    return " ".join(f'"{word}"' if " " in word else word for word in command.argument)


def _through_shell(command: Any) -> list[str]:
    settings = [f"{name}={value}" for name, value in command.env.items()]
    return ["env", *settings, "sh", "-c", _line(command)]


def _link_flags(command: Any) -> tuple[list[str], str]:
    """The flags of a build command, and the name of its executable."""
    words = shlex.split(_line(command))
    if words[:1] != ["$CC"] or "$IN" not in words:
        raise ValueError(f"build_cmd must have the form '$CC $IN FLAGS...', not {words}")
    flags, output = [word for word in words[1:] if word != "$IN"], "a.out"
    if "-o" in flags[:-1]:
        at = flags.index("-o")
        output, flags[at : at + 2] = flags[at + 1], []
    return flags, os.path.normpath(output)


def _arguments(command: Any, executable: str) -> tuple[list[str], str | None]:
    """Those of a run command, and the file that it takes as standard input."""
    line = re.sub(r"\s*[12&]?>\s*(/dev/null|&[12])", "", _line(command))
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words, stdin = list(lexer), None
    if "<" in words[:-1]:
        at = words.index("<")
        stdin, words[at : at + 2] = words[at + 1], []
    plain = not any(set(word) <= set("();<>|&") for word in words if word) and "$" not in line
    if not plain or not words or os.path.normpath(words[0]) != executable:
        raise ValueError(f"run_cmd must be './{executable} ARGUMENTS... [< FILE]', not '{line}'")
    return words[1:], stdin


def with_manifest(bitcode: bytes, config: Any, name: str) -> optfleet.Program:
    """As in CompilerGym, output is not compared, and output files need only exist."""
    flags, executable = _link_flags(config.build_cmd)
    run = config.run_cmd
    arguments, stdin = _arguments(run, executable) if run.argument else ([], None)
    rename = [] if executable == "a.out" else [["ln", "-f", "a.out", executable]]
    keys = {
        "ldflags": flags,
        "args": arguments,
        "setup": rename + [_through_shell(command) for command in config.pre_run_cmd],
        "check": [["test", "-e", path] for path in run.outfile]
        + [_through_shell(command) for command in config.post_run_cmd],
        "timeout_seconds": run.timeout_seconds or 300,
        "ignore_stdout": True,
        **{f"env.{json.dumps(key)}": value for key, value in run.env.items()},
    }
    files = []
    if stdin is not None:
        keys |= {"inputs": ["stdin"], "stdin": "stdin"}
        with open(stdin, "rb") as file:
            files.append(("run://inputs/stdin", file.read()))
    text = "".join(
        f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in keys.items() if value
    )
    module = optfleet.Program.from_ir(bitcode).inputs[0]
    return optfleet.Program(module, ("run://manifest", text), *files, name=name)
