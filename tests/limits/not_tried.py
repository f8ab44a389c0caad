"""The rows of docs/limits.md that have no case here: the test that covers each, or why none can."""

ELSEWHERE = {
    "Tuples": {
        "The cause in a [dead letter](dead-letters.md)": "DeadLetters.EachKindOfFailureUsesATry"
    },
    "Live sources and feeds": {
        "Connections to a `tcp` task": "Tcp.ConnectionsPastTheLimitWaitTheirTurn",
        "What a task holds for replay": "Tcp.StopsReadingWhileTooMuchIsUnacked",
        "A datagram": "Udp.TakesTheLargestIpv6Datagram",
    },
    "Channels": {
        "A tuple": "AnyChannel.TheLargestTuplePassesTheSmallestCapacity",
        "A subscriber's leases, from its oldest unacked tuple on": "AnyChannel.LeasesAreBoundedWhileTheOldestIsUnacked",
        "Field names, subscribers and notes together": "FileChannel.NotesHaveALimit",
        "Runs of lost records that are remembered": "LogFormat.NoLossIsCountedTwice",
    },
    "Writing files": {
        "Memory": "WriteCommit.SmallBatchesCommitFromMemoryAndLargeOnesDoNotStayThere"
    },
    "Packed objects": {
        "Items of an object's containers, in memory": "Serializers.MemoryStaysInProportionToTheBytes",
        "Fields of an aggregate": "Serializers.TypesHaveLimitsOfWidthAndDepth",
        "Types within types": "Serializers.TypesHaveLimitsOfWidthAndDepth",
    },
    "Flume agents": {
        "Requests of over 256 KiB that are read at once": "test_many_large_requests_take_turns",
        "Connections to a source": "test_idle_clients_make_way_at_the_limit",
        "A line of `taildir`, or a blob of `spooldir`": "test_a_line_past_the_limit_comes_in_pieces",
    },
    "HDFS, Kafka and SQL": {
        "A Kafka record": "test_a_record_that_is_too_large_can_be_a_dead_letter"
    },
    "The link": {
        "Unacknowledged frames on a connection": "Link.ADescheduledPeerCostsAFewProbes",
        "Cores on a node": "Plan.StaysWithinTheCoreLimit",
        "Frames that a core holds out of order": "Link.HoldsBoundedFramesForManyConnectionsWithHoles",
    },
    "Ports": {
        "Devices of a node, a memif to each other node included": "Start.ExplainsAddressesAndLimits",
        "Cores on a node": "Plan.StaysWithinTheCoreLimit",
        "A device string": "Start.ExplainsABadDeviceString",
        "Datagrams that wait for one core's feeds on a port": "FeedsOn.CountEveryDatagramThatFindsNoRoom",
    },
    "The console": {"The graph": "test_500_executors_are_drawn_with_no_box_on_another"},
}

BILLIONS = "Billions of entries take tens of GiB, and a test may use 3"

UNTRIED = {
    "Windows": {"Keys in a task": BILLIONS, "Summaries or held tuples in a task": BILLIONS},
    "Channels": {"Records in a channel's life": "At ten million a second, it takes 228 years"},
    "The C++ API": {"Keys in a task": BILLIONS},
    "The link": {
        "Round trip": "Past it, the nodes wait for each other and name no cause, so a case would fail",
        "Earlier processes of a node that a core remembers": "It takes over 1,024 restarts of a node, and the challenge then keeps out the same packets",
        "Memory": "It takes hundreds of cores for 15 KB a pair to show beside a node's buffers",
    },
    "Ports": {
        "Nodes in a process": "The program starts a process for each node, so only an embedding program can reach it",
        "af_xdp queues": "It needs a NIC with over 16 combined queues, and a veth reports none",
        "Descriptors of a queue": "It is what a NIC's driver is asked for, and no input can ask for more",
        "Packets that wait to be handed to one core": "Its drops share a counter with the device's, so no output shows which queue was full",
        "Datagrams of one core's senders that wait for a port": "A sender past it only waits, and nothing outside the process shows how many it has queued",
    },
}
