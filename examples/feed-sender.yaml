# Sends made-up trades to feed-bars.yaml on two multicast groups, each of which lacks some datagrams.
name: feed-sender

spouts:
  trades:
    type: generate
    count: ${count:-50_000}
    rate: 10_000
    fields:
      id: sequence
      ts: sequence(1700000000000000000, ${step_ns:-100000})
      symbol: choice(MILL, RACE, WEIR, LEAT)
      price: double(90, 110)
      size: int(1, 500)

bolts:
  datagrams:
    type: pack
    from: trades
    header: {_session: text(10) = EXAMPLE, _number: u64, _count: u16}
    sequence: _number
    message_count: _count
    length_prefix: u16
    end_of_session: true
    fields:
      _type: text(1) = T
      ts: u64
      symbol: text(8)
      price: u32 scale 4
      size: u32
    keep: [id]
  lossy_a: {type: filter, from: datagrams, where: id % 10 ~= 3}
  lossy_b: {type: filter, from: datagrams, where: id % 10 ~= 7}
  feed_a:
    type: udp
    from: lossy_a
    interface: ${interface:-lo}
    address: 239.255.77.1:7701
  feed_b:
    type: udp
    from: lossy_b
    interface: ${interface:-lo}
    address: 239.255.77.2:7702
