"""Reads and writes notebooks as plain JSON."""

import json
import tomllib
from pathlib import Path
from typing import Any

type Notebook = dict[str, Any]
type Cell = dict[str, Any]


def read_toml(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text(encoding="utf-8"))


def write_notebook(path: Path, notebook: Notebook) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(notebook, indent=1), encoding="utf-8")
    return path


def make_code_cell(cell_id: str, source: str, **metadata: object) -> Cell:
    return {
        "cell_type": "code",
        "id": cell_id,
        "source": source,
        "metadata": metadata,
        "outputs": [],
        "execution_count": None,
    }


def get_code_by_cell_id(notebook: Notebook) -> dict[str, str]:
    code_cells = (cell for cell in notebook["cells"] if cell["cell_type"] == "code")
    return {cell["id"]: "".join(cell["source"]) for cell in code_cells}


def get_exercise_name(cell_id: str) -> str:
    """Return the exercise of a solution cell. A cell id cannot contain the dot of a method."""
    return cell_id.replace("-", ".")
