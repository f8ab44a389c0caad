name: mapped
config:
  max_pending: 32768
  flux.limit: 5
  shop.currency: EUR
spouts:
  clock:
    type: generate
    fields:
      at: sequence
bolts:
  counted:
    type: window
    compute:
      n: count()
    length: 10
    slide: 5
    from: clock
  each:
    type: window
    compute:
      n: count()
    length: 10
    slide: 1
    from: clock
  timed:
    type: window
    compute:
      n: count()
    length: 120s
    slide: 120s
    time: at
    lag: 2s
    from: clock
  long:
    type: window
    compute:
      n: count()
    length: 172800s
    slide: 7200s
    from: clock
  short:
    type: window
    compute:
      n: count()
    length: 4s
    slide: 2s
    from: clock
  shorter:
    type: window
    compute:
      n: count()
    length: 3s
    slide: 0.5s
    from: clock
  audit:
    type: discard
    from: {component: clock, grouping: shuffle}
    config: {flux.setSize: 4, flux.withLimit: 1, flux.withLimit.2: "[2,3]", flux.factory: create, flux.arg0: 7, flux.arg1: '{"class":"com.example.Rule","args":["strict"],"factory":"named","calls":[{"withLevel":[2]}]}', flux.arg2: '[{"class":"com.example.Rule","args":["strict"],"factory":"named","calls":[{"withLevel":[2]}]},{"class":"org.apache.storm.topology.base.BaseWindowedBolt$Count","args":[10],"calls":[]}]'}
  log:
    type: log
    rate: 1000000000
    from: {component: timed, stream: late}
