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
    length: 10
    slide: 5
    from: clock
