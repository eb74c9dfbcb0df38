"""Plan, record, statistics, diff and gate. Pure: no disk, network, clock or tool."""
