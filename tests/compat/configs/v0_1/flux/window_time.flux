# The config's keys for a window of time.
# Flags: --map 'com.example.Totals={type: window, compute: {n: count()}}'
# Flags: --map 'com.example.Clock={type: generate, fields: {at: sequence}}'
name: window

config:
  topology.bolts.window.length.duration.ms: 10000
  topology.bolts.window.sliding.interval.duration.ms: 5000
  topology.bolts.tuple.timestamp.max.lag.ms: 1000
  topology.bolts.late.tuple.stream: tardy

spouts:
  - id: clock
    className: com.example.Clock

bolts:
  - id: totals
    className: com.example.Totals
    configMethods:
      - {name: withTimestampField, args: [at]}
  - id: log
    className: org.apache.storm.flux.wrappers.bolts.LogInfoBolt

streams:
  - {from: clock, to: totals, grouping: {type: SHUFFLE}}
  - {from: totals, to: log, grouping: {type: SHUFFLE, streamId: tardy}}
