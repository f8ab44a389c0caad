"""A path on loopback between two nodes, which can delay their packets or let one be overtaken."""

import collections
import contextlib
import select
import socket
import threading
import time

DATA, ACK = 3, 4  # Kinds of packet; docs/link.md has the header.
FIRST_PACKETS = 20  # Left alone, so that the connection is under way.


def number_of(packet):
    return int.from_bytes(packet[16:24], "little")


def lateness_us_in(packet):
    return int.from_bytes(packet[36:40], "little")


class Relay(threading.Thread):
    """Node `a` knows `b` by `ports[1]`, and `b` knows `a` by `ports[0]`."""

    def __init__(self, node_ports, delay=0):
        super().__init__()
        self.node_ports, self.delay = node_ports, delay
        self.sockets = [socket.socket(type=socket.SOCK_DGRAM) for _ in node_ports]
        for one in self.sockets:
            one.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
            one.bind(("127.0.0.1", 0))
        self.ports = [one.getsockname()[1] for one in self.sockets]
        self.on_path, self.ends = collections.deque(), threading.Event()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.ends.set()
        self.join()
        for one in self.sockets:
            one.close()

    def run(self):
        while not self.ends.is_set():
            for ready in select.select(self.sockets, [], [], 0.002)[0]:
                self.take(self.sockets.index(ready), ready.recv(1 << 16))
            while self.on_path and self.on_path[0][0] <= time.monotonic():
                _, to, packet = self.on_path.popleft()
                with contextlib.suppress(ConnectionError):
                    self.sockets[1 - to].sendto(packet, ("127.0.0.1", self.node_ports[to]))

    def take(self, to, packet):
        self.on_path.append((time.monotonic() + self.delay, to, packet))


class Overtaking(Relay):
    """Holds one of `a`'s packets until `is_due(packets, seconds)` have passed it. `lateness_us` is
    the most reordering that `b` has reported."""

    def __init__(self, node_ports, is_due):
        super().__init__(node_ports)
        self.is_due, self.held, self.held_at = is_due, None, None
        self.lateness_us, self.replies_since_release = 0, 0

    def take(self, to, packet):
        is_numbered = packet[3] in (DATA, ACK)
        if packet[3] == DATA and to == 1 and not self.held_at and number_of(packet) > FIRST_PACKETS:
            self.held, self.held_at = packet, time.monotonic()
            return
        super().take(to, packet)
        if is_numbered and to == 0:
            self.note_reply(packet)
        elif is_numbered and self.held:
            self.release_if_due(number_of(packet) - number_of(self.held))

    def note_reply(self, packet):
        self.lateness_us = max(self.lateness_us, lateness_us_in(packet))
        self.replies_since_release += bool(self.held_at and not self.held)

    def release_if_due(self, packets):
        if self.is_due(packets, time.monotonic() - self.held_at):
            super().take(1, self.held)
            self.held = None
