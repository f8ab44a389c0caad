name: window
config:
  max_pending: 32768
spouts:
  clock:
    type: generate
    fields:
      at: sequence
bolts:
  totals:
    type: window
    compute:
      n: count()
    length: 10s
    slide: 5s
    lag: 1s
    time: at
    from: clock
  log:
    type: log
    rate: 1000000000
    from: {component: totals, stream: late}
