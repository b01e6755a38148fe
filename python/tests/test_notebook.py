"""The example notebook runs, and shows its reports inline."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "examples" / "notebook.ipynb"


def test_the_notebook_shows_a_report_a_table_and_a_comparison(monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, timeout=200).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    report, table, comparison = (
        output.data["text/html"] for output in outputs if output.output_type == "execute_result"
    )
    assert report.startswith("<iframe") and "error on these 200 examples" in report
    assert "population_upper" in table and "2 models compared" in comparison
