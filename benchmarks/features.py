"""Each feature through Python, the API and the CLI, at a usual size and at ten times that.

A story sets its scene and yields a `Row` for each feature. Only the row's calls are measured.
"""

from benchmarks.club_features import club, desk, people
from benchmarks.fleet_features import chain, stores
from benchmarks.ways import compare


def features():
    yield "Feature", "Sizes | Requests | CPU in Python | In the API | In the CLI"
    for story in (desk, people, club, chain):
        yield from compare(story)
    yield from compare(stores, one_stack=True)
