"""How to drive the program to each limit, by the section and the row of docs/limits.md."""

import agent_cases
import api_cases
import bench_cases
import bolt_cases
import cluster_cases
import network_cases
import shell_cases
import source_cases
import storage_cases
import topology_cases

CASES = {}
for area in (
    topology_cases,
    source_cases,
    bolt_cases,
    storage_cases,
    shell_cases,
    agent_cases,
    network_cases,
    cluster_cases,
    bench_cases,
    api_cases,
):
    for section, rows in area.CASES.items():
        CASES.setdefault(section, {}).update(rows)
