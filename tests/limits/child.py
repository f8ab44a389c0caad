"""A shell component that answers its first tuple or `next` with the messages in the file `say`.

With a number as its argument, it holds that many tuples, and emits one that is anchored to all.
Either takes the file away, so a child that replaces it only acks. Where there is a file `say.N`,
the component's task N reads that one.
"""

import json
import os
import sys
from pathlib import Path


def messages():
    text = ""
    for line in sys.stdin:
        if line == "end\n":
            yield json.loads(text)
        text = "" if line == "end\n" else text + line


def send(message):
    print(json.dumps(message), "end", sep="\n", flush=True)


def file_for(context):
    components = context["task->component"]
    tasks = sorted(int(task) for task in components if components[task] == context["componentid"])
    own = Path(f"say.{tasks.index(context['taskid'])}")
    return own if own.exists() else Path("say")


held = []
for one in messages():
    if "pidDir" in one:
        Path(one["pidDir"], str(os.getpid())).touch()
        say = file_for(one["context"])
        send({"pid": os.getpid()})
        continue
    is_tuple = one.get("stream") == "default"
    if is_tuple and sys.argv[1:] and say.exists():
        held.append(one["id"])
        if len(held) == int(sys.argv[1]):
            say.unlink()
            send({"command": "emit", "tuple": ["all"], "anchors": held, "need_task_ids": False})
            for name in held:
                send({"command": "ack", "id": name})
        continue
    if (is_tuple or one.get("command") == "next") and say.exists():
        with say.rename(f"said-{say}").open() as said:
            while piece := said.read(1 << 20):
                sys.stdout.write(piece)
    send({"command": "ack", "id": one["id"]} if is_tuple else {"command": "sync"})
