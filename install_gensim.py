"""Install gensim into the Python that runs this script, building it if PyPI has no wheel.

gensim 4.4.0 has no wheel for Python 3.14, and the C files in its source archive come from a Cython
that is too old for it. Without them, its build makes new ones. That needs a C++ compiler.
"""

import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

GENSIM = "gensim==4.4.0"
NO_COMPILER = (
    "Cannot build gensim; pip's message is above. It needs a C++ compiler: build-essential on "
    "Debian or Ubuntu, `xcode-select --install` on macOS, the C++ Build Tools on Windows. "
    "Without one, run `conda env create -f environment.yml`."
)


def pip(*arguments, **options):
    command = [sys.executable, "-m", "pip", *arguments, "--quiet", "--no-deps"]
    return subprocess.run(command, **options).returncode == 0


def build(folder):
    if not pip("download", GENSIM, "--no-binary", "gensim", "--dest", folder):
        sys.exit("Cannot download gensim; pip's message is above.")
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        archive.extractall(folder, filter="data")
    source = next(folder.glob("gensim-*/"))
    for generated in [*source.rglob("*.c"), *source.rglob("*.cpp")]:
        generated.unlink()
    # The archive lacks this source. It serves only LevenshteinSimilarityIndex, which neither
    # spanlab nor Flair uses, but gensim imports these two names.
    (source / "gensim/similarities/fastss.pyx").write_text("FastSS = editdist = None\n")
    if not pip("install", source):
        sys.exit(NO_COMPILER)


if __name__ == "__main__":
    if not pip("install", GENSIM, "--only-binary", "gensim", capture_output=True):
        print("Building gensim, which has no wheel for this Python.", flush=True)
        with tempfile.TemporaryDirectory() as temporary:
            build(Path(temporary))
