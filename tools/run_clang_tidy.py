"""Runs clang-tidy on the translation units of a build directory, and caches the clean results.

    tools/run_clang_tidy.py BUILD_DIRECTORY [SOURCE...]

With sources, it checks only the units that contain them. The cache key covers the clang-tidy
version, .clang-tidy, the compile command and the content of every included file, with paths
relative to the repository, so all checkouts share one cache.
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE_DIRECTORY = Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache") / "adagrow/clang-tidy"

CompileCommand = dict[str, str]  # An entry of compile_commands.json.


@functools.cache
def hash_file(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@functools.cache
def build_tidy_command(build_directory: Path) -> list[str]:
    # clang-tidy does not know the compiler's built-in include directories; the second has omp.h.
    gcc_headers = subprocess.check_output(["c++", "-print-file-name=include"], text=True).strip()
    extra_flags = [
        f"-isystem{os.environ['CONDA_PREFIX']}/include",
        f"-idirafter{gcc_headers}",
        "-Wno-unknown-warning-option",
        # GCC reports deprecations, and unlike clang-tidy it ignores those in RapidCheck's headers.
        "-Wno-deprecated-declarations",
    ]
    return [
        "clang-tidy",
        f"-p={build_directory}",
        "--quiet",
        f"--config-file={ROOT / '.clang-tidy'}",
        *(f"--extra-arg={flag}" for flag in extra_flags),
    ]


def list_included_files(unit: CompileCommand) -> list[Path]:
    """Returns the source of `unit` and every file that it includes."""
    arguments = shlex.split(unit["command"])
    output_index = arguments.index("-o")
    del arguments[output_index : output_index + 2]
    rule = subprocess.check_output([*arguments, "-M"], cwd=unit["directory"], text=True)
    names = shlex.split(rule.replace("\\\n", " "))[1:]
    return [Path(os.path.normpath(Path(unit["directory"], name))) for name in names]


def check_unit(unit: CompileCommand, sources: set[Path], tool_version: str) -> bool:
    """Prints the findings in `unit`, and returns whether there are none."""
    files = list_included_files(unit)
    if sources and sources.isdisjoint(files):
        return True
    command = [*build_tidy_command(Path(unit["directory"])), unit["file"]]
    inputs = [tool_version, *command, unit["command"]]
    inputs += [f"{file} {hash_file(file)}" for file in [ROOT / ".clang-tidy", *files]]
    key = hashlib.sha256("\n".join(inputs).replace(str(ROOT), "").encode()).hexdigest()
    if (CACHE_DIRECTORY / key).exists():
        return True
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        (CACHE_DIRECTORY / key).touch()
    else:
        print(result.stdout + result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    units = json.loads(Path(sys.argv[1], "compile_commands.json").read_text())
    sources = {Path(name).resolve(strict=True) for name in sys.argv[2:]}
    tool_version = subprocess.check_output(["clang-tidy", "--version"], text=True)
    CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda unit: check_unit(unit, sources, tool_version), units))
    print(f"clang-tidy: {results.count(False)} of {len(results)} units have findings")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
