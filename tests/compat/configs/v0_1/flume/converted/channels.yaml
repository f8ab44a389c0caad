name: a1
nodes:
  local: {pinned: false}
spouts:
  r:
    type: avro
    address: 127.0.0.1:4216
channels:
  memory:
    type: memory
    tuple_capacity: 5000
    capacity: 900000B
    keep_alive: 5s
    from: r
  memory2:
    type: memory
    tuple_capacity: 100
    capacity: 1118480B
    keep_alive: 3s
    from: r
  file:
    type: file
    dirs: [file/data1, file/data2]
    checkpoint_dir: file/checkpoint
    backup_checkpoint_dir: file/backup
    key: jceks|keys.jceks|new|store.password
    old_keys: [jceks|keys.jceks|old|old.password]
    capacity: 1024TiB
    keep_alive: 5s
    transaction_capacity: 500
    checkpoint_interval: 10000ms
    checkpoint_on_close: false
    min_free_space: 1048576B
    segment_size: 1048576B
    tuple_capacity: 5000
    from: r
  file2:
    type: file
    dirs: [home/.flume/file-channel/data]
    checkpoint_dir: home/.flume/file-channel/checkpoint
    capacity: 1024TiB
    keep_alive: 3s
    min_free_space: 500MiB
    tuple_capacity: 1000000
    from: r
  spill:
    type: spillable
    dirs: [spill/data1, spill/data2]
    checkpoint_dir: spill/checkpoint
    backup_checkpoint_dir: spill/backup
    key: jceks|keys.jceks|new|store.password
    old_keys: [jceks|keys.jceks|old|old.password]
    capacity: 1024TiB
    keep_alive: 5s
    transaction_capacity: 500
    checkpoint_interval: 10000ms
    checkpoint_on_close: false
    min_free_space: 1048576B
    segment_size: 1048576B
    tuple_capacity: 50000
    memory_tuple_capacity: 500
    memory_capacity: 900000B
    overflow_timeout: 2s
    overflow_deactivation_threshold: 10
    from: r
  spill2:
    type: spillable
    dirs: [spill2/data]
    checkpoint_dir: spill2/checkpoint
    capacity: 1024TiB
    keep_alive: 3s
    min_free_space: 500MiB
    tuple_capacity: 100000000
    memory_tuple_capacity: 10000
    memory_capacity: 1118480B
    from: r
  jdbc:
    type: sql
    url: jdbc:postgresql://127.0.0.1/flume
    user: flume
    password: secret
    tuple_capacity: 5000
    keep_alive: 3s
    from: r
  jdbc2:
    type: sql
    url: jdbc:postgresql://127.0.0.1/flume
    user: flume
    password: secret
    tuple_capacity: 5000
    keep_alive: 3s
    from: r
  jdbc3:
    type: sql
    url: sqlite:derby/db.sqlite
    keep_alive: 3s
    from: r
  jdbc4:
    type: sql
    url: jdbc:sqlite:channel.sqlite
    keep_alive: 3s
    from: r
  kafka:
    type: kafka
    servers: [127.0.0.1:9092]
    topic: events
    group: readers
    format: body
    shared: true
    keep_alive: 3s
    partition: 1
    partition_header: part
    producer_properties:
      linger.ms: 5
    consumer_properties:
      fetch.min.bytes: 2
    from: r
  kafka2:
    type: kafka
    servers: [127.0.0.1:9092]
    topic: old
    group: older
    format: flume_event
    shared: true
    keep_alive: 3s
    consumer_properties:
      auto.offset.reset: earliest
    from: r
bolts:
  from-memory:
    type: discard
    from: {component: memory, grouping: forward}
  from-memory2:
    type: discard
    from: {component: memory2, grouping: forward}
  from-file:
    type: discard
    from: {component: file, grouping: forward}
  from-file2:
    type: discard
    from: {component: file2, grouping: forward}
  from-spill:
    type: discard
    from: {component: spill, grouping: forward}
  from-spill2:
    type: discard
    from: {component: spill2, grouping: forward}
  from-jdbc:
    type: discard
    from: {component: jdbc, grouping: forward}
  from-jdbc2:
    type: discard
    from: {component: jdbc2, grouping: forward}
  from-jdbc3:
    type: discard
    from: {component: jdbc3, grouping: forward}
  from-jdbc4:
    type: discard
    from: {component: jdbc4, grouping: forward}
  from-kafka:
    type: discard
    from: {component: kafka, grouping: forward}
  from-kafka2:
    type: discard
    from: {component: kafka2, grouping: forward}
