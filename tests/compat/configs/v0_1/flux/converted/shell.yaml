name: shells
workers: 2
config:
  max_pending: 200
  message_timeout: 45s
  metrics_interval: 30s
  debug: true
  skip_missing_serializers: true
  serializer_fallback: false
  metrics_consumers: [log]
spouts:
  in:
    type: shell
    command: [cat]
    fields: [word]
    streams:
      aimed: word
    env:
      MODE: test
      WORD: word
      FIRST: a
    dir: .
    timeout: 5s
    conf: '{"supervisor.worker.timeout.secs": 20, "topology.builtin.metrics.bucket.size.secs": 30, "topology.debug": true, "topology.environment": {"WORD":"word","FIRST":"a"}, "topology.fall.back.on.java.serialization": false, "topology.kryo.register": ["java.util.ArrayList"], "topology.max.spout.pending": 10, "topology.max.task.parallelism": 3, "topology.message.timeout.secs": 45, "topology.metrics.consumer.register": [{"class":"org.apache.storm.metric.LoggingMetricsConsumer"}], "topology.multilang.serializer": "org.apache.storm.multilang.JsonSerializer", "topology.skip.missing.kryo.registrations": true, "topology.subprocess.timeout.secs": 5, "topology.tasks": 2, "topology.tick.tuple.freq.secs": 2, "topology.workers": 2}'
    tasks: 2
    direct: [aimed]
    config: {max_pending: 10}
  old:
    type: generate
    fields:
      word: choice(nathan, mike, jackson, golda, bertels)
    rate: 10
bolts:
  child:
    type: shell
    command: [cat]
    fields: [word]
    env:
      MODE: test
      WORD: word
      FIRST: a
    timeout: 20s
    conf: '{"supervisor.worker.timeout.secs": 20, "topology.builtin.metrics.bucket.size.secs": 30, "topology.debug": false, "topology.environment": {"WORD":"word","FIRST":"a"}, "topology.fall.back.on.java.serialization": false, "topology.kryo.register": ["java.util.ArrayList"], "topology.max.spout.pending": 200, "topology.max.task.parallelism": 5, "topology.message.timeout.secs": 45, "topology.metrics.consumer.register": [{"class":"org.apache.storm.metric.LoggingMetricsConsumer"}], "topology.multilang.serializer": "org.apache.storm.multilang.JsonSerializer", "topology.skip.missing.kryo.registrations": true, "topology.tasks": 9, "topology.tick.tuple.freq.secs": 7, "topology.workers": 2}'
    tasks: 5
    from:
      - {component: in, stream: aimed, grouping: direct}
      - {component: old, grouping: none}
    config: {debug: false, tick: 7s}
  second:
    type: log
    rate: 1000000000
    parallelism: 3
    from: {component: child, grouping: partial-key, fields: [word]}
  log:
    type: log
    rate: 1000000000
    tasks: 2
    from:
      - {component: in, grouping: shuffle}
      - {component: old, grouping: load-aware}
      - {component: child, grouping: global}
