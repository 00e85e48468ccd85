"""The worst alignment of a scenario's streams, found by simulating the critical instants.

`locks` says which streams can drift apart, `bench` holds the scenario, and `runs` tries one
alignment on the real driver. `instants` lists the classical worst cases, `search` improves on them
by `moves`, and `cases` does so for every limit. `allowance` is for what that may have missed.
`margin` finds how much slower the chip may be, and `causes` who delayed a request.
`assessment` is the way in.
"""
