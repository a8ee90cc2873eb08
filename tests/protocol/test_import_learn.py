"""`inventory import --learn`, against pyghmi's BMC and sushy-tools."""

import pytest
from support.rack import running_rack

from hil import inventory
from mac_update_tempest.cli.main import main


@pytest.mark.parametrize("protocol", ["ipmi", "redfish"])
def test_identities_are_learnt_on_request_and_nothing_is_changed(
    protocol, tmp_path, monkeypatch, capsys
):
    def imported(*options, status=0):
        assert main(["inventory", "import", str(sheet), "--password-env=PW", *options]) == status
        out, err = capsys.readouterr()
        assert password not in out + err
        (tmp_path / "imported.yaml").write_text(out)
        return inventory.load(tmp_path / "imported.yaml").nodes[0], err

    with running_rack(tmp_path, bmc=protocol, nodes=1, servers="namespace") as [bench]:
        bmc, sheet = bench.node.bmc, tmp_path / "sheet.csv"
        row = ["n1", bench.real.macs[0], protocol, bmc.address, bmc.port or "", bmc.username]
        sheet.write_text("Name,MAC,Protocol,BMC,BMC port,User\n" + ",".join(map(str, row)))
        password = bmc.password.reveal()
        monkeypatch.setenv("PW", password)
        monkeypatch.setenv("SSL_CERT_FILE", str(bmc.ca_file or ""))
        assert imported()[0].bmc.uuid is None

        node, notes = imported("--learn=identity")
        assert (node.bmc.uuid, node.allow_swap) == (bench.real.uuid, False)
        assert f"n1: learnt from its BMC: uuid {bench.real.uuid}" in notes
        assert bench.real.commands() == bench.real.commands("read")

        monkeypatch.delenv("PW")
        node, notes = imported("--learn=identity", status=3)
        assert node.bmc.uuid is None
        assert "n1: its BMC could not be asked" in notes and "PW" in notes
