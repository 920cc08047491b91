"""Coverage-guided fuzzing of everything that decodes a peer's bytes. Needs atheris and clang.

Each target is a module in targets/, with `seeds()` that yields good inputs and `check(data)` that raises on a
fault. It runs in a process of its own, with the payload kernel rebuilt under AddressSanitizer and
UndefinedBehaviorSanitizer. An allocation past 16 MiB, or an input that takes five seconds, is a fault too.
Inputs are kept in build/fuzz/, those behind a fault among them, so the next run starts by trying them again.
"""

import argparse
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import atheris

from flightsw.payload.build import FLAGS, FOLDER, builder

HERE = Path(__file__).resolve().parent
OUT = HERE.parents[1] / "build" / "fuzz"
TARGETS = sorted(path.stem for path in (HERE / "targets").glob("*.py"))
SANITIZERS = ["-g", "-O1", "-fsanitize=address,undefined,fuzzer-no-link", "-fno-sanitize-recover=all"]
LIMITS = ["-malloc_limit_mb=16", "-timeout=5", "-max_len=8192"]


def build_kernel():
    source, kernel = OUT / "_kernel.c", OUT / "_kernel.so"
    OUT.mkdir(parents=True, exist_ok=True)
    builder.emit_c_code(str(source))
    includes = ["-I", FOLDER, "-I", sysconfig.get_path("include")]
    subprocess.run(
        ["clang", "-shared", "-fPIC", *FLAGS, *SANITIZERS, *includes, source, "-o", kernel], check=True
    )
    return kernel


def survives(target, seconds, kernel):
    corpus, log = OUT / target, OUT / f"{target}.log"
    corpus.mkdir(exist_ok=True)
    environment = os.environ | {
        "LD_PRELOAD": str(Path(atheris.path()) / "asan_with_fuzzer.so"),
        "ASAN_OPTIONS": "detect_leaks=0",  # The interpreter does not free everything at exit.
        "PYTHONMALLOC": "malloc",  # Gives each bytes object bounds of its own.
        "PYTHONPATH": str(HERE.parent),
    }
    options = [*LIMITS, f"-max_total_time={seconds}", f"-artifact_prefix={corpus}/"]
    with log.open("w") as output:
        command = [sys.executable, HERE / "harness.py", target, kernel, corpus, *options]
        status = subprocess.run(command, env=environment, stdout=output, stderr=output).returncode
    lines = log.read_text().splitlines()
    print(f"{target}: FAILED, see {log}" if status else f"{target}: {lines[-1]}", flush=True)
    return status == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=int, help="for each target")
    parser.add_argument("--target", action="append", choices=TARGETS, help="all of them by default")
    arguments = parser.parse_args()
    if arguments.seconds < 1:
        parser.error("give at least one second")
    kernel = build_kernel()
    results = [survives(target, arguments.seconds, kernel) for target in arguments.target or TARGETS]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
