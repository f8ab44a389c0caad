name: two_words
config:
  max_pending: 32768
spouts:
  in1:
    type: kafka
    fields: [topic, partition, offset, key, value]
    servers: [127.0.0.1:9092]
    topics: [a]
    properties:
      auto.offset.reset: earliest
    group: two_words.in1
  in2:
    type: kafka
    fields: [topic, partition, offset, key, value]
    servers: [127.0.0.1:9092]
    topics: [a]
    properties:
      auto.offset.reset: latest
    group: two_words.in2
bolts:
  log:
    type: log
    rate: 1000000000
    from:
      - in1
      - in2
  store:
    type: hdfs
    file_type: stream
    delimiter: ","
    suffix: .txt
    in_use_suffix: ""
    roll_interval: 0s
    roll_size: 0B
    roll_count: 0
    path: hdfs://127.0.0.1:8020/storm
    prefix: store
    from: in1
