"""Bring the JSON of a journal that an earlier release wrote to today's version."""

from typing import Any

Json = dict[str, Any]


def upgraded(journal: Json) -> Json:
    """Keys that today's journal has no use for stay, and are not read."""
    if journal["version"] == 1:
        journal = _version_2(journal)
    return _version_3(journal) if journal["version"] == 2 else journal


def _version_2(journal: Json) -> Json:
    """Version 1 had one NIC, and only the names of its steps say what it may have written."""
    baseline, record, begun = journal["baseline"], journal["record"], journal["begun"]
    updating = "update-cloud" in begun or "restore-nic" in begun
    written = [mac for mac in (journal["fitted_mac"], record["new_mac"]) if mac and updating]
    change = {
        "name": journal["nic_name"],
        "old": record["old_mac"],
        "spare": journal["spare_mac"],
        "nic": baseline["nic"],
        "vif": {"port": baseline["port"], "written": written, "rebinding": updating},
        "new": journal["fitted_mac"],
        "link": journal["fitted_link"] or {},
        "link_moved": journal["link_moved"],
        "moving_vif": journal["link_moved"],
        "written": written,
        "interface": baseline["interface"],
        "judged": {
            check["name"]: check
            for check in record["checks"]
            if check["name"] in ("ironic-update", "address-pairs") and check["outcome"] != "not run"
        },
    }
    state = {
        "wanted_power": "on" if baseline["was_on"] else "off",
        "in_maintenance": any(step["name"] == "maintenance-on" for step in record["steps"]),
        "leaving": "maintenance-off" in begun,
        "disturbed": "power-off" in begun,
        "shutting_down": journal["pending"] == "power-off",
    }
    held = not journal["closed"] or journal["ending"] == "given up"
    record = {**record, "held": held}
    return {**journal, "version": 2, "changes": [change], "state": state, "record": record}


def _version_3(journal: Json) -> Json:
    """Version 2 played its steps forwards or backwards, and did not mark the node."""
    baseline, state, begun = journal["baseline"], journal["state"], journal["begun"]
    changes = [
        {**one, "ironic_port": one["nic"], "stated": one["new"]} for one in journal["changes"]
    ]
    if journal["record"].get("procedure") == "adopt" and not journal["rolling_back"]:
        changes = [{**one, "stated": one["spare"], "new": one["spare"]} for one in changes]
    ports = [change["vif"]["port"] for change in changes if change["vif"]]
    addresses = [entry["ip_address"] for port in ports for entry in port["fixed_ips"]]
    seen_by = baseline.get("other_macs", {})
    fitted = all(change["new"] for change in changes) and not journal["rolling_back"]
    return {
        **journal,
        "version": 3,
        "changes": changes,
        "others": [
            {"name": mac, "old": mac, "interface": mac if "guest" in witnesses else None}
            for mac, witnesses in seen_by.items()
        ],
        "baseline": {
            **baseline,
            "address": baseline.get("address") or min(addresses, key=_is_ipv6, default=None),
            "addresses": addresses,
            "bmc_macs": [mac for mac, witnesses in seen_by.items() if "bmc" in witnesses],
        },
        "state": {
            **state,
            # Under someone else's maintenance, the run had not made the reason its own.
            "in_maintenance": state["in_maintenance"] and not baseline.get("taken_maintenance"),
            "wanted_card": "old" if journal["rolling_back"] else "new",
            "card_touched": "swap-nic" in begun,
            "card_done": "new" if fitted and "restore-nic" not in begun else None,
        },
    }


def _is_ipv6(address: str) -> bool:
    return ":" in address
