# The config's keys for a window of tuples.
# Flags: --map 'com.example.Totals={type: window, compute: {n: count()}}'
# Flags: --map 'com.example.Clock={type: generate, fields: {at: sequence}}'
name: window

config:
  topology.bolts.window.length.count: 10
  topology.bolts.window.sliding.interval.count: 5

spouts:
  - id: clock
    className: com.example.Clock

bolts:
  - id: totals
    className: com.example.Totals

streams:
  - {from: clock, to: totals, grouping: {type: SHUFFLE}}
