"""How to drive the program to each limit, by the section and the row of docs/limits.md."""

import agent_cases
import bench_cases
import bolt_cases
import cluster_cases
import network_cases
import shell_cases
import source_cases
import storage_cases
import topology_cases

CASES = {
    **topology_cases.CASES,
    **source_cases.CASES,
    **bolt_cases.CASES,
    **storage_cases.CASES,
    **shell_cases.CASES,
    **agent_cases.CASES,
    **network_cases.CASES,
    **cluster_cases.CASES,
    **bench_cases.CASES,
}
