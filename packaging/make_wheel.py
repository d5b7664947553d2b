"""Builds a wheel that needs no conda environment. `./dev wheel` runs this under Python 3.11.

auditwheel is unsuitable: it treats libstdc++ as a system library, but the compiler's is newer than
Debian 12's. This script therefore bundles libstdc++ with the other libraries, under a unique
soname. Arrow comes from the pyarrow wheel, because conda-forge's build needs over 100 libraries.
"""

import hashlib
import itertools
import json
import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PLATFORM = "manylinux_2_36"  # Debian 12
# Libraries that every manylinux system provides.
SYSTEM_LIBRARIES = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|z))\.so\.\d")
PYARROW_LIBRARIES = re.compile(r"lib(arrow|parquet)\.so\.(\d+)\d\d")
UNUSED_ICU_DATA = re.compile(
    rb"""/(coll|curr|lang|rbnf|region|translit|unit|zone)/ | unames
    | l/[a-z]{2,3}(_\w+)?\.res  # Locales.
    | /(?!ibm-5348_).*\.cnv  # Conversion tables, except for Windows-1252, the only one in use.""",
    re.VERBOSE,
)


def run_command(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def build_unpacked_wheel(work_directory: Path) -> Path:
    """Returns the root of the unpacked wheel, with the Python 3.11 and stable-ABI extensions."""
    # With the release preset's flags, only the extension misses the compiler cache.
    settings = [f"-Cbuild-dir={ROOT / 'build-wheel'}", "-Ccmake.args=--preset=release"]
    pip = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation"]
    run_command(*pip, *settings, "--wheel-dir", work_directory, ROOT)
    run_command(
        sys.executable,
        "-m",
        "wheel",
        "unpack",
        "--dest",
        work_directory,
        next(work_directory.glob("*.whl")),
    )
    wheel_root = next(path for path in work_directory.iterdir() if path.is_dir())
    shutil.copy(ROOT / "build/python/adagrow/_core.abi3.so", wheel_root / "adagrow")
    return wheel_root


def get_needed_libraries(binary: Path) -> list[str]:
    return run_command("patchelf", "--print-needed", binary).split()


def find_libraries(binaries: list[Path]) -> dict[str, Path]:
    """Returns the path of each library to bundle, keyed by its DT_NEEDED name."""
    libraries: dict[str, Path] = {}
    for binary in binaries:
        resolved = dict(re.findall(r"(\S+) => (/\S+)", run_command("ldd", binary)))
        pending = get_needed_libraries(binary)
        while pending:
            name = pending.pop()
            if (
                name not in libraries
                and not SYSTEM_LIBRARIES.fullmatch(name)
                and not PYARROW_LIBRARIES.fullmatch(name)
            ):
                libraries[name] = Path(resolved[name])
                pending += get_needed_libraries(libraries[name])
    return libraries


def make_unique_symbols_global(library: Path) -> None:
    """Changes the binding of the STB_GNU_UNIQUE symbols in `library` to STB_GLOBAL.

    A unique symbol has one definition per process, so the bundled libstdc++ would otherwise share
    part of its locale state with the system's.
    """
    stb_gnu_unique, stb_global, entry_size, info_offset = 10, 1, 24, 4
    sections = run_command("readelf", "--wide", "--section-headers", library)
    table = re.search(r"\.dynsym +DYNSYM +\w+ (\w+) (\w+)", sections)
    assert table is not None
    start, size = (int(field, 16) for field in table.groups())
    content = bytearray(library.read_bytes())
    for info in range(start + info_offset, start + size, entry_size):
        if content[info] >> 4 == stb_gnu_unique:
            content[info] = stb_global << 4 | content[info] & 0xF
    library.write_bytes(content)


def trim_icu_data(library: Path) -> None:
    """Removes the ICU data that the engine never uses, which is most of it.

    Unused entries are dropped from the table of contents and zeroed, so that they compress well.
    """
    content = bytearray(library.read_bytes())
    header = content.index(b"CmnD") - 12
    table = header + struct.unpack_from("H", content, header)[0]
    (entry_count,) = struct.unpack_from("I", content, table)
    entries = list(struct.iter_unpack("II", content[table + 4 : table + 4 + 8 * entry_count]))
    kept_entries = []
    for (name, start), (_, end) in itertools.pairwise(entries):
        if UNUSED_ICU_DATA.search(content, table + name, content.index(0, table + name)):
            content[table + start : table + end] = bytes(end - start)
        else:
            kept_entries.append((name, start))
    kept_entries.append(entries[-1])
    struct.pack_into(
        f"{1 + 2 * len(kept_entries)}I",
        content,
        table,
        len(kept_entries),
        *itertools.chain(*kept_entries),
    )
    library.write_bytes(content)


def bundle_libraries(wheel_root: Path) -> list[Path]:
    """Copies the libraries into the wheel and relinks the binaries. Returns all binaries."""
    package_files = [path for path in (wheel_root / "adagrow").iterdir() if path.is_file()]
    binaries = [path for path in package_files if path.read_bytes().startswith(b"\x7fELF")]
    library_directory = wheel_root / "adagrow.libs"
    library_directory.mkdir()
    bundled_names = {}
    for name, source in find_libraries(binaries).items():
        digest = hashlib.sha256(source.read_bytes()).hexdigest()[:8]
        bundled_names[name] = name.replace(".so", f"-{digest}.so", 1)
        binaries.append(Path(shutil.copyfile(source, library_directory / bundled_names[name])))
    for binary in binaries:
        run_command("strip", "--strip-unneeded", binary)
        if binary.name.startswith("libicudata"):
            trim_icu_data(binary)
        if binary.parent == library_directory:
            make_unique_symbols_global(binary)
            run_command("patchelf", "--set-soname", binary.name, binary)
        for name in set(get_needed_libraries(binary)) & set(bundled_names):
            run_command("patchelf", "--replace-needed", name, bundled_names[name], binary)
        run_command("patchelf", "--remove-rpath", binary)
        rpath = "$ORIGIN/../adagrow.libs:$ORIGIN/../pyarrow"
        run_command("patchelf", "--force-rpath", "--set-rpath", rpath, binary)
    return binaries


def preload_system_libstdcxx(wheel_root: Path) -> None:
    """Makes the package load the system's libstdc++, which Arrow needs, before the extension.

    If it were loaded as a dependency of the extension, it would bind to the bundled copy's symbols
    and crash the next package that used it.
    """
    with (wheel_root / "adagrow" / "__init__.py").open("a") as package:
        package.write('\n\nimport_module("ctypes").CDLL("libstdc++.so.6")\n')


def check_glibc_version(binaries: list[Path]) -> None:
    for binary in binaries:
        minor_versions = re.findall(
            r"GLIBC_2\.(\d+)", run_command("readelf", "--version-info", binary)
        )
        required_minor = max(map(int, minor_versions), default=0)
        if required_minor > int(PLATFORM.rpartition("_")[2]):
            sys.exit(
                f"{binary.name} requires glibc 2.{required_minor}, which is newer than {PLATFORM} "
                "allows; build on an older system"
            )


def update_metadata(wheel_root: Path, binaries: list[Path]) -> None:
    """Rewrites the wheel's tag and requirements, and adds the bundled libraries' licenses."""
    info = next(wheel_root.glob("*.dist-info"))
    tag = f"Tag: cp311-abi3-{PLATFORM}_{os.uname().machine}"
    (info / "WHEEL").write_text(re.sub(r"Tag: .*", tag, (info / "WHEEL").read_text()))
    names = (name for binary in binaries for name in get_needed_libraries(binary))
    arrow = next(match[2] for name in names if (match := PYARROW_LIBRARIES.fullmatch(name)))
    requirement = f"Requires-Dist: pyarrow=={arrow}.0.*\nRequires-Dist:"
    metadata = (info / "METADATA").read_text()
    (info / "METADATA").write_text(metadata.replace("Requires-Dist:", requirement, 1))

    bundled = {re.sub(r"-\w{8}\.so", ".so", binary.name) for binary in binaries}
    for record in Path(os.environ["CONDA_PREFIX"], "conda-meta").glob("*.json"):
        package = json.loads(record.read_text())
        if bundled & {name.removeprefix("lib/") for name in package["files"]}:
            target = info / "licenses" / package["name"]
            license_directory = Path(package["extracted_package_dir"], "info", "licenses")
            target.mkdir(parents=True)
            (target / "SPDX").write_text(f"{package['version']}: {package['license']}\n")
            if license_directory.is_dir():
                shutil.copytree(license_directory, target, dirs_exist_ok=True)


def main() -> None:
    dist = ROOT / "dist"
    dist.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as work_directory:
        wheel_root = build_unpacked_wheel(Path(work_directory))
        binaries = bundle_libraries(wheel_root)
        preload_system_libstdcxx(wheel_root)
        check_glibc_version(binaries)
        update_metadata(wheel_root, binaries)
        run_command(sys.executable, "-m", "wheel", "pack", "--dest-dir", dist, wheel_root)
    wheel = max(dist.glob("*.whl"), key=lambda path: path.stat().st_mtime)
    print(f"{wheel} ({wheel.stat().st_size / 1e6:.1f} MB)")


if __name__ == "__main__":
    main()
