"""A shell bolt that holds as many tuples as its argument says, and then acks the oldest twice.

The second ack is reported only if the bolt still remembered that tuple.
"""

import json
import os
import sys
from pathlib import Path


def send(message):
    print(json.dumps(message), "end", sep="\n", flush=True)


Path(json.loads(input())["pidDir"], str(os.getpid())).touch()
send({"pid": os.getpid()})
held, oldest = 0, None
# Only one line is parsed, as a million would take too long.
for line in sys.stdin.buffer:
    if b"__heartbeat" in line:
        send({"command": "sync"})
        if held == int(sys.argv[1]):
            send({"command": "ack", "id": oldest})
            send({"command": "ack", "id": oldest})
            send({"command": "log", "msg": f"held all {held}"})
            held = 0
    elif b'"default"' in line:
        oldest = oldest or json.loads(line)["id"]
        held += 1
