"""Runs the examples in the documentation, and checks its links and generated pages.

Each page runs in its own directory, which holds the tables of `write_example_tables`, and
`churn-model` unless the page trains it. The info string of a code block says how it is tested:

    sh, python     Executed. Consecutive blocks of one language share a process.
    toml           Saved under the name in its first-line comment. A later block must read it.
    cpp            Compiled, in a namespace of its own.
    text           Output, a formula or a synopsis. Ignored.
    LANG untested  Cannot run in a test. It must match UNTESTABLE_PATTERN.
"""

import contextlib
import itertools
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
BIN_DIRECTORY = Path(os.environ.get("ADAGROW_BIN", ROOT / "build" / "bin"))
TIMEOUT_SECONDS = 1800 if "ADAGROW_SANITIZED" in os.environ else 300
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE_PATTERN = re.compile(r"^```([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# Building and installing, and launchers of multi-host jobs.
UNTESTABLE_PATTERN = re.compile(
    r"/dev |micromamba |target_link_libraries|mpirun |srun |kind: TFJob|adagrow\.ray"
)
DOCUMENTED_PORT = "8501"


class CodeBlock(NamedTuple):
    info: str
    code: str


def read_blocks(page: Path) -> list[CodeBlock]:
    return [CodeBlock(*groups) for groups in FENCE_PATTERN.findall(page.read_text())]


def read_prose(page: Path) -> str:
    return FENCE_PATTERN.sub("(code)", page.read_text())


def get_page_id(page: Path) -> str:
    return str(page.relative_to(ROOT))


def select_runnable_blocks(page: Path) -> list[CodeBlock]:
    return [block for block in read_blocks(page) if block.info in ("sh", "python", "toml")]


def run_command(command: list[str | Path], directory: Path) -> None:
    """Requires exit status 0, and kills any background process that the command leaves."""
    environment = os.environ | {
        "PATH": f"{BIN_DIRECTORY}{os.pathsep}{os.environ['PATH']}",
        "no_proxy": "127.0.0.1",
    }
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            command, cwd=directory, env=environment, stdout=log, stderr=log, process_group=0
        )
        try:
            process.wait(TIMEOUT_SECONDS)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        log.seek(0)
        assert process.returncode == 0, log.read()[-3000:]


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port: int = listener.getsockname()[1]
        return port


def write_example_tables(directory: Path) -> None:
    random = np.random.default_rng(0)
    row_count = 120

    def sample_labels(logits: np.ndarray) -> np.ndarray:
        return (random.logistic(size=row_count) < logits).astype(int)

    def write_csv(name: str, **columns: object) -> None:
        pd.DataFrame(columns).to_csv(directory / name, index=False)

    age = random.integers(18, 80, row_count)
    city = random.choice(["Lima", "Oslo", "Pune"], row_count)
    for name in ("customers.csv", "test.csv", "new.csv"):
        income = random.lognormal(8, 0.6, row_count).round(2)
        churn = np.array(["no", "yes"])[sample_labels((age - 55) / 8 - np.log(income / 3000))]
        write_csv(
            name,
            customer_id=np.arange(row_count) + 1000,
            age=age,
            income=np.where(random.random(row_count) < 0.05, np.nan, income),
            plan=random.integers(1, 4, row_count),
            postcode=random.choice([1010, 2020, 3030, 4040], row_count),
            city=city,
            **({} if name == "new.csv" else {"churn": churn}),
        )

    patient = [f"p{index // 3}" for index in range(row_count)]
    write_csv("visits.csv", patient=patient, age=age, readmitted=sample_labels((age - 50) / 10))
    debt = random.lognormal(8, 0.6, row_count).round(2)
    write_csv("loans.csv", debt=debt, income=income, default=sample_labels(np.log(debt / income)))
    for name in ("trips.csv", "test-trips.csv"):
        distance = random.uniform(1, 30, row_count).round(1)
        minutes = (distance * random.lognormal(1, 0.2, row_count)).round(1)
        write_csv(name, distance=distance, city=city, minutes=minutes)
    price = random.uniform(1, 5, row_count).round(2)
    write_csv(
        "sales.csv",
        date=pd.date_range("2024-01-01", periods=row_count),
        price=price,
        days=random.integers(1, 4, row_count),
        units=random.poisson(60 / price),
        returns=random.poisson(price),
        sold_out=sample_labels(3 - price),
    )
    words = ["great", "poor", "fast", "late", "delivery", "price", "quality", "support"]
    reviews = [" ".join(random.choice(words, 6)) for _ in range(row_count)]
    write_csv(
        "reviews.csv",
        review=reviews,
        topics=["|".join(word for word in words[4:] if word in text) for text in reviews],
        positive=["great" in text for text in reviews],
    )

    (directory / "logs").mkdir()
    for name in ("logs/day-1.parquet", "logs/day-2.parquet", "today.parquet"):
        item_id = random.integers(0, 20, row_count)
        columns = {
            "user_id": random.integers(0, 10, row_count),
            "item_id": item_id,
            "age": age,
            "city": city,
            "tags": random.choice(["red|blue", "red|green"], row_count),
            "tag_weights": random.choice(["0.7|0.3", "0.5|0.5"], row_count),
            "click": sample_labels(2 * np.sin(item_id)),
        }
        pd.DataFrame(columns).to_parquet(directory / name)


@pytest.fixture(scope="module")
def example_directory(tmp_path_factory: pytest.TempPathFactory) -> Path:
    directory = tmp_path_factory.mktemp("examples")
    write_example_tables(directory)
    command = "adagrow train customers.csv --label churn --model-dir churn-model --preset fast"
    run_command(["bash", "-c", command], directory)
    return directory


@pytest.mark.parametrize(
    "page", [page for page in PAGES if select_runnable_blocks(page)], ids=get_page_id
)
def test_examples_run(page: Path, example_directory: Path, tmp_path: Path) -> None:
    shutil.copytree(example_directory, tmp_path, dirs_exist_ok=True)
    blocks = select_runnable_blocks(page)
    if any("--model-dir churn-model" in block.code for block in blocks):
        shutil.rmtree(tmp_path / "churn-model")
    for index, (language, code) in enumerate(blocks):
        if language == "toml":
            name = re.match(r"# (\S+\.toml)\n", code)
            assert name, f"expected a first line such as '# train.toml' in:\n{code}"
            assert any(name[1] in block.code for block in blocks[index + 1 :]), f"unused: {name[1]}"
            (tmp_path / name[1]).write_text(code)
    for language, group in itertools.groupby(blocks, lambda block: block.info):
        script = "\n".join(block.code for block in group)
        if language == "python":
            run_command([sys.executable, "-c", script], tmp_path)
        elif language == "sh":
            script = script.replace(DOCUMENTED_PORT, str(find_free_port()))
            run_command(["bash", "-euxo", "pipefail", "-c", script], tmp_path)


def test_cpp_examples_compile(tmp_path: Path) -> None:
    blocks = [block.code for page in PAGES for block in read_blocks(page) if block.info == "cpp"]
    assert blocks
    include_pattern = re.compile(r"^#include .*\n", re.MULTILINE)
    lines = include_pattern.findall("".join(blocks))
    for index, code in enumerate(blocks):
        lines.append(f"namespace example_{index} {{\n{include_pattern.sub('', code)}}}\n")
    (tmp_path / "examples.cc").write_text("".join(lines))
    compiler = ["env", "-u", "LD_PRELOAD", "c++"]  # Without a sanitizer's runtime.
    flags = ["-std=c++23", "-fsyntax-only", f"-I{ROOT / 'include'}"]
    run_command([*compiler, *flags, "examples.cc"], tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=get_page_id)
def test_every_block_is_tested_or_exempt(page: Path) -> None:
    assert not re.findall(r"\n\n    +\S.*|.*```.*", read_prose(page)), "expected top-level fences"
    for info, code in read_blocks(page):
        if info.endswith(" untested"):
            assert UNTESTABLE_PATTERN.search(code), f"this block can run in a test:\n{code}"
        else:
            assert info in ("sh", "python", "toml", "cpp", "text"), f"unknown info string:\n{code}"
        if info == "python untested":
            compile(code, page, "exec")


def collect_anchors(page: Path) -> set[str]:
    """Returns the anchors that GitHub derives from the headings."""
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def collect_links(page: Path) -> list[tuple[Path, str]]:
    """Returns the file and the anchor of each relative link."""
    targets = re.findall(r'(?:\]\(|src=")(?!https?:)([^)"#]*)#?([^)"]*)', read_prose(page))
    return [((page.parent / path if path else page).resolve(), anchor) for path, anchor in targets]


@pytest.mark.parametrize("page", sorted({*PAGES, *ROOT.glob("*.md")}), ids=get_page_id)
def test_links_resolve(page: Path) -> None:
    broken_links = [
        f"{path}#{anchor}"
        for path, anchor in collect_links(page)
        if not path.exists() or (anchor and anchor not in collect_anchors(path))
    ]
    assert broken_links == []


def test_index_links_to_every_page() -> None:
    index = ROOT / "docs" / "README.md"
    linked_pages = {path for path, _ in collect_links(index)}
    assert {page.resolve() for page in PAGES if page.name != "README.md"} <= linked_pages


def test_generated_reference_is_current() -> None:
    run_command([sys.executable, ROOT / "tools" / "generate_reference.py", "--check"], ROOT)
