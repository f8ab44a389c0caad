name: a1
nodes:
  local: {pinned: false}
spouts:
  avro:
    type: avro
    address: 127.0.0.1:4219
  avro2:
    type: avro
    address: 127.0.0.1:4220
  netcat:
    type: netcat
    address: 127.0.0.1:4221
    max_line_chars: 1024
  netcat2:
    type: netcat
    address: 127.0.0.1:4222
  udp:
    type: netcatudp
    address: 127.0.0.1:4223
    sender_header: sender
  http:
    type: http
    address: 127.0.0.1:4224
  syslog:
    type: syslogudp
    address: 127.0.0.1:4225
  multi:
    type: multiport_syslogtcp
    addresses: [127.0.0.1:4226]
  source.kafka:
    type: kafka
    servers: [127.0.0.1:9092]
    topics: [a]
    group: readers
  kafka2:
    type: kafka
    servers: [127.0.0.1:9092]
    topics: [a]
    group: flume
    properties:
      security.protocol: SSL
      ssl.keystore.location: store.p12
      ssl.keystore.password: secret
      ssl.truststore.location: trust.p12
      ssl.truststore.password: secret
  pick:
    type: seq
channels:
  c:
    type: memory
    tuple_capacity: 100000
    capacity: 4473924B
    keep_alive: 3s
    from:
      - avro.host
      - avro2
      - netcat
      - netcat2
      - udp
      - http
      - syslog
      - multi
      - source.kafka
      - kafka2
    config: {max_pending: 65536}
  file:
    type: file
    dirs: [data]
    checkpoint_dir: checkpoint
    capacity: 1024TiB
    min_free_space: 500MiB
    tuple_capacity: 1000000
    from: {component: pick.selector, stream: file}
  kafka:
    type: kafka
    servers: [127.0.0.1:9092]
    topic: flume-channel
    group: flume
    format: flume_event
    shared: true
    from: {component: pick.selector, stream: kafka}
bolts:
  avro.time:
    type: timestamp
    header: at
    from: {component: avro, grouping: forward}
  avro.host:
    type: host
    header: from
    from: {component: avro.time, grouping: forward}
  pick.selector:
    type: multiplexing
    mapping:
      default: file
      order: kafka
    default: [file]
    from: {component: pick, grouping: forward}
  to-avro:
    type: avro
    address: 127.0.0.1:4227
    from: {component: file, grouping: forward}
  to-avro2:
    type: avro
    address: 127.0.0.1:4228
    from: {component: kafka, grouping: forward}
  roll:
    type: file_roll
    dir: roll
    roll_interval: 60s
    from: {component: c.sinks, stream: roll, grouping: forward}
  hdfs:
    type: hdfs
    path: file:///logs
    file_type: stream
    serializer: header_and_text
    user: flume
    journal_dir: home/.millrace/hdfs
    from: {component: c.sinks, stream: hdfs, grouping: forward}
  to-kafka:
    type: kafka
    servers: [127.0.0.1:9092]
    topic: a
    topic_header: topic
    batch_size: 50
    from: {component: c.sinks, stream: to-kafka, grouping: forward}
  to-kafka2:
    type: kafka
    servers: [127.0.0.1:9092]
    topic: default-flume-topic
    topic_header: topic
    from: {component: c.sinks, stream: to-kafka2, grouping: forward}
  c.sinks:
    type: balance_sinks
    policy: least_loaded
    max_rest: 5s
    sinks: [roll, hdfs, to-kafka, to-kafka2]
    batch_size: 100
    from: {component: c, grouping: forward}
