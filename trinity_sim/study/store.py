"""A folder of outcomes: one small file each, written whole, so that studies can share it."""

import hashlib
import json
import os
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from trinity_sim.diagnostics import Diagnostic, warning
from trinity_sim.errors import TrinitySimError
from trinity_sim.experiments.experiment import Experiment
from trinity_sim.experiments.outcome import Outcome
from trinity_sim.files.writing import write_files
from trinity_sim.hardware import PARAMETERS
from trinity_sim.study.trials import Trial
from trinity_sim.version import __version__

# An outcome's fields that are stored without their measurement form.
UNCERTAINTIES = ("uncertainty", "first_token_uncertainty")


@cache
def code_version() -> str:
    """The version with a digest of the source, since an edited checkout keeps its number."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"), key=Path.as_posix)
    code = b"".join(path.read_bytes() for path in sources).replace(b"\r\n", b"\n")
    return f"{__version__}+{hashlib.sha256(code).hexdigest()[:12]}"


def key_of(experiment: Experiment[Any], trial: Trial) -> str:
    hardware = trial.hardware
    try:
        source_id = replace(experiment, options=trial.options).source_id
    except TrinitySimError as refusal:  # The trial will give this as its error.
        source_id = str(refusal), ""
    facts: list[object] = [
        code_version(),
        source_id,
        repr(trial.options),
    ]
    facts += [hardware.value(key) for key in PARAMETERS]
    if trial.ranges:
        facts += [(each.origin, each.plausible) for each in map(hardware.provenance, PARAMETERS)]
        facts += map(hardware.likeliest, PARAMETERS)
        facts += [hardware.validity, sorted(hardware.held), hardware.as_designed]
    return _digest(facts)


class Store:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        from pydantic import TypeAdapter  # It is slow to import, and most studies have no store.

        self._folder, self._adapter = Path(folder), TypeAdapter(Outcome)
        self.diagnostics: set[Diagnostic] = set()
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise TrinitySimError(
                f"{folder}: the store's folder cannot be made ({reason}). Choose another path."
            ) from None

    def load(self, key: str) -> Outcome | None:
        """None for an entry that is missing or damaged in any way."""
        try:
            entry = json.loads(self._path(key).read_bytes())
            if entry["checksum"] != _digest([key, entry["outcome"]]):
                return None
            return self._adapter.validate_python(entry["outcome"])
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            return None

    def save(self, key: str, outcome: Outcome) -> None:
        """A full disk costs the entry, and not the study."""
        forms = {name: {"form"} for name in UNCERTAINTIES}
        fields = self._adapter.dump_python(outcome, mode="json", fallback=str, exclude=forms)
        entry = {"outcome": fields, "checksum": _digest([key, fields])}
        try:
            write_files({self._path(key): json.dumps(entry)})
        except (TrinitySimError, OSError):
            self.diagnostics.add(
                warning(
                    "Some points could not be saved in {subject}, which may be full or "
                    "read-only; the next sweep will compute them again.",
                    str(self._folder),
                )
            )

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.json"


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
