import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).resolve().parents[1] / "notebooks"
each_notebook = pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem
)


def kinds_of_output(notebook):
    return [
        {kind for output in cell.outputs for kind in output.get("data") or [output.name]}
        for cell in notebook.cells
        if cell.cell_type == "code"
    ]


@pytest.mark.manual
@each_notebook
def test_a_notebook_runs_and_gives_the_kinds_of_output_that_are_stored(path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, as_version=4)
    stored = kinds_of_output(notebook)
    NotebookClient(notebook, resources={"metadata": {"path": FOLDER}}).execute()
    assert kinds_of_output(notebook) == stored
    assert {"image/png", "text/html"} <= set().union(*stored)


@each_notebook
def test_a_notebook_is_small_and_uses_only_the_public_api(path):
    assert path.stat().st_size < 200_000
    code = "\n".join(cell.source for cell in nbformat.read(path, as_version=4).cells)
    imports = re.findall(r"^(?:from|import) trinity_sim.*", code, re.MULTILINE)
    assert imports == ["import trinity_sim", "from trinity_sim import plots"]
