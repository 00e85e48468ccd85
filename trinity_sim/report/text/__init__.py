"""Each result in the terminal, and the sentences and cells that its HTML page shares."""
