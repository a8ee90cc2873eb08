from pathlib import Path

import pytest

from hil import userfile
from hil.inventory import reader
from mac_update_tempest.cli.main import main


@pytest.fixture
def run(tmp_path, capsys):
    """Import this content. The result is the nodes and the notes, or else the error."""

    def run(content, *options, status=0):
        path = tmp_path / "in"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        exit_status = main(["inventory", "import", str(path), *options])
        out, err = capsys.readouterr()
        assert exit_status == status, err
        assert "planted-secret" not in out + err
        if status:
            assert out == ""
            return err
        nodes = reader.build(userfile.parse_yaml(out, "imported"), Path()).nodes
        assert not any(node.allow_swap for node in nodes)
        return nodes, err

    return run
