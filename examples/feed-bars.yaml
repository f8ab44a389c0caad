# One-second bars from two lossy copies of a binary multicast feed. Start this, and then feed-sender.yaml:
#   millrace run feed-bars.yaml --set output=bars.jsonl
name: feed-bars

spouts:
  feed:                             # MoldUDP64: a session, a number, a count, then the messages
    type: udp
    interface: ${interface:-lo}
    address: 239.255.77.1:7701
    address_b: 239.255.77.2:7702
    format: bytes
    sequence: u64be at 10
    message_count: u16be at 18
    gap_wait: ${gap_wait:-50ms}     # for a datagram that one feed has lost and the other has yet to pass
    end_of_session: true

bolts:
  trades:
    type: unpack
    from: feed
    header: {_session: pad(10), _number: u64, _count: u16}
    message_count: _count
    length_prefix: u16
    fields:
      _type: text(1) = T            # messages of other types are skipped
      ts: u64
      symbol: text(8)
      price: u32 scale 4
      size: u32
  bars:
    type: window
    from: {component: trades, grouping: fields, fields: [symbol]}
    by: [symbol]
    time: ts
    time_unit: ns
    length: 1s
    compute:
      open: first(price)
      high: max(price)
      low: min(price)
      close: last(price)
      volume: sum(size)
    parallelism: 2
  out:
    type: write
    from: bars
    path: ${output:--}
    format: jsonl
  lost:                             # what neither feed brought
    type: log
    from: {component: feed, stream: gaps}
