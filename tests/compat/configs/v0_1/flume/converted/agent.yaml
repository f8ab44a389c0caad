name: a1
nodes:
  local: {pinned: false}
spouts:
  rpc:
    type: avro
    address: 127.0.0.1:4141
    compression: deflate
  web:
    type: http
    address: 127.0.0.1:4142
  lines:
    type: netcat
    address: 127.0.0.1:4143
    max_line_chars: 1024
  tail:
    type: taildir
    groups:
      g: logs/app.*
    position_file: positions.json
  spool:
    type: spooldir
    dir: spooldir
    when_done: delete
  syslog:
    type: syslogudp
    address: 127.0.0.1:4144
channels:
  disk:
    type: file
    dirs: [data]
    checkpoint_dir: checkpoint
    capacity: 1024TiB
    keep_alive: 3s
    min_free_space: 500MiB
    tuple_capacity: 1000000
    from:
      - {component: rpc.selector, stream: disk}
      - {component: web.selector, stream: disk}
      - tail
      - spool
  fast:
    type: memory
    tuple_capacity: 10000
    capacity: 4473924B
    keep_alive: 3s
    drop_untracked: true
    from:
      - {component: rpc.selector, stream: fast}
      - {component: web.selector, stream: fast}
      - syslog
  spill:
    type: spillable
    dirs: [spill-data]
    checkpoint_dir: spill-checkpoint
    capacity: 1024TiB
    min_free_space: 500MiB
    tuple_capacity: 100000000
    memory_tuple_capacity: 10000
    memory_capacity: 4473924B
    from: lines
    config: {max_pending: 65536}
bolts:
  rpc.when:
    type: timestamp
    from: {component: rpc, grouping: forward}
  rpc.where:
    type: host
    preserve_existing: true
    from: {component: rpc.when, grouping: forward}
  rpc.tag:
    type: static
    header: site
    value: north
    from: {component: rpc.where, grouping: forward}
  rpc.selector:
    type: multiplexing
    header: kind
    mapping:
      order: disk
    default: [fast]
    from: {component: rpc.tag, grouping: forward}
  web.selector:
    type: replicating
    optional: [fast]
    channels: [disk]
    from: {component: web, grouping: forward}
  first:
    type: avro
    address: 127.0.0.1:4545
    from: {component: pair, stream: first, grouping: forward}
  second:
    type: avro
    address: 127.0.0.1:4546
    from: {component: pair, stream: second, grouping: forward}
  files:
    type: file_roll
    dir: rolled
    roll_interval: 60s
    from: {component: fast.sinks, stream: files, grouping: forward}
  store:
    type: hdfs
    path: file:///logs/%Y
    use_local_time: true
    file_type: stream
    user: flume
    journal_dir: journal
    from: {component: spill, grouping: forward}
  log:
    type: logger
    from: {component: fast.sinks, stream: log, grouping: forward}
  pair:
    type: failover
    sinks: [first, second]
    batch_size: 100
    from: {component: disk, grouping: forward}
  fast.sinks:
    type: balance_sinks
    policy: least_loaded
    max_rest: 5s
    sinks: [files, log]
    batch_size: 100
    from: {component: fast, grouping: forward}
