"""The template built by SAM. `make e2e` runs these under the functions' own Python."""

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

    def sam(*words):
        settings = {
            "SAM_CLI_TELEMETRY": "0",
            "__SAM_CLI_APP_DIR": str(home),
            "PATH": f"{Path(os.environ['PYTHON313']).parent}:{os.environ['PATH']}",
        }
        command = [ROOT / ".tools/sam/bin/sam", *words]
        result = subprocess.run(
            command, cwd=ROOT, env=os.environ | settings, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]
        return result.stdout

    return sam


@pytest.fixture(scope="session")
def built(sam):
    sam("build")
    return ROOT / ".aws-sam/build"
