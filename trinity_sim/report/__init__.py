"""Results for people (`text`, `html`, `plots`) and for programs (`data`, `traces`).

`words` writes numbers and names, and `lanes` and `memories` sum up a run, for all of them.
"""
