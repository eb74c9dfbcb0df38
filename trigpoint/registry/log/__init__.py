"""The log's typed events, its Merkle tree, and who may sign what. Nothing here knows where the log is stored."""
