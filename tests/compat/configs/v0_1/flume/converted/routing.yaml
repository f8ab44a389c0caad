name: a1
nodes:
  local: {pinned: false}
spouts:
  r:
    type: seq
  copy:
    type: seq
  copy2:
    type: seq
  pick:
    type: seq
  pick2:
    type: seq
  share:
    type: seq
  share2:
    type: seq
channels:
  c:
    type: memory
    tuple_capacity: 100
    capacity: 6710886B
    from:
      - r.drop2
      - {component: copy.selector, stream: c}
      - copy2
      - {component: pick.selector, stream: c}
      - {component: pick2.selector, stream: c}
      - {component: share.selector, stream: c}
      - {component: share2.selector, stream: c}
  d:
    type: memory
    tuple_capacity: 100
    capacity: 6710886B
    keep_alive: 3s
    drop_untracked: true
    from:
      - {component: copy.selector, stream: d}
      - copy2
      - {component: pick.selector, stream: d}
      - {component: pick2.selector, stream: d}
      - {component: share.selector, stream: d}
      - {component: share2.selector, stream: d}
bolts:
  r.time:
    type: timestamp
    header: at
    preserve_existing: true
    from: {component: r, grouping: forward}
  r.time2:
    type: timestamp
    from: {component: r.time, grouping: forward}
  r.host:
    type: host
    header: from
    preserve_existing: true
    use_ip: false
    from: {component: r.time2, grouping: forward}
  r.host2:
    type: host
    from: {component: r.host, grouping: forward}
  r.tag:
    type: static
    header: site
    preserve_existing: false
    value: north
    from: {component: r.host2, grouping: forward}
  r.tag2:
    type: static
    from: {component: r.tag, grouping: forward}
  r.id:
    type: uuid
    header: uid
    preserve_existing: false
    prefix: n-
    from: {component: r.tag2, grouping: forward}
  r.id2:
    type: uuid
    from: {component: r.id, grouping: forward}
  r.keep:
    type: regex_filter
    regex: ^debug
    exclude: true
    from: {component: r.id2, grouping: forward}
  r.keep2:
    type: regex_filter
    from: {component: r.keep, grouping: forward}
  r.take:
    type: regex_extractor
    regex: (.+),(.+)
    times:
      day: yyyy-MM-dd
    headers: [level, day]
    from: {component: r.keep2, grouping: forward}
  r.take2:
    type: regex_extractor
    regex: (.+),(.+)
    times:
      day: yyyy-MM-dd
    headers: [level, day]
    from: {component: r.take, grouping: forward}
  r.swap:
    type: search_replace
    regex: "[0-9]+"
    replacement: N
    charset: ISO-8859-1
    from: {component: r.take2, grouping: forward}
  r.swap2:
    type: search_replace
    regex: x
    from: {component: r.swap, grouping: forward}
  r.drop:
    type: remove_header
    names: [a]
    list: b;c
    list_separator: ;
    matching: ^x-.*
    from: {component: r.swap2, grouping: forward}
  r.drop2:
    type: remove_header
    names: [d]
    from: {component: r.drop, grouping: forward}
  copy.selector:
    type: replicating
    optional: [d]
    channels: [c]
    from: {component: copy, grouping: forward}
  pick.selector:
    type: multiplexing
    header: kind
    mapping:
      order: c
    optional:
      order: d
    default: [d]
    from: {component: pick, grouping: forward}
  pick2.selector:
    type: multiplexing
    mapping:
      order: d
    default: [c]
    from: {component: pick2, grouping: forward}
  share.selector:
    type: balance_channels
    policy: round_robin
    channels: [c, d]
    from: {component: share, grouping: forward}
  share2.selector:
    type: balance_channels
    policy: random
    channels: [c, d]
    from: {component: share2, grouping: forward}
  k1a:
    type: discard
    from: {component: g1, stream: k1a, grouping: forward}
  k1b:
    type: discard
    from: {component: g1, stream: k1b, grouping: forward}
  k2a:
    type: discard
    from: {component: g2, stream: k2a, grouping: forward}
  k2b:
    type: discard
    from: {component: g2, stream: k2b, grouping: forward}
  k3a:
    type: discard
    from: {component: g3, stream: k3a, grouping: forward}
  k3b:
    type: discard
    from: {component: g3, stream: k3b, grouping: forward}
  k4a:
    type: discard
    from: {component: g4, stream: k4a, grouping: forward}
  k4b:
    type: discard
    from: {component: g4, stream: k4b, grouping: forward}
  k5:
    type: discard
    from: {component: d.sinks, stream: k5, grouping: forward}
  k6:
    type: discard
    from: {component: d.sinks, stream: k6, grouping: forward}
  g1:
    type: failover
    max_rest: 10000ms
    sinks: [k1b, k1a]
    batch_size: 100
    from: {component: c.sinks, stream: g1, grouping: forward}
  g2:
    type: failover
    sinks: [k2a, k2b]
    batch_size: 100
    from: {component: c.sinks, stream: g2, grouping: forward}
  g3:
    type: balance_sinks
    policy: round_robin
    max_rest: 20000ms
    sinks: [k3a, k3b]
    batch_size: 100
    from: {component: c.sinks, stream: g3, grouping: forward}
  g4:
    type: balance_sinks
    policy: random
    max_rest: 0s
    sinks: [k4a, k4b]
    batch_size: 100
    from: {component: c.sinks, stream: g4, grouping: forward}
  c.sinks:
    type: balance_sinks
    policy: least_loaded
    max_rest: 5s
    sinks: [g1, g2, g3, g4]
    from: {component: c, grouping: forward}
  d.sinks:
    type: balance_sinks
    policy: least_loaded
    max_rest: 5s
    sinks: [k5, k6]
    batch_size: 100
    from: {component: d, grouping: forward}
