name: a1
nodes:
  local: {pinned: false}
spouts:
  r:
    type: seq
channels:
  c:
    type: memory
    tuple_capacity: 100000
    capacity: 13421772B
    from: r
    config: {max_pending: 65536}
bolts:
  avro:
    type: avro
    address: 127.0.0.1:4217
    batch_size: 50
    connect_timeout: 5000ms
    request_timeout: 6000ms
    reconnect_interval: 60s
    compression: deflate
    compression_level: 3
    tls: true
    trust_store: trust.p12
    trust_store_password: secret
    protocols: [TLSv1.2, TLSv1.3]
    exclude_protocols: [SSLv3]
    ciphers: [TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256]
    exclude_ciphers: [TLS_RSA_WITH_AES_128_CBC_SHA]
    trust_all: false
    verify_host: true
    from: {component: c.sinks, stream: avro, grouping: forward}
  avro2:
    type: avro
    address: 127.0.0.1:4218
    tls: true
    trust_all: true
    verify_host: false
    from: {component: c.sinks, stream: avro2, grouping: forward}
  roll:
    type: file_roll
    dir: roll
    naming: series
    prefix: app-
    extension: log
    roll_interval: 60s
    serializer: text
    append_newline: false
    roll_size: 100000B
    roll_count: 1000
    max_open_files: 16
    time_zone: UTC
    compression: gzip
    from: {component: c.sinks, stream: roll, grouping: forward}
  roll2:
    type: file_roll
    dir: roll2
    naming: time
    serializer: header_and_text
    compression: bzip2
    from: {component: c.sinks, stream: roll2, grouping: forward}
  roll3:
    type: file_roll
    dir: roll3
    naming: series
    serializer: text
    compression: zstd
    from: {component: c.sinks, stream: roll3, grouping: forward}
  roll4:
    type: file_roll
    dir: roll4
    naming: time
    serializer: header_and_text
    compression: zstd
    from: {component: c.sinks, stream: roll4, grouping: forward}
  roll5:
    type: file_roll
    dir: roll5
    compression: xz
    from: {component: c.sinks, stream: roll5, grouping: forward}
  roll6:
    type: file_roll
    dir: roll6
    serializer: avro_event
    avro_block_size: 4096B
    compression: none
    from: {component: c.sinks, stream: roll6, grouping: forward}
  avro-deflate:
    type: file_roll
    dir: roll-deflate
    serializer: avro_event
    avro_codec: deflate
    from: {component: c.sinks, stream: avro-deflate, grouping: forward}
  avro-snappy:
    type: file_roll
    dir: roll-snappy
    serializer: avro_event
    avro_codec: snappy
    from: {component: c.sinks, stream: avro-snappy, grouping: forward}
  avro-bzip2:
    type: file_roll
    dir: roll-bzip2
    serializer: avro_event
    avro_codec: bzip2
    from: {component: c.sinks, stream: avro-bzip2, grouping: forward}
  avro-zstandard:
    type: file_roll
    dir: roll-zstandard
    serializer: avro_event
    avro_codec: zstd
    from: {component: c.sinks, stream: avro-zstandard, grouping: forward}
  avro-xz:
    type: file_roll
    dir: roll-xz
    serializer: avro_event
    avro_codec: xz
    from: {component: c.sinks, stream: avro-xz, grouping: forward}
  log:
    type: logger
    max_bytes: 32
    from: {component: c.sinks, stream: log, grouping: forward}
  log2:
    type: logger
    from: {component: c.sinks, stream: log2, grouping: forward}
  drop:
    type: discard
    from: {component: c.sinks, stream: drop, grouping: forward}
  drop2:
    type: discard
    from: {component: c.sinks, stream: drop2, grouping: forward}
  http:
    type: http
    url: http://127.0.0.1:8080/events
    connect_timeout: 2000ms
    request_timeout: 3000ms
    content_type: application/json
    accept: application/json
    retry_by_default: false
    retry_on: [5XX]
    done_on: [404]
    from: {component: c.sinks, stream: http, grouping: forward}
  http2:
    type: http
    url: http://127.0.0.1:8080/
    from: {component: c.sinks, stream: http2, grouping: forward}
  hdfs:
    type: hdfs
    path: webhdfs://127.0.0.1:9870/logs/%Y
    prefix: app
    suffix: .seq
    in_use_prefix: _
    in_use_suffix: .open
    time_zone: UTC
    use_local_time: true
    round: 10m
    compression: gzip
    write_format: text
    roll_interval: 60s
    idle_timeout: 120s
    request_timeout: 20000ms
    roll_size: 100000B
    roll_count: 1000
    batch_size: 50
    max_open_files: 16
    threads: 4
    close_tries: 3
    retry_interval: 30s
    kerberos_principal: flume@EXAMPLE.COM
    kerberos_keytab: flume.keytab
    proxy_user: logs
    journal_dir: home/.millrace/hdfs
    from: {component: c.sinks, stream: hdfs, grouping: forward}
  hdfs2:
    type: hdfs
    path: file:///logs/2
    in_use_suffix: ""
    round: 1h
    write_format: writable
    user: flume
    journal_dir: home/.millrace/hdfs
    from: {component: c.sinks, stream: hdfs2, grouping: forward}
  hdfs3:
    type: hdfs
    path: file:///logs/3
    round: 1s
    file_type: stream
    serializer: text
    append_newline: false
    user: flume
    journal_dir: home/.millrace/hdfs
    from: {component: c.sinks, stream: hdfs3, grouping: forward}
  hdfs4:
    type: hdfs
    path: file:///logs/4
    file_type: stream
    serializer: avro_datum
    avro_schema_url: file:///schemas/event.avsc
    avro_block_size: 4096B
    avro_codec: snappy
    user: flume
    journal_dir: home/.millrace/hdfs
    from: {component: c.sinks, stream: hdfs4, grouping: forward}
  hdfs-bzip2:
    type: hdfs
    path: file:///logs/bzip2
    compression: bzip2
    file_type: stream
    user: flume
    journal_dir: home/.millrace/hdfs
    from: {component: c.sinks, stream: hdfs-bzip2, grouping: forward}
  hdfs-deflate:
    type: hdfs
    path: file:///logs/deflate
    compression: deflate
    file_type: stream
    user: flume
    journal_dir: home/.millrace/hdfs
    from: {component: c.sinks, stream: hdfs-deflate, grouping: forward}
  hdfs-snappy:
    type: hdfs
    path: file:///logs/snappy
    compression: snappy
    file_type: stream
    user: flume
    journal_dir: home/.millrace/hdfs
    from: {component: c.sinks, stream: hdfs-snappy, grouping: forward}
  hdfs-lz4:
    type: hdfs
    path: file:///logs/lz4
    compression: lz4
    file_type: stream
    user: flume
    journal_dir: home/.millrace/hdfs
    from: {component: c.sinks, stream: hdfs-lz4, grouping: forward}
  hdfs-zstd:
    type: hdfs
    path: file:///logs/zstd
    compression: zstd
    file_type: stream
    user: flume
    journal_dir: home/.millrace/hdfs
    from: {component: c.sinks, stream: hdfs-zstd, grouping: forward}
  hdfs-lzo:
    type: hdfs
    path: file:///logs/lzo
    compression: lzo
    file_type: stream
    user: flume
    journal_dir: home/.millrace/hdfs
    from: {component: c.sinks, stream: hdfs-lzo, grouping: forward}
  hdfs-lzop:
    type: hdfs
    path: file:///logs/lzop
    compression: lzop
    file_type: stream
    user: flume
    journal_dir: home/.millrace/hdfs
    from: {component: c.sinks, stream: hdfs-lzop, grouping: forward}
  hdfs-defaultcodec:
    type: hdfs
    path: file:///logs/defaultcodec
    compression: deflate
    file_type: stream
    user: flume
    journal_dir: home/.millrace/hdfs
    from: {component: c.sinks, stream: hdfs-defaultcodec, grouping: forward}
  hdfs-zstandardcodec:
    type: hdfs
    path: file:///logs/zstandardcodec
    compression: zstd
    file_type: stream
    user: flume
    journal_dir: home/.millrace/hdfs
    from: {component: c.sinks, stream: hdfs-zstandardcodec, grouping: forward}
  kafka:
    type: kafka
    servers: [127.0.0.1:9092]
    topic: events
    topic_header: to
    batch_size: 50
    format: flume_event
    timestamp_header: at
    partition: 1
    partition_header: part
    headers:
      id: key
    properties:
      linger.ms: 5
    from: {component: c.sinks, stream: kafka, grouping: forward}
  kafka2:
    type: kafka
    servers: [127.0.0.1:9092]
    topic: old
    batch_size: 60
    properties:
      acks: -1
    from: {component: c.sinks, stream: kafka2, grouping: forward}
  c.sinks:
    type: balance_sinks
    policy: least_loaded
    max_rest: 5s
    sinks: [avro, avro2, roll, roll2, roll3, roll4, roll5, roll6, avro-deflate, avro-snappy, avro-bzip2, avro-zstandard, avro-xz, log, log2, drop, drop2, http, http2, hdfs, hdfs2, hdfs3, hdfs4, hdfs-bzip2, hdfs-deflate, hdfs-snappy, hdfs-lz4, hdfs-zstd, hdfs-lzo, hdfs-lzop, hdfs-defaultcodec, hdfs-zstandardcodec, kafka, kafka2]
    batch_size: 50
    from: {component: c, grouping: forward}
