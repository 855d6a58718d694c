"""Lets tests import jobs as the consumer does."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "functions" / "consumer"))
