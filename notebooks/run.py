"""Execute each notebook, and then its folded answers, in an empty folder.

An error, or anything on stderr, fails the run.
"""

import argparse
import os
import re
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import nbformat
from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError

CELL_SECONDS = 600  # only to end a hang: the first fit on a new machine also compiles
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": NATIVE_KERNEL_NAME},
    "language_info": {"name": "python"},
}
ANSWER_CODE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


def answer_cells(notebook: nbformat.NotebookNode) -> list[nbformat.NotebookNode]:
    """The code in the text, as cells. It stands there because only text folds in every viewer."""
    texts = (cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    return [nbformat.v4.new_code_cell(code) for text in texts for code in ANSWER_CODE.findall(text)]


def complaints(notebook: nbformat.NotebookNode) -> list[str]:
    """Whatever went to stderr, and the errors that a slider catches and only shows."""
    return [
        output.get("text") or "\n".join(output["traceback"])
        for cell in notebook.cells
        for output in cell.get("outputs", ())
        if output.get("name") == "stderr" or output["output_type"] == "error"
    ]


def store(notebook: nbformat.NotebookNode, path: Path) -> None:
    """Write the notebook without its sliders, which show only an error where no kernel runs."""
    for cell in notebook.cells:
        if cell.cell_type == "code" and "@interact" in cell.source:
            cell.outputs = []
    notebook.metadata = nbformat.from_dict(METADATA)
    nbformat.write(notebook, path)


def execute(notebook: nbformat.NotebookNode) -> None:
    """Replace the notebook's outputs with those of a fresh kernel of this Python."""
    with tempfile.TemporaryDirectory() as folder:
        # With no folder to search, the only kernel is the one that sys.executable starts.
        manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        if os.name == "posix":  # sockets in a private folder, and no open port
            manager.transport, manager.ip = "ipc", os.path.join(folder, "kernel")
        client = NotebookClient(
            notebook, manager, timeout=CELL_SECONDS, record_timing=False, coalesce_streams=True
        )
        # To imitate an output widget, the client messages the busy kernel, which can then stall.
        client.widget_registry.clear()
        # The user's own start-up files and backend would change the outputs.
        settings = {"IPYTHONDIR": folder, "MPLBACKEND": "module://matplotlib_inline.backend_inline"}
        client.execute(cwd=folder, env=os.environ | settings, cleanup_kc=True)


def failure(path: Path, write: bool) -> str | None:
    """What went wrong with one notebook, if anything. One that fails is never written."""
    notebook = nbformat.read(path, as_version=4)
    n_cells = len(notebook.cells)
    notebook.cells += answer_cells(notebook)
    try:
        execute(notebook)
    except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
        return str(error)
    if found := complaints(notebook):
        return "\n".join(found)
    if write:
        del notebook.cells[n_cells:]
        store(notebook, path)
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="*", type=Path, help="by default, all in this folder")
    parser.add_argument("--write", action="store_true", help="store the outputs in the notebooks")
    args = parser.parse_args()
    paths = args.notebooks or sorted(Path(__file__).parent.glob("*.ipynb"))
    if not paths or not all(path.is_file() for path in paths):
        parser.error("a notebook is missing")
    # On a new machine, matplotlib announces on stderr that it is listing the fonts.
    import_module("matplotlib.font_manager")

    n_failed = 0
    for path in paths:
        problem = failure(path, args.write)
        print(f"{path.name}: {'ok' if problem is None else 'FAILED'}", flush=True)
        if problem is not None:
            print(problem, file=sys.stderr)
            n_failed += 1
    return int(n_failed > 0)


if __name__ == "__main__":
    sys.exit(main())
