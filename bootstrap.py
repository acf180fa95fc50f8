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
VERSION = (ROOT / ".python-version").read_text().strip()
JOBS = {
    "demo": ["spanlab", "run", "--profile", "demo"],
    "test": ["pytest"],
    "lab": ["jupyterlab", "my-notebooks"],
    "install": ["spanlab", "--version"],
}


def python(*arguments):
    return subprocess.call([PYTHON, "-m", *arguments], cwd=ROOT)


def is_wanted_python(command):
    check = f"import sys; sys.exit('%d.%d' % sys.version_info[:2] != '{VERSION}')"
    return bool(shutil.which(command[0])) and not (
        subprocess.run([*command, "-c", check], capture_output=True, cwd=ROOT).returncode
    )


def make_venv():
    """Any Python may start this script; the environment gets the one in `.python-version`."""
    commands = [[sys.executable], [f"python{VERSION}"], ["py", f"-{VERSION}"]]
    command = next(filter(is_wanted_python, commands), None)
    if command is None:
        sys.exit(f"spanlab needs Python {VERSION}. Install it, and put python{VERSION} on PATH.")
    clear = [] if is_wanted_python([str(PYTHON)]) else ["--clear"]
    if subprocess.call([*command, "-m", "venv", *clear, VENV], cwd=ROOT):
        sys.exit("Cannot make a virtual environment. On Debian or Ubuntu, install python3-venv.")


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
    recipe = VERSION.encode() + LOCK.read_bytes() + (ROOT / "pyproject.toml").read_bytes()
    wanted = hashlib.sha256(recipe).hexdigest()
    stamp = VENV / "spanlab-installed"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print("Installing spanlab into .venv; this takes a few minutes, once.", flush=True)
    make_venv()
    if subprocess.call([PYTHON, ROOT / "install_gensim.py"]):
        sys.exit(1)
    install_torch()
    if python("pip", "install", "--quiet", "--constraint", LOCK, "--editable", ".[dev,lab]"):
        sys.exit("The installation failed; pip's message is above.")
    stamp.write_text(wanted)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in JOBS:
        sys.exit(__doc__)
    install()
    if data := os.environ.get("SPANLAB_DATA"):  # jobs and notebooks run in other folders
        os.environ["SPANLAB_DATA"] = str(Path(data).expanduser().resolve())
    if sys.argv[1] == "lab":
        python("spanlab", "notebooks", "my-notebooks")
    sys.exit(python(*JOBS[sys.argv[1]], *sys.argv[2:]))
