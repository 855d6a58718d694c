"""What members hold, the rights that follow from it, and the nightly sweep.

`facts.py` is what is known of a membership, and `standing.py` computes rights from it. Every change
is planned in `plan.py`, then committed and published in `writer.py`.
"""
