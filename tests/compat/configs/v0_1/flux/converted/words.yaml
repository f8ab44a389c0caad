name: words
config:
  max_pending: 100
  message_timeout: 60s
  debug: false
spouts:
  sentences:
    type: shell
    command: [cat]
    fields: [sentence]
    env:
      MODE: test
    timeout: 10s
    conf: '{"topology.debug": false, "topology.environment": {"MODE":"test"}, "topology.max.spout.pending": 100, "topology.message.timeout.secs": 60, "topology.subprocess.timeout.secs": 10, "topology.tick.tuple.freq.secs": 1, "topology.workers": 1, "words.top": 3}'
  words:
    type: generate
    fields:
      word: choice(nathan, mike, jackson, golda, bertels)
    rate: 10
bolts:
  split:
    type: shell
    command: [cat]
    fields: [word]
    streams:
      long: word
    env:
      MODE: test
    timeout: 10s
    conf: '{"topology.debug": false, "topology.environment": {"MODE":"test"}, "topology.max.spout.pending": 100, "topology.message.timeout.secs": 60, "topology.subprocess.timeout.secs": 10, "topology.tick.tuple.freq.secs": 1, "topology.workers": 1, "words.top": 3}'
    parallelism: 2
    tasks: 4
    from: sentences
    config: {tick: 1s}
  count:
    type: count
    by: [word]
    emit: each
    from:
      - {component: split, grouping: fields, fields: [word]}
      - {component: words, grouping: fields, fields: [word]}
  log:
    type: log
    rate: 1000000000
    from:
      - {component: count, grouping: global}
      - {component: sentences, grouping: local-or-shuffle}
      - {component: split, stream: long, grouping: all}
      - {component: words, grouping: partial-key, fields: [word]}
