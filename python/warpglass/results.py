"""What the commands report, as objects. Their attributes are the keys of the JSON."""

from __future__ import annotations

import html
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from warpglass.excerpts import Excerpt
from warpglass.launcher import WarpglassError, call, complaint

AnyResult = TypeVar("AnyResult", bound="Result")
FORMATS = {".html": "--html", ".htm": "--html", ".csv": "--csv", ".sarif": "--sarif"}


class Record(dict[str, Any]):
    """A JSON object: `launch.time_ns` is `launch["time_ns"]`."""

    def __getattr__(self, key: str) -> Any:
        try:
            return self[key]
        except KeyError:
            raise AttributeError(key) from None


def flatten(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested keys are joined by dots. Of the lists, only sizes such as `grid` are kept."""
    row: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            row |= flatten(value, f"{prefix}{key}.")
        elif not isinstance(value, list):
            row[prefix + key] = value
        elif value and all(isinstance(item, int) for item in value):
            row[prefix + key] = tuple(value)
    return row


class Result:
    """The report of one command."""

    command_name: ClassVar[str] = "run"
    _rows_key: ClassVar[str] = "problems"

    outcome: str
    gpu: str
    problems: list[Record]
    warnings: list[Record]

    def __init__(self) -> None:
        self._document: Record | None = None
        self._excerpt: Excerpt | None = None
        self._status = 0
        #: What the program printed.
        self.stdout = ""
        #: The report as the command prints it, after what the program wrote to standard error.
        self.text = ""

    def _take(self: AnyResult, document: str, ended: subprocess.CompletedProcess[str]) -> AnyResult:
        if not document:
            raise complaint(ended)
        self._document = json.loads(document, object_hook=Record)
        self._status = ended.returncode
        self.text = ended.stderr
        return self

    @property
    def document(self) -> Record:
        """The whole JSON."""
        if self._document is None:
            raise WarpglassError("there is no result until the `with` block has ended")
        return self._document

    @property
    def ok(self) -> bool:
        """Whether all the work was done, nothing was found, and `fail_above` was kept to."""
        return self.document.get("outcome", "ok") == "ok" and self._status == 0

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_"):
            raise AttributeError(key)
        return getattr(self.document, key)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(self._document or ())]

    def __enter__(self: AnyResult) -> AnyResult:
        if self._document is not None or self._excerpt is not None:
            raise WarpglassError(f"a `with` block takes a fresh warpglass.{self.command_name}()")
        self._excerpt = Excerpt(self.command_name)
        return self

    def __exit__(self, *exception: object) -> None:
        assert self._excerpt is not None
        try:
            self._excerpt.end()
            ended = self._excerpt.read()
        finally:
            self._excerpt.close()
        self._take(ended.stdout, ended)

    def rows(self) -> list[dict[str, Any]]:
        """A flat row for each launch, finding or run, for `pandas.DataFrame`."""
        if self._rows_key not in self.document:
            raise WarpglassError("this kind of report has no rows; see its `document`")
        return [flatten(record) for record in self.document[self._rows_key]]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the form that the name ends in: .html, .csv or .sarif, and else the JSON."""
        self._report(FORMATS.get(Path(path).suffix.lower(), "--json"), path)

    def html(self) -> str:
        return self._report("--html", "-")

    def _report(self, option: str, path: str | os.PathLike[str]) -> str:
        with tempfile.NamedTemporaryFile("w", suffix=".json") as saved:
            json.dump(self.document, saved)
            saved.flush()
            ended = call(["report", saved.name, f"{option}={os.fspath(path)}"])
        if ended.returncode != 0:
            raise complaint(ended)
        return ended.stdout

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        state = "not ended" if self._document is None else self._document.get("outcome", "saved")
        return f"<warpglass {self.command_name}: {state}>"

    def _repr_html_(self) -> str | None:
        """The page keeps its styles and scripts to itself, in a frame."""
        if self._document is None or (type(self) is Result and "exit_status" in self._document):
            return None
        return (
            f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(self.html())}"'
            ' style="width:100%;height:640px;border:0;resize:vertical"></iframe>'
        )


class Profile(Result):
    command_name = "profile"
    _rows_key = "launches"

    launches: list[Record]
    library_calls: list[Record]
    transfers: list[Record]
    kernel_time_ns: float
    gpu_time_ns: float

    def rows(self) -> list[dict[str, Any]]:
        """The launches, and then the library calls, with the function as `kernel`."""
        calls = self.document.get("library_calls", [])
        return super().rows() + [{"kernel": call.function} | flatten(call) for call in calls]


class Check(Result):
    command_name = "check"
    _rows_key = "findings"

    findings: list[Record]
    notes: list[Record]
    launches_checked: int


class Comparison(Result):
    command_name = "compare"
    _rows_key = "runs"

    runs: list[Record]
