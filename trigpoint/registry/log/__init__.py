"""The signed log: its events, its Merkle tree, and who may sign what."""
