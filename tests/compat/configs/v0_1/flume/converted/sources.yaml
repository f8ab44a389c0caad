name: a1
nodes:
  local: {pinned: false}
spouts:
  avro:
    type: avro
    address: 127.0.0.1:4201
    compression: deflate
    tls: true
    key_store: store.p12
    key_store_password: secret
    protocols: [TLSv1.2, TLSv1.3]
    exclude_protocols: [SSLv3]
    ciphers: [TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256]
    exclude_ciphers: [TLS_RSA_WITH_AES_128_CBC_SHA]
    ip_filter: [allow:ip:127.*, deny:ip:*]
  avro2:
    type: avro
    address: 127.0.0.1:4202
    tls: true
    key_store: store.p12
    key_store_password: secret
    exclude_protocols: [SSLv3]
  netcat:
    type: netcat
    address: 127.0.0.1:4203
    max_line_chars: 1024
    ack: false
    encoding: ISO-8859-1
  netcat2:
    type: netcat
    address: 127.0.0.1:4204
  udp:
    type: netcatudp
    address: 127.0.0.1:4205
    sender_header: sender
  udp2:
    type: netcatudp
    address: 127.0.0.1:4206
  exec:
    type: exec
    command: cat input.txt
    shell: /bin/sh -c
    restart: true
    restart_delay: 2000ms
    log_stderr: true
  exec2:
    type: exec
    command: true
  spool:
    type: spooldir
    dir: spool
    when_done: mark
    suffix: .DONE
    tracker_dir: tracker
    include: ^.*log$
    ignore: ^.*tmp$
    recursive: true
    order: youngest
    poll_interval: 250ms
    file_header: path
    basename_header: base
    format: line
    max_line_chars: 4096
    input_charset: ISO-8859-1
    output_charset: UTF-8
    on_bad_bytes: replace
  spool2:
    type: spooldir
    dir: spool2
    when_done: rename
    order: oldest
    format: line
    max_line_chars: 5000
    on_bad_bytes: ignore
  spool3:
    type: spooldir
    dir: spool3
    when_done: delete
    order: random
    on_bad_bytes: fail
  spool4:
    type: spooldir
    dir: spool4
    format: avro
    schema_header: hash
  spool5:
    type: spooldir
    dir: spool5
    format: avro
    schema_header: literal
  spool6:
    type: spooldir
    dir: spool6
    format: blob
    max_blob: 100000B
  spool7:
    type: spooldir
    dir: spool7
    format: blob
  tail:
    type: taildir
    groups:
      f: logs/a.log
      g: logs/b.*
    headers:
      f.kind: a
    position_file: tail.json
    file_header: path
    offset_header: byteoffset
    skip_to_end: true
    idle_timeout: 60000ms
    position_interval: 1000ms
    poll_increment: 500ms
    max_poll_interval: 2000ms
    lines_per_turn: 250
  tail2:
    type: taildir
    groups:
      f: logs/c.log
    position_file: home/.flume/taildir_position.json
  http:
    type: http
    address: 127.0.0.1:4207
    handler: json
    tls: true
    key_store: store.p12
    key_store_password: secret
    protocols: [TLSv1.2, TLSv1.3]
    exclude_protocols: [SSLv3]
    ciphers: [TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256]
    exclude_ciphers: [TLS_RSA_WITH_AES_128_CBC_SHA]
  http2:
    type: http
    address: 127.0.0.1:4208
    handler: blob
    required_parameters: [a, b]
    tls: true
    key_store: store.p12
    key_store_password: secret
    exclude_protocols: [SSLv3]
  http3:
    type: http
    address: 127.0.0.1:4209
    handler: typed_blob
    max_request: 100000B
  http4:
    type: http
    address: 127.0.0.1:4210
    handler: json
  http5:
    type: http
    address: 127.0.0.1:4211
    handler: blob
  systcp:
    type: syslogtcp
    address: 127.0.0.1:4212
    client_ip_header: ip
    client_hostname_header: name
    keep_fields: [priority, version, timestamp, hostname]
    format: ^(.*)$
    date_search: Z
    date_replace: +00:00
    date_format: yyyy-MM-dd
    max_event: 4000B
    tls: true
    key_store: store.p12
    key_store_password: secret
    protocols: [TLSv1.2, TLSv1.3]
    exclude_protocols: [SSLv3]
    ciphers: [TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256]
    exclude_ciphers: [TLS_RSA_WITH_AES_128_CBC_SHA]
  systcp2:
    type: syslogtcp
    address: 127.0.0.1:4213
    keep_fields: [all]
  sysudp:
    type: syslogudp
    address: 127.0.0.1:4214
    client_ip_header: ip
    client_hostname_header: name
    keep_fields: [all]
    format: ^(.*)$
    date_search: Z
    date_replace: +00:00
    date_format: yyyy-MM-dd
  sysudp2:
    type: syslogudp
    address: 127.0.0.1:4215
  multi:
    type: multiport_syslogtcp
    addresses: [127.0.0.1:4301, 127.0.0.1:4302]
    port_header: port
    client_ip_header: ip
    client_hostname_header: name
    keep_fields: [hostname]
    max_event: 4000B
    tls: true
    key_store: store.p12
    key_store_password: secret
    protocols: [TLSv1.2, TLSv1.3]
    exclude_protocols: [SSLv3]
    ciphers: [TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256]
    exclude_ciphers: [TLS_RSA_WITH_AES_128_CBC_SHA]
  multi2:
    type: multiport_syslogtcp
    addresses: [127.0.0.1:4303]
  seq:
    type: seq
    count: 10
  seq2:
    type: seq
  stress:
    type: stress
    size: 100B
    rate: 10
    count: 20
  stress2:
    type: stress
    count: 30
  kafka:
    type: kafka
    servers: [127.0.0.1:9092]
    topics: [a, b]
    group: readers
    batch_size: 500
    format: flume_event
    topic_header: from
    headers:
      id: key
    properties:
      auto.offset.reset: earliest
  kafka2:
    type: kafka
    servers: [127.0.0.1:9092]
    topic_regex: ^log.*$
    group: flume
    topic_header: ""
    properties:
      ssl.endpoint.identification.algorithm: none
      security.protocol: SSL
  kafka3:
    type: kafka
    servers: [127.0.0.1:9092]
    topics: [old]
    group: older
channels:
  c:
    type: memory
    tuple_capacity: 100000
    capacity: 13421772B
    keep_alive: 3s
    from:
      - avro
      - avro2
      - netcat
      - netcat2
      - udp
      - udp2
      - exec
      - exec2
      - spool
      - spool2
      - spool3
      - spool4
      - spool5
      - spool6
      - spool7
      - tail
      - tail2
      - http
      - http2
      - http3
      - http4
      - http5
      - systcp
      - systcp2
      - sysudp
      - sysudp2
      - multi
      - multi2
      - seq
      - seq2
      - stress
      - stress2
      - kafka
      - kafka2
      - kafka3
bolts:
  k:
    type: discard
    from: {component: c, grouping: forward}
