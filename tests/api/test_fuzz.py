import subprocess
import sys
from pathlib import Path

from dayroll.console.server import serve
from tests.support.scenes import ROOT, enrol

# Most requests name records that exist, so that they get past the 404.
CONFIG = """
[dictionaries]
tenants = { values = ["gym"] }
members = { values = ["m"] }
jobs = { values = ["sweep"] }
periods = { values = ["P1M", "P999Y", "P99999D"] }

[parameters]
"path.tenant_id" = { dictionary = "tenants", probability = 0.9 }
"path.membership_id" = { dictionary = "members", probability = 0.8 }
"path.member_id" = { dictionary = "members", probability = 0.8 }
"path.job" = { dictionary = "jobs", probability = 0.9 }
"body.period" = { dictionary = "periods", probability = 0.8 }
"""


def test_schemathesis_finds_no_server_error_and_no_reply_off_its_schema(on_ministack, tmp_path):
    app = on_ministack().app
    app.workspaces.add("gym", timezone="UTC", grace_days=0)
    enrol(app, "m", "05-01", "12-31")
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    with serve(app._backend, "fuzz") as server:
        result = subprocess.run(
            [
                *(
                    Path(sys.executable).with_name("schemathesis"),
                    "run",
                    ROOT / "docs/openapi.json",
                ),
                *("--url", server.url, "--header", f"Authorization: Bearer {server.token}"),
                *("--checks", "not_a_server_error,response_schema_conformance"),
                *("--phases", "fuzzing", "--max-examples", "20", "--seed", "1"),
                *("--exclude-operation-id", "put_workspace", "--exclude-operation-id", "erase"),
            ],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr
