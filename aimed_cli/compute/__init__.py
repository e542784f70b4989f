"""Where and how work runs: blocks under a memory budget, threads, a cluster, a GPU."""
