"""The limits of the network between nodes."""

from jobs import HUGE, check
from limits_rig import Limit


def one_port(**options):
    return check(
        nodes={"a": {"ports": {"p": {"device": "net_null0", "address": "10.0.0.1", **options}}}}
    )


CASES = {
    "Ports": {
        "`mtu`": [
            Limit(lambda n: one_port(mtu=n), 9000, HUGE, "to 9000"),
            Limit(lambda n: one_port(mtu=1000 - n), 424, 10**18, "from 576"),
        ],
    },
}
