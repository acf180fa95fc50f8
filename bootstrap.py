"""Install spanlab into `.venv` at its locked versions, then do one job.

python3 bootstrap.py demo      run the demo profile
python3 bootstrap.py test      run the tests
python3 bootstrap.py lab       open a copy of the notebooks, which Git ignores, in JupyterLab
python3 bootstrap.py install   only install

Further arguments go to the job's command.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
LOCK = ROOT / "constraints.txt"
JOBS = {
    "demo": ["spanlab", "run", "--profile", "demo"],
    "test": ["pytest"],
    "lab": ["jupyterlab", "my-notebooks"],
    "install": ["spanlab", "--version"],
}


def python(*arguments):
    return subprocess.call([PYTHON, "-m", *arguments], cwd=ROOT)


def install_torch():
    """On Linux, PyPI's torch brings 3 GB of CUDA libraries; on Windows it has no CUDA at all."""
    has_gpu = bool(shutil.which("nvidia-smi"))
    if (sys.platform, has_gpu) not in (("linux", False), ("win32", True)):
        return
    pinned = re.search(r"(?m)^torch==\S+", LOCK.read_text())[0]
    command = [PYTHON, "-m", "pip", "install", "--no-deps", pinned]
    # Done already if it is installed, or if pip is set up with a folder of wheels that has it.
    if subprocess.run([*command, "--no-index"], capture_output=True).returncode:
        index = f"https://download.pytorch.org/whl/{'cu130' if has_gpu else 'cpu'}"
        if subprocess.call([*command, "--index-url", index, "--retries", "1"]):
            print("PyTorch's own index failed, so torch will come from pip's usual one.")


def install():
    wanted = hashlib.sha256(LOCK.read_bytes() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamp = VENV / "spanlab-installed"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print("Installing spanlab into .venv; this takes a few minutes, once.", flush=True)
    if subprocess.call([sys.executable, "-m", "venv", VENV]):
        sys.exit("Cannot make a virtual environment. On Debian or Ubuntu, install python3-venv.")
    install_torch()
    if python("pip", "install", "--quiet", "--constraint", LOCK, "--editable", ".[dev,lab]"):
        sys.exit("The installation failed; pip's message is above.")
    stamp.write_text(wanted)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036 - this script may be started by any Python
        sys.exit("spanlab needs Python 3.11 or later.")
    if len(sys.argv) < 2 or sys.argv[1] not in JOBS:
        sys.exit(__doc__)
    install()
    if data := os.environ.get("SPANLAB_DATA"):  # jobs and notebooks run in other folders
        os.environ["SPANLAB_DATA"] = str(Path(data).expanduser().resolve())
    if sys.argv[1] == "lab":
        python("spanlab", "notebooks", "my-notebooks")
    sys.exit(python(*JOBS[sys.argv[1]], *sys.argv[2:]))
