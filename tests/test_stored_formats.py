"""What users stored opens in every later release.

`stored/v<N>` was written by the release that introduced format version N. Never write it again:
add a folder for the new version, and a migration for the old.
"""

from pathlib import Path

import pytest

from spanlab import Document, System, store
from spanlab.results import Result

VERSIONS = sorted(Path(__file__).with_name("stored").glob("v*"))
EXPECTED = [(6, 11, "PET", ("1",)), (14, 19, "KIN", ("2",))]


def test_the_current_format_has_a_sample():
    assert VERSIONS[-1].name == f"v{max(store.FORMAT_VERSIONS.values())}"


@pytest.mark.parametrize("version", VERSIONS, ids=lambda path: path.name)
@pytest.mark.parametrize("model", ["dictionary", "bilstm-crf", "transformer"])
def test_a_stored_model_still_tags_and_links(version, model):
    (tagged,) = System.load(version / model).predict(
        [Document("a", "tiene perro y madre con tos.")]
    )
    assert [mention[:4] for mention in tagged.mentions] == EXPECTED


@pytest.mark.parametrize("version", VERSIONS, ids=lambda path: path.name)
def test_a_stored_result_still_opens(version):
    result = Result("result", version / "result")
    assert [mention[:4] for mention in result.predictions["007"]] == EXPECTED
    assert result.learned_from == {"a", "c"}
    assert result.table("history")["epoch"].tolist() == [1, 2, 3]
