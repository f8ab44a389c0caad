name: kafka
guarantee: at-most-once
config:
  max_pending: 32768
  message_timeout: 365d
spouts:
  in1:
    type: kafka
    fields: [topic, partition, offset, key, value]
    servers: [127.0.0.1:9092]
    topics: [a, b]
    properties:
      fetch.min.bytes: 2
      auto.offset.reset: latest
    group: readers
    discovery_interval: 5s
    binary: [value]
  in2:
    type: kafka
    fields: [key, value]
    servers: [127.0.0.1:9092]
    topic_regex: log.*
    group: sorted
    properties:
      auto.offset.reset: earliest
    binary: [value]
  in3:
    type: kafka
    fields: [topic, partition, offset, key, value]
    servers: [127.0.0.1:9092]
    topics: [c]
    properties:
      client.id: compat
      auto.offset.reset: earliest
    group: kafka.in3
bolts:
  out1:
    type: kafka
    topic: out
    servers: [127.0.0.1:9092]
    properties:
      acks: all
    body: value
    key: key
    from: in2
  out2:
    type: kafka
    topic: out
    servers: [127.0.0.1:9092]
    properties:
      acks: all
    topic_field: topic
    body: value
    key: topic
    from: in1
  out3:
    type: kafka
    topic: out
    servers: [127.0.0.1:9092]
    properties:
      acks: all
    topic_field: topic
    body: value
    key: key
    from: in3
  out4:
    type: kafka
    topic: plain
    servers: [127.0.0.1:9092]
    properties:
      acks: all
    body: value
    key: key
    from: in1
  out5:
    type: kafka
    topic: fallback
    servers: [127.0.0.1:9092]
    properties:
      acks: all
    body: value
    key: key
    from: in1
