import re
import shutil
from pathlib import Path

import pytest

from tests.servers import KEY

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", ["docs/client.md", "client/README.md"])
def test_the_examples_of_the_clients_manual_run(server, dataset, folders, monkeypatch, capsys, page):
    monkeypatch.setenv("FEWSIGHT_URL", server.url)
    monkeypatch.setenv("FEWSIGHT_API_KEY", KEY)
    for name in ("flower", "person", "pagoda"):
        shutil.copy(f"examples/{name}/1.jpg", f"examples/{name}/2.jpg")
    text = (
        (ROOT / page).read_text().replace("http://127.0.0.1:8000", server.url).replace("birds.npz", dataset)
    )
    names = {}
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(block, names)
    names["client"].close()
    assert re.match(r"photos/a.jpg flower [\d.]+\nphotos/b.jpg person", capsys.readouterr().out)
