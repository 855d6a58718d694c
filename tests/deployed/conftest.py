"""Projects built by SAM and deployed to ministack. `make e2e` runs these under Lambda's Python."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.scenes import ROOT


@pytest.fixture(scope="session")
def sam(tmp_path_factory):
    home = tmp_path_factory.mktemp("sam")
    (home / "metadata.json").write_text(json.dumps({"lastVersionCheck": time.time()}))

    def sam(*words, project=ROOT):
        """A project's own virtual environment is active, if it has one."""
        path = [Path(os.environ["PYTHON313"]).parent, project / ".venv/bin", os.environ["PATH"]]
        settings = {
            "SAM_CLI_TELEMETRY": "0",
            "__SAM_CLI_APP_DIR": str(home),
            "PATH": os.pathsep.join(map(str, path)),
        }
        command = [ROOT / ".tools/sam/bin/sam", *words]
        result = subprocess.run(
            command, cwd=project, env=os.environ | settings, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]
        return result.stdout

    return sam


@pytest.fixture(scope="session")
def built(sam):
    sam("build")
    return ROOT / ".aws-sam/build"
